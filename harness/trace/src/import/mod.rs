//! Importers for text logs, a module each, and what they share.

mod android;
mod blocks;
mod csv;
mod fields;
mod heaptrack;
mod lines;
mod mtrace;
mod oddities;
mod valgrind;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Origin;
use crate::error::{Result, invalid, quote};
use crate::input::Input;
use crate::ledger::Ledger;
use crate::trace::Source;
use lines::{Line, Lines};
use oddities::{Oddities, Oddity};

/// A text format.
trait Importer: Sized + 'static {
    /// Takes on a file whose first lines are in this format.
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>>;

    fn read_line(&mut self, line: &[u8], ledger: &mut Ledger, odd: &mut Oddities) -> Result<()>;

    /// Reads a last line that has no line end. Programs end every line, so by default it was cut.
    fn read_unended_line(&mut self, _: &[u8], _: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        odd.note(Oddity::CutOff);
        Ok(())
    }

    fn finish(&mut self, _: &mut Oddities) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn open(input: Input) -> Result<(Origin, Box<dyn Source>)> {
    let input = as_utf8(input)?;
    let text = input.head().to_vec();
    let head = lines::split(&text);
    let Some(first) = head.iter().find(|line| !line.trim_ascii().is_empty()) else {
        return Err(invalid!("is empty; check that the recording ran"));
    };
    if let Some(found) = heaptrack::Heaptrack::recognise(&head)? {
        return Ok(Log::start(input, found));
    }
    if let Some(found) = android::Android::recognise(&head)? {
        return Ok(Log::start(input, found));
    }
    if let Some(found) = csv::Csv::recognise(&head)? {
        return Ok(Log::start(input, found));
    }
    if let Some(found) = mtrace::Mtrace::recognise(&head)? {
        return Ok(Log::start(input, found));
    }
    if let Some(found) = valgrind::Valgrind::recognise(&head)? {
        return Ok(Log::start(input, found));
    }
    Err(invalid!(
        "is in no known format (it begins {}); use .uht, heaptrack, mtrace, valgrind, Android \
         memory_replay, or CSV with a header such as thread,op,id,size,align",
        quote(first)
    ))
}

/// Drops a byte-order mark, and converts UTF-16 as Windows tools write it.
fn as_utf8(input: Input) -> Result<Input> {
    use std::io::Read;
    let missing_mark: &[u8] = match input.head() {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => &[],
        [1..=127, 0, 1..=127, 0, ..] => &[0xff, 0xfe],
        [0, 1..=127, 0, 1..=127, ..] => &[0xfe, 0xff],
        _ => return Ok(input),
    };
    let gauge = input.gauge.clone();
    Input::new(DecodeReaderBytesBuilder::new().build(missing_mark.chain(input)), gauge)
}

/// Feeds an importer its lines.
struct Log<I> {
    lines: Lines,
    importer: I,
    odd: Oddities,
}

impl<I: Importer> Log<I> {
    const LINES_AT_ONCE: usize = 256;

    fn start(input: Input, (origin, importer): (Origin, I)) -> (Origin, Box<dyn Source>) {
        (origin, Box::new(Self { lines: Lines::new(input), importer, odd: Oddities::default() }))
    }
}

impl<I: Importer> Source for Log<I> {
    fn advance(&mut self, ledger: &mut Ledger) -> Result<bool> {
        let Self { lines, importer, odd } = self;
        for _ in 0..Self::LINES_AT_ONCE {
            odd.line += 1;
            match lines.next()? {
                Some(Line::Whole(line)) => importer.read_line(line, ledger, odd)?,
                Some(Line::Unended(line)) => importer.read_unended_line(line, ledger, odd)?,
                None => {
                    odd.line -= 1;
                    importer.finish(odd)?;
                    if lines.gauge().cut_short() {
                        odd.note(Oddity::CutOff);
                    }
                    ledger.warnings.extend(odd.warnings());
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn progress(&self) -> f64 {
        self.lines.gauge().progress()
    }

    fn line(&self) -> Option<u64> {
        Some(self.odd.line)
    }
}
