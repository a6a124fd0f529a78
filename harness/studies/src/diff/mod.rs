//! Has it got worse?

mod comparisons;
mod gauge;
mod identity;
mod recordings;
mod results;
mod setting;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use unheap_report::AnyResult;
use unheap_report::diff::{Diff, Outcome};

use crate::load::check_coverage;
use crate::{Error, FrameChoice, Progress, read_result};

/// What to compare by.
#[derive(Clone, Debug)]
pub struct Options {
    /// The least changes that count.
    pub thresholds: Thresholds,
    /// The frames of two traces to compare.
    pub frames: FrameChoice,
    /// Sites whose growth is no leak.
    pub accepted_leaks: Vec<String>,
    /// Whether to judge a partial trace by what was recorded.
    pub allow_partial: bool,
}

/// For each kind of figure, the least rise that is a regression, as a share of the old value.
/// Measured noise may raise it.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// Footprints, live bytes and least budgets.
    pub memory: f64,
    /// Time per call.
    pub time: f64,
    /// The time of slow calls and frames.
    pub tails: f64,
    /// The count and the bytes of allocations.
    pub allocations: f64,
}

/// Compares two saved results of one command, or two traces.
pub fn diff(
    [old, new]: [&str; 2],
    options: &Options,
    progress: &Arc<dyn Progress>,
) -> Result<Diff, Error> {
    let Options { thresholds, allow_partial, .. } = *options;
    let mut diff = Diff { old: old.to_owned(), new: new.to_owned(), ..Diff::default() };
    let unsuitable = |reason| Err(Error::Unsuitable { name: format!("{old} and {new}"), reason });
    let read = |name: &str| is_json(name.as_ref()).then(|| read_result(name.as_ref())).transpose();
    let coverages = match (read(old)?, read(new)?) {
        (None, None) => recordings::compare([old, new], options, progress, &mut diff)?,
        (Some(_), Some(_))
            if options.frames != FrameChoice::Play || !options.accepted_leaks.is_empty() =>
        {
            return unsuitable("--frames and --accept-leak are for traces; give them to the command that makes the results".into());
        }
        (Some(AnyResult::Compare(old)), Some(AnyResult::Compare(new))) => {
            comparisons::compare([&old, &new], thresholds, &mut diff)?;
            [old.coverage(), new.coverage()]
        }
        (Some(AnyResult::Fit(old)), Some(AnyResult::Fit(new))) => {
            identity::of_names([&old.trace, &new.trace])?;
            results::of_fit([&old, &new], thresholds, &mut diff);
            [old.coverage, new.coverage]
        }
        (Some(AnyResult::Soak(old)), Some(AnyResult::Soak(new))) => {
            if let ([old], [new]) = (&old.traces[..], &new.traces[..]) {
                identity::of_names([&old.trace, &new.trace])?;
            }
            results::of_soak([&old, &new], thresholds, &mut diff);
            [old.coverage, new.coverage]
        }
        (first, second) => {
            // A file that is missing or empty should be named as such.
            for (name, _) in
                [(old, &first), (new, &second)].into_iter().filter(|(_, r)| r.is_none())
            {
                crate::open(name, progress)?;
            }
            let [first, second] = [first, second].map(|result| match result {
                Some(result) => format!("a result of {}", result.kind()),
                None => "a trace".to_owned(),
            });
            return unsuitable(format!(
                "they are {first} and {second}; give two traces, or two results of compare, fit or soak"
            ));
        }
    };
    for (name, coverage) in [old, new].into_iter().zip(&coverages) {
        check_coverage(name, coverage, allow_partial)?;
        diff.coverage.include(name, coverage);
    }
    diff.warnings.iter().for_each(|warning| progress.warn(warning));
    // Two back ends that merely ran are no ground for a pass.
    if diff
        .changes
        .iter()
        .all(|change| change.figure == "status" && change.outcome == Outcome::Same)
    {
        return unsuitable("they have no measured figure in common; run both alike".into());
    }
    Ok(diff.judged())
}

/// No trace begins with a brace. A pipe must be left unread, and is taken for a result.
fn is_json(path: &Path) -> bool {
    if !path.is_file() {
        return path.exists() && !path.is_dir();
    }
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    head.into_iter().find(u8::is_ascii_graphic) == Some(b'{')
}
