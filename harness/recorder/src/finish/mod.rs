//! Saves the game's trace, with what the rest of the run says about it, or says why there is none.

mod failed_launch;
mod file;
mod rewrite;

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use crate::process::ProcessRecording;
use crate::program::file_name;
use crate::supervise::{CommandRun, UnrecordedProgram};
use crate::{Error, Options, Saved};
use failed_launch::is_failed_try_at;
use file::Finished;

const MOST_UNRECORDED_NAMED: usize = 5;

/// `obstacle` says why the command itself could not load the shim.
pub(crate) fn save(
    mut run: CommandRun,
    obstacle: Option<String>,
    options: &Options,
) -> Result<Saved, Error> {
    let is_script = options.process.is_none() && run.candidates.is_script();
    let Some(mut recording) = run.candidates.best.take() else {
        return Err(why_nothing(run, obstacle, options));
    };
    if is_script && let Some((path, program)) = largest_unrecorded(&run) {
        return Err(Error::Unseen(describe(path, program)));
    }
    note_other_processes(&mut recording, &run, options);
    let (identity, has_frames) = (recording.identity.clone(), recording.has_frames);
    let Finished { file, is_cut_short, mut saved } = file::finish(recording, options)?;
    if is_script {
        let warning = "only a script and its tools ran; check that it starts the game";
        saved.warnings.push(warning.to_owned());
    }

    let is_users_choice = run.was_interrupted || options.process.is_some();
    let may_have_failed = !has_frames && !is_users_choice && (run.status != 0 || is_script);
    let set_aside = if is_cut_short && options.output.is_file() {
        Some("the recording was cut short")
    } else {
        (may_have_failed && is_failed_try_at(&options.output, &identity, saved.summary.allocations))
            .then_some("the game seems not to have started")
    };
    let path = set_aside.map_or(options.output.clone(), |_| failed_launch::aside(&options.output));
    if let Err(error) = file.as_file().sync_all() {
        saved.warnings.push(format!("the trace may not be whole on disk: {error}"));
    }
    file.persist(&path).map_err(io::Error::from)?;

    let mut others = Vec::from_iter(run.candidates.programs);
    others.retain(|(other, _)| *other != identity.name());
    others.sort_by_key(|&(_, score)| Reverse(score));
    saved.others = others.into_iter().map(|(other, _)| other).collect();
    Ok(Saved { executable: identity.executable, pid: identity.pid, path, set_aside, ..saved })
}

fn note_other_processes(best: &mut ProcessRecording, run: &CommandRun, options: &Options) {
    let (name, builder) = (best.identity.name(), &mut best.writer.builder);
    let peak_bytes = builder.process_memory.as_ref().map_or(0, |memory| memory.peak_bytes);
    let likelier_game = largest_unrecorded(run).filter(|(_, program)| {
        !best.has_frames && options.process.is_none() && program.peak_bytes > peak_bytes
    });
    builder.partial_reasons.extend(likelier_game.map(|(path, program)| {
        format!("a larger program than {name} may be the game: {}", describe(path, program))
    }));
    if run.candidates.lost_forks() > 0 {
        // Unless this process drew the frames, its fork may have been the game.
        let messages =
            if best.has_frames { &mut best.warnings } else { &mut builder.partial_reasons };
        messages.push(format!(
            "a fork of {name} ran unrecorded, because it could not reach the recorder; run the game \
             in the foreground, and without chroot or a sandbox"
        ));
    }
    let unrecorded = run.unrecorded.iter().take(MOST_UNRECORDED_NAMED);
    let others = unrecorded.filter(|(path, _)| likelier_game.is_none_or(|(game, _)| game != *path));
    best.warnings.extend(others.map(|(path, program)| describe(path, program)));
    let failed = run.candidates.error.as_ref();
    best.warnings.extend(failed.map(|error| format!("a process could not be recorded: {error}")));
    let runner_up = run.candidates.runners_up.get(&name);
    if let Some(count) = runner_up.filter(|&&count| count > builder.summary.allocations / 10) {
        best.warnings.push(format!(
            "another {name} process made {count} allocations, which are not in the trace"
        ));
    }
}

fn largest_unrecorded(run: &CommandRun) -> Option<(&PathBuf, &UnrecordedProgram)> {
    run.unrecorded.iter().max_by_key(|(_, program)| program.peak_bytes)
}

fn describe(path: &Path, program: &UnrecordedProgram) -> String {
    let unknown = "did not load the recorder; record it without its launcher or sandbox";
    format!("{} ran unrecorded: it {}", file_name(path), program.obstacle.unwrap_or(unknown))
}

fn why_nothing(mut run: CommandRun, obstacle: Option<String>, options: &Options) -> Error {
    if let Some(error) = run.candidates.error.take() {
        return error.into();
    }
    let programs = &run.candidates.programs;
    let is_unknown = |wanted: &&String| !programs.is_empty() && !programs.contains_key(*wanted);
    let unrecorded = match &options.process {
        Some(wanted) => run.unrecorded.iter().find(|(path, _)| path.ends_with(wanted)),
        None => largest_unrecorded(&run),
    };
    let cause = obstacle
        .filter(|_| programs.is_empty())
        .or(unrecorded.map(|(path, program)| describe(path, program)))
        .or(options.process.as_ref().filter(is_unknown).map(|wanted| {
            let names: Vec<_> = programs.keys().map(String::as_str).collect();
            format!("no process is named {wanted}; use one of {}", names.join(", "))
        }));
    Error::Unseen(cause.unwrap_or_else(|| match programs.is_empty() {
        true => "the command did not load the recorder; use a build that honours LD_PRELOAD, and \
                 has no sanitizer"
            .to_owned(),
        false => format!(
            "no process allocated; check that the game ran, and if it has an allocator of its own, \
             name its functions with --alloc-symbol and --free-symbol, or {}",
            crate::REPORT_ITS_BLOCKS
        ),
    }))
}
