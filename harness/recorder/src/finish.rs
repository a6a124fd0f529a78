//! The finishing pass: fills in touched bytes and names, and puts the trace in its place.

use std::io::{self, BufWriter};

use tempfile::NamedTempFile;

use crate::process::{Recording, partial_file};
use crate::watch::Field;
use crate::{Error, Options, Saved, symbolise};

const OWN_MALLOC: &str = "has its own malloc, which cannot be replaced from outside; link it to the \
    system's, or report its calls with unheap.h";

pub(super) fn save(
    field: Field,
    obstacle: Option<String>,
    options: &Options,
) -> Result<Saved, Error> {
    let Field { best, programs, seconds, with_own_malloc, error } = field;
    let Some(mut recording) = best else {
        return Err(match (error, with_own_malloc, &options.process) {
            (Some(error), ..) => error.into(),
            (_, Some(name), _) => Error::Unseen(format!("{name} {OWN_MALLOC}")),
            (.., Some(wanted)) if !programs.is_empty() && !programs.contains_key(wanted) => {
                let names: Vec<_> = programs.into_keys().collect();
                Error::Unseen(format!(
                    "no process is named {wanted}; use one of {}",
                    names.join(", ")
                ))
            }
            _ if programs.is_empty() => Error::Unseen(obstacle.unwrap_or_else(|| {
                "the command did not load the recorder; use a build that honours LD_PRELOAD, and has no sanitizer".into()
            })),
            _ => Error::Unseen("no process called malloc; check that the game ran".into()),
        });
    };
    let name = recording.identity.name();
    let mut warnings = std::mem::take(&mut recording.warnings);
    warnings.extend(
        with_own_malloc.filter(|own| *own != name).map(|own| format!("{own} {OWN_MALLOC}")),
    );
    warnings.extend(error.map(|error| format!("a process could not be recorded: {error}")));
    if let Some(second) =
        seconds.get(&name).filter(|&&second| second > recording.summary.allocations / 10)
    {
        warnings.push(format!(
            "another {name} process made {second} allocations, which are not in the trace"
        ));
    }
    let amended = match &recording.write_error {
        Some(error) => {
            Err(format!("the recording stopped early, and holds what came before: {error}"))
        }
        None => amended(&mut recording, options, &warnings)
            .map_err(|error| format!("the trace lacks touched bytes and function names: {error}")),
    };
    let amended = amended.map_err(|warning| warnings.push(warning)).ok().flatten();
    let Recording { identity, file, summary, writer, write_error, .. } = recording;
    if amended.is_none() && write_error.is_none() {
        writer.finish(&warnings)?;
    }
    let file = amended.unwrap_or(file);
    let unsynced = file.as_file().sync_all().err();
    warnings.extend(unsynced.map(|error| format!("the trace may not be whole on disk: {error}")));
    file.persist(&options.output).map_err(io::Error::from)?;

    let mut others: Vec<_> = programs.into_iter().filter(|(other, _)| *other != name).collect();
    others.sort_by_key(|&(_, allocations)| std::cmp::Reverse(allocations));
    let others = others.into_iter().map(|(other, _)| other).collect();
    Ok(Saved { executable: identity.executable, pid: identity.pid, summary, others, warnings })
}

/// A better copy of the trace, unless there is nothing to add.
fn amended(
    recording: &mut Recording,
    options: &Options,
    warnings: &[String],
) -> io::Result<Option<NamedTempFile>> {
    let untouched = recording.touches.untouched();
    if untouched.is_none() && !options.stacks {
        return Ok(None);
    }
    let (symbols, new_sites) = symbolise::symbolise(recording.writer.ledger.symbols.clone());
    recording.writer.ledger.symbols = symbols;
    let (old, new) = (recording.file.reopen()?, partial_file(&options.output)?);
    recording.writer.finish_amended(
        old,
        BufWriter::new(&new),
        warnings,
        &new_sites,
        untouched.into_iter().flatten(),
    )?;
    Ok(Some(new))
}
