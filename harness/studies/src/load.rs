//! Reads a trace for replay, and refuses one that cannot be replayed as asked.

use std::ops::Range;
use std::sync::Arc;

use unheap_replay::{Script, available_memory};
use unheap_report::{Stat, units};

use crate::{Error, Progress, open, stat};

pub(crate) fn load(
    name: &str,
    frames: Option<Range<u64>>,
    pace: bool,
    progress: &Arc<dyn Progress>,
) -> Result<(Script, Stat), Error> {
    let mut trace = open(name, progress)?;
    let script = Script::new(&mut trace, frames.clone())?;
    let stat = stat::sum_up(name, &trace, &**progress);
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

pub(crate) fn check_room(name: &str, needed: u64) -> Result<(), Error> {
    let Some(available) = available_memory().filter(|&available| available < needed) else {
        return Ok(());
    };
    let [needed, available] = [needed, available].map(units::bytes);
    let reason =
        format!("it needs {needed} of memory, and {available} is free; use a larger machine");
    Err(Error::Unsuitable { name: name.to_owned(), reason })
}
