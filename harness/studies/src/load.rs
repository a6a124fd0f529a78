//! Reads a trace for replay, and refuses one that cannot be replayed as asked.

use std::ops::Range;
use std::sync::Arc;

use unheap_replay::{Script, available_memory};
use unheap_report::{Coverage, Stat, units};

use crate::{Error, Progress, open, stat};

/// How a trace is to be replayed.
pub(crate) struct LoadOptions {
    pub(crate) frames: Option<Range<u64>>,
    pub(crate) pace: bool,
    pub(crate) allow_partial: bool,
}

pub(crate) fn load(
    name: &str,
    LoadOptions { frames, pace, allow_partial }: LoadOptions,
    progress: &Arc<dyn Progress>,
) -> Result<(Script, Stat), Error> {
    let mut trace = open(name, progress)?;
    let script = Script::new(&mut trace, frames.clone())?;
    let stat = stat::sum_up(name, &trace, &**progress);
    check_coverage(name, &stat.coverage, allow_partial)?;
    let reason = match (&frames, stat.frames) {
        _ if stat.allocations == 0 => {
            Some("it has no allocations to replay; check that the recording ran".into())
        }
        _ if pace && stat.duration_ns.is_none() => {
            Some("it has no times to keep to; leave out --pace".into())
        }
        (Some(_), 0) => Some("it has no frame marks; leave out --frames".into()),
        (Some(_), last) if script.measured().calls == 0 => {
            Some(format!("it has no calls in those frames; choose others, from 0 to {last}"))
        }
        _ => None,
    };
    if let Some(reason) = reason {
        return Err(Error::Unsuitable { name: name.to_owned(), reason });
    }
    check_room(name, script.measured().needed_bytes)?;
    Ok((script, stat))
}

/// Refuses a partial trace, or a result of one, unless the user has allowed it.
pub(crate) fn check_coverage(
    name: &str,
    coverage: &Coverage,
    allow_partial: bool,
) -> Result<(), Error> {
    if allow_partial || !coverage.is_partial {
        return Ok(());
    }
    let why: String = coverage.explanation().map(|sentence| sentence + " ").collect();
    let reason = format!(
        "the trace is partial, so it gets no verdict. {why}Add --allow-partial to judge just what \
         was recorded."
    );
    Err(Error::Unsuitable { name: name.to_owned(), reason })
}

pub(crate) fn check_room(name: &str, needed: u64) -> Result<(), Error> {
    let Some(available) = available_memory().filter(|&available| available < needed) else {
        return Ok(());
    };
    let [needed, available] = [needed, available].map(units::bytes);
    let reason =
        format!("it needs {needed} of memory, and {available} is free; use a larger machine");
    Err(Error::Unsuitable { name: name.to_owned(), reason })
}
