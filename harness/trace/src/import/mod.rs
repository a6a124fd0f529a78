//! Importers for text logs, a module each, and what they share.

mod android;
mod blocks;
pub(crate) mod csv;
mod fields;
mod heaptrack;
mod limits;
mod lines;
mod mtrace;
mod oddities;
mod totals;
mod valgrind;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Origin;
use crate::error::{Result, invalid, quote};
use crate::input::Input;
use crate::ledger::Ledger;
use crate::trace::{BATCH_EVENTS, Source};
use limits::{Limits, Position};
use lines::{Line, Lines};
use oddities::{Oddities, Oddity};

/// A text format.
trait Importer: Sized + 'static {
    /// What to do about a log of which too many calls were lost.
    const REMEDY: &str = "mend those lines, or record again";

    /// Takes on a file whose first lines are in this format.
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>>;

    fn read_line(&mut self, line: &[u8], ledger: &mut Ledger, odd: &mut Oddities) -> Result<()>;

    /// A short cut for the commonest lines: reads and counts any that `text` begins with, and
    /// returns their length.
    fn read_plain_lines(
        &mut self,
        _text: &[u8],
        _: &mut Ledger,
        _: &mut Oddities,
    ) -> Result<usize> {
        Ok(0)
    }

    /// Reads a last line that has no line end. An editor may have stripped that, or a killed
    /// program may have stopped within a number.
    fn read_unended_line(
        &mut self,
        line: &[u8],
        ledger: &mut Ledger,
        odd: &mut Oddities,
    ) -> Result<()> {
        if self.is_whole(line) {
            return self.read_line(line, ledger, odd);
        }
        odd.note(Oddity::CutLine);
        Ok(())
    }

    /// Whether such a line can be told not to be the start of a longer one.
    fn is_whole(&self, _line: &[u8]) -> bool {
        false
    }

    /// The memory of its own tables of sites, beside the trace's symbols.
    fn table_bytes(&self) -> usize {
        0
    }

    /// Makes the events of the oldest call that it has held back, and says whether there was one.
    fn release_call(&mut self, _: &mut Ledger, _: &mut Oddities) -> Result<bool> {
        Ok(false)
    }

    fn finish(&mut self, _: &mut Ledger, _: &mut Oddities) -> Result<()> {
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
    limits: Limits,
}

impl<I: Importer> Log<I> {
    const LINES_AT_ONCE: usize = 256;
    const BYTES_AT_ONCE: u64 = 1 << 20;

    fn start(input: Input, (origin, importer): (Origin, I)) -> (Origin, Box<dyn Source>) {
        let (odd, limits) = Default::default();
        (origin, Box::new(Self { lines: Lines::new(input), importer, odd, limits }))
    }
}

impl<I: Importer> Source for Log<I> {
    fn advance(&mut self, ledger: &mut Ledger) -> Result<bool> {
        let Self { lines, importer, odd, limits } = self;
        let (earlier_events, start) = (ledger.events.len(), lines.bytes_read());
        for _ in 0..Self::LINES_AT_ONCE {
            lines.skip(importer.read_plain_lines(lines.upcoming(), ledger, odd)?);
            if ledger.events.len() >= BATCH_EVENTS {
                break;
            }
            odd.line += 1;
            match lines.next()? {
                Some(Line::Whole(line)) => importer.read_line(line, ledger, odd)?,
                Some(Line::Unended(line)) => importer.read_unended_line(line, ledger, odd)?,
                None if importer.release_call(ledger, odd)? => odd.line -= 1,
                None => {
                    if lines.gauge().cut_short() {
                        odd.note(Oddity::CutStream);
                    }
                    odd.line -= 1;
                    importer.finish(ledger, odd)?;
                    totals::check_lost_calls(ledger, odd, I::REMEDY);
                    ledger.warnings.extend(odd.warnings());
                    return Ok(false);
                }
            }
            if lines.bytes_read() - start > Self::BYTES_AT_ONCE {
                break;
            }
        }
        let now = Position { lines: odd.line, bytes: lines.bytes_read() };
        limits.check_progress(now, ledger.events.len() > earlier_events)?;
        limits::check_tables(&ledger.symbols, importer.table_bytes())?;
        Ok(true)
    }

    fn progress(&self) -> f64 {
        self.lines.gauge().progress()
    }

    fn line(&self) -> Option<u64> {
        Some(self.odd.line)
    }
}
