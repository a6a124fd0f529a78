//! The finishing pass: adds to a trace what was known only at its end.

use std::io::{self, BufWriter};

use tempfile::NamedTempFile;
use unheap_trace::{ProcessMemory, Summary, Trace};

use crate::Options;
use crate::finish::rewrite::rewrite;
use crate::partial_file::partial_file;
use crate::process::ProcessRecording;

/// A trace's file, and what it holds.
pub(super) struct Finished {
    pub(super) file: NamedTempFile,
    pub(super) is_cut_short: bool,
    pub(super) summary: Summary,
    pub(super) process_memory: Option<ProcessMemory>,
    pub(super) partial_reasons: Vec<String>,
    pub(super) warnings: Vec<String>,
}

pub(super) fn finish(recording: ProcessRecording, options: &Options) -> io::Result<Finished> {
    let ProcessRecording {
        mut file,
        write_error,
        mut writer,
        blocks,
        sites,
        mut declarations,
        mut warnings,
        ..
    } = recording;
    if let Some(error) = write_error {
        return cut_short(file, &error, warnings);
    }
    let builder = &writer.builder;
    let (summary, process_memory, partial_reasons) =
        (builder.summary, builder.process_memory.clone(), builder.partial_reasons.clone());

    let untouched = blocks.touches.notes.untouched();
    let amended = (untouched.is_some() || options.stacks).then(|| {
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
    let mut finished =
        Finished { file, is_cut_short: false, summary, process_memory, partial_reasons, warnings };
    if !blocks.backing_frees.is_empty() || !declarations.is_empty() {
        let rewritten = partial_file(&options.output).and_then(|new| {
            let (old, out) = (finished.file.path(), BufWriter::new(&new));
            Ok((rewrite(old, out, &blocks.backing_frees, &mut declarations)?, new))
        });
        match rewritten {
            Ok(((summary, warnings), file)) => {
                finished = Finished { file, summary, warnings, ..finished };
            }
            Err(error) => finished.warnings.push(format!(
                "the trace lacks declared lifetimes, and counts an allocator's own memory until its \
                 first block: {error}"
            )),
        }
    }
    Ok(finished)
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
    let reason = format!(
        "the recording stopped early, and holds what came before: {error}; make room, and record again"
    );
    Ok(Finished {
        file,
        is_cut_short: true,
        summary: *trace.summary(),
        process_memory: None,
        partial_reasons: vec![reason],
        warnings,
    })
}
