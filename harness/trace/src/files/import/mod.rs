//! Importers for other formats than `.uht`, a module each, and what they share.

mod android;
mod blocks;
mod capture;
pub(crate) mod csv;
mod fields;
mod heaptrack;
mod limits;
mod lines;
mod mtrace;
mod reported;
mod totals;
mod tracy;
mod valgrind;
mod warnings;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::builder::TraceBuilder;
use crate::error::{Result, invalid, quote};
use crate::files::input::Input;
use crate::source::{BATCH_EVENTS, Source};
use crate::{Origin, ThreadId};
use blocks::ImportOutput;
use limits::ReadPosition;
use lines::{Line, Lines};
use warnings::{ImportWarning, ImportWarnings};

/// A text format.
trait Importer: Sized + 'static {
    /// What to do about a log of which too many calls were lost.
    const REMEDY: &str = "mend those lines, or record again";

    /// Takes on a file whose first lines are in this format.
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>>;

    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()>;

    /// A short cut for the commonest lines: reads and counts any that `text` begins with, and
    /// returns their length.
    fn read_plain_lines(&mut self, _text: &[u8], _: &mut ImportOutput<'_>) -> Result<usize> {
        Ok(0)
    }

    /// Reads a last line that has no line end. An editor may have stripped that, or a killed
    /// program may have stopped within a number.
    fn read_unended_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        if self.is_whole(line) {
            return self.read_line(line, out);
        }
        out.warnings.note(ImportWarning::CutLine);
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
    fn release_call(&mut self, _: &mut ImportOutput<'_>) -> Result<bool> {
        Ok(false)
    }

    fn finish(&mut self, _: &mut ImportOutput<'_>) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn open(input: Input) -> Result<(Origin, Box<dyn Source>)> {
    if tracy::recognises(input.head()) {
        return tracy::open(input);
    }
    if capture::recognises(input.head()) {
        return capture::open(input);
    }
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
        "is in no known format (it begins {}); use .uht, .uhc, Tracy, heaptrack, mtrace, \
         valgrind, Android memory_replay, or CSV with a header such as thread,op,id,size,align",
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
    let read_progress = input.read_progress.clone();
    Input::new(DecodeReaderBytesBuilder::new().build(missing_mark.chain(input)), read_progress)
}

/// Feeds an importer its lines.
struct Log<I> {
    lines: Lines,
    importer: I,
    warnings: ImportWarnings,
    /// Where the latest event was read.
    last_event: ReadPosition,
}

impl<I: Importer> Log<I> {
    const LINES_AT_ONCE: usize = 256;
    const BYTES_AT_ONCE: u64 = 1 << 20;

    fn start(input: Input, (origin, importer): (Origin, I)) -> (Origin, Box<dyn Source>) {
        let (warnings, last_event) = Default::default();
        (origin, Box::new(Self { lines: Lines::new(input), importer, warnings, last_event }))
    }
}

impl<I: Importer> Source for Log<I> {
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        let Self { lines, importer, warnings, last_event } = self;
        let (earlier_events, start) = (builder.events.len(), lines.bytes_read);
        let out = &mut ImportOutput { builder, warnings, thread: ThreadId(0) };
        for _ in 0..Self::LINES_AT_ONCE {
            lines.skip(importer.read_plain_lines(lines.upcoming(), out)?);
            if out.builder.events.len() >= BATCH_EVENTS {
                break;
            }
            out.warnings.line += 1;
            match lines.next()? {
                Some(Line::Whole(line)) => importer.read_line(line, out)?,
                Some(Line::Unended(line)) => importer.read_unended_line(line, out)?,
                None if importer.release_call(out)? => out.warnings.line -= 1,
                None => {
                    if lines.input.is_cut_short() {
                        out.warnings.note(ImportWarning::CutStream);
                    }
                    out.warnings.line -= 1;
                    importer.finish(out)?;
                    totals::check_lost_calls(out, I::REMEDY);
                    out.builder.warnings.extend(out.warnings.messages());
                    return Ok(false);
                }
            }
            if lines.bytes_read - start > Self::BYTES_AT_ONCE {
                break;
            }
        }
        let now = ReadPosition { lines: warnings.line, bytes: lines.bytes_read };
        if builder.events.len() > earlier_events {
            *last_event = now;
        }
        limits::check_progress(*last_event, now)?;
        limits::check_tables(&builder.symbols, importer.table_bytes())?;
        Ok(true)
    }

    fn progress(&self) -> f64 {
        self.lines.input.progress()
    }

    fn line(&self) -> Option<u64> {
        Some(self.warnings.line)
    }
}
