//! The finishing pass: adds to a trace what was known only at its end.

use std::io::{self, BufWriter};

use tempfile::NamedTempFile;
use unheap_trace::Trace;

use crate::finish::rewrite::rewrite;
use crate::partial_file::partial_file;
use crate::process::ProcessRecording;
use crate::{Options, Saved};

/// A trace's file, and what it holds.
pub(super) struct Finished {
    pub(super) file: NamedTempFile,
    pub(super) is_cut_short: bool,
    /// Only the fields that describe the trace itself are filled in.
    pub(super) saved: Saved,
}

pub(super) fn finish(mut recording: ProcessRecording, options: &Options) -> io::Result<Finished> {
    let ProcessRecording { mut file, mut writer, blocks, sites, mut warnings, .. } = recording;
    if let Some(error) = recording.write_error {
        return cut_short(file, &error, warnings);
    }
    let mut saved = Saved { summary: writer.builder.summary, ..Saved::default() };
    saved.process_memory.clone_from(&writer.builder.process_memory);
    saved.partial_reasons.clone_from(&writer.builder.partial_reasons);

    let untouched = blocks.touches.notes.untouched();
    // A reader needs a thread's name before the thread's first event.
    let has_thread_names = !recording.thread_names.is_empty();
    recording.thread_names.add_to(&mut writer.builder.symbols);
    let amended = (untouched.is_some() || options.stacks || has_thread_names).then(|| {
        let raw_symbols = writer.builder.symbols.clone();
        let new_sites = sites.symbolise(&mut writer.builder.symbols);
        let amend = || {
            let (old, new) = (file.reopen()?, partial_file(&options.output)?);
            let untouched = untouched.into_iter().flatten();
            writer.finish_amended(old, BufWriter::new(&new), &warnings, &new_sites, untouched)?;
            io::Result::Ok(new)
        };
        let amended = amend();
        writer.builder.symbols = raw_symbols;
        amended
    });
    match amended.transpose() {
        Ok(Some(amended)) => file = amended,
        unamended => {
            let lacks =
                |error| format!("the trace lacks touched bytes and function names: {error}");
            warnings.extend(unamended.err().map(lacks));
            if let Err(error) = writer.finish(&warnings) {
                return cut_short(file, &error, warnings);
            }
        }
    }
    saved.warnings = warnings;
    let (frees, declarations) = (&blocks.backing_frees, &mut recording.declarations);
    if !frees.is_empty() || !declarations.is_empty() {
        let rewritten = partial_file(&options.output).and_then(|new| {
            let out = BufWriter::new(&new);
            (saved.summary, saved.warnings) = rewrite(file.path(), out, frees, declarations)?;
            Ok(new)
        });
        match rewritten {
            Ok(new) => file = new,
            Err(error) => saved.warnings.push(format!(
                "the trace lacks declared lifetimes, and counts an allocator's own memory until its \
                 first block: {error}"
            )),
        }
    }
    Ok(Finished { file, is_cut_short: false, saved })
}

/// Reads back what reached the disk.
fn cut_short(
    file: NamedTempFile,
    error: &io::Error,
    warnings: Vec<String>,
) -> io::Result<Finished> {
    let read = Trace::open(file.path()).and_then(|mut trace| trace.read_to_end().map(|()| trace));
    let trace = read.map_err(|_| {
        io::Error::other(format!("no event reached the disk: {error}; make room, and record again"))
    })?;
    let partial_reasons = vec![format!(
        "the recording stopped early, and holds what came before: {error}; make room, and record again"
    )];
    let saved = Saved { summary: *trace.summary(), partial_reasons, warnings, ..Saved::default() };
    Ok(Finished { file, is_cut_short: true, saved })
}
