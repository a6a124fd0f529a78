//! The one rule for what a leak is: memory that play keeps gaining, and that nothing gives back.
//!
//! `docs/reference/soak.md` states the rule. A site leaks if its blocks pile up, if its live bytes
//! rise along a line, or if a buffer of its own keeps growing.

mod buffers;
mod lifetimes;
mod pile_up;
#[cfg(test)]
mod tests;
mod trend;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use buffers::is_growth;
use lifetimes::{Lifetimes, StackBlocks};
use trend::LiveChange;
use unheap_trace::{Block, Trace};

use crate::shared::error::Error;
use crate::shared::holders::{BlockClass, SiteName};
use crate::shared::result::{Holder, Leak, Play};
use crate::shared::sites::Owners;

/// Less than this in all of play is not worth a finding.
const LEAST_BYTES: u64 = 1 << 10;
/// A few small gains are as likely to be things that were set up on first use.
const LEAST_RARE_BYTES: u64 = 16 << 10;
/// Uneven gains that look like a cache's, or like a world being built, must be this share of the heap.
const LEAST_SHARE: f64 = 0.05;

/// What one trace leaks in play.
#[derive(Default)]
pub(crate) struct Leaks {
    /// Largest first, with those that were accepted.
    pub(crate) sites: Vec<LeakingSite>,
    /// The accepted patterns that name some site of the trace, whether or not it leaks.
    matched: Vec<String>,
}

pub(crate) struct LeakingSite {
    pub(crate) leak: Leak,
    /// Their bytes add up to the leak's.
    pub(crate) losses: Vec<LeakedBlock>,
}

/// A block that leaked, or some growth.
#[derive(Clone, Copy)]
pub(crate) struct LeakedBlock {
    pub(crate) block: Block,
    pub(crate) bytes: u64,
    /// The event that allocated the block, if the whole of it leaked.
    pub(crate) alloc_event: Option<u64>,
}

/// Finds the leaks in what `play` judges. Pass the results to [`check_accepted`].
pub(crate) fn find(
    trace: Trace,
    play: &Play,
    owners: &Owners,
    accepted: &[String],
) -> Result<Leaks, Error> {
    let Lifetimes { stacks, length, live_bytes } = Lifetimes::take(trace, play, owners)?;
    let mut sites = BTreeMap::<SiteName, Vec<StackBlocks>>::new();
    for stack in stacks {
        sites.entry(BlockClass::of(&stack.sample).site_name(owners)).or_default().push(stack);
    }
    let changes: Vec<_> = sites.values().map(|it| trend::sum(it).total()).collect();
    let mut leaks = Leaks::default();
    for ((site, stacks), &change) in sites.into_iter().zip(&changes) {
        let names_it = |pattern: &&String| {
            let stack = stacks[0].sample.site;
            **pattern == site.name || stack.is_some_and(|it| owners.is_named(it, pattern))
        };
        let patterns: Vec<_> = accepted.iter().filter(names_it).cloned().collect();
        let mut losses = buffers::losses(&stacks);
        if !is_replacing(change, &changes) {
            let lost = lost_blocks(&stacks, length, live_bytes);
            losses = std::cmp::max_by_key(losses, lost, |it| sum(it));
        }
        if !losses.is_empty() {
            let (blocks, bytes) = (losses.len() as u64, sum(&losses));
            let leak = Leak {
                holder: Holder { kind: site.kind, name: site.name, place: None, blocks, bytes },
                bytes_per_frame: play.frames().map(|_| bytes as f64 / play.frame_count() as f64),
                is_accepted: !patterns.is_empty(),
            };
            leaks.sites.push(LeakingSite { leak, losses });
        }
        leaks.matched.extend(patterns);
    }
    leaks.sites.sort_by_key(|site| Reverse(site.leak.holder.bytes));
    Ok(leaks)
}

/// Refuses a pattern that names no site in any of a command's traces.
pub(crate) fn check_accepted<'a>(
    accepted: &[String],
    found: impl IntoIterator<Item = &'a Leaks>,
) -> Result<(), Error> {
    let matched: Vec<_> = found.into_iter().flat_map(|leaks| &leaks.matched).collect();
    let Some(pattern) = accepted.iter().find(|it| !matched.contains(it)) else { return Ok(()) };
    let reason = "no site has that name; give it as the list of leaks shows it";
    Err(Error::unsuitable(format!("--accept-leak {pattern}"), reason))
}

impl Leaks {
    /// What is lost at the sites that were not accepted.
    pub(crate) fn unaccepted(&self) -> impl Iterator<Item = &LeakedBlock> {
        self.sites.iter().filter(|site| !site.leak.is_accepted).flat_map(|site| &site.losses)
    }

    /// As they are saved in a result.
    pub(crate) fn saved(&self) -> Vec<Leak> {
        self.sites.iter().map(|site| site.leak.clone()).collect()
    }
}

fn least_uneven_bytes(live_bytes: u64) -> u64 {
    LEAST_RARE_BYTES.max((LEAST_SHARE * live_bytes as f64) as u64)
}

/// Whether the game still owned most of the blocks that outlived play.
fn is_freed_at_exit(stacks: &[StackBlocks]) -> bool {
    let survivors: usize = stacks.iter().map(|it| it.survivors.len()).sum();
    2 * stacks.iter().map(|it| it.freed_at_exit).sum::<usize>() > survivors
}

fn sum(losses: &[LeakedBlock]) -> u64 {
    losses.iter().map(|loss| loss.bytes).fold(0, u64::saturating_add)
}

/// A site is judged whole, and then by each stack, since one caller's leak can hide among the
/// blocks of the others.
fn lost_blocks(stacks: &[StackBlocks], length: u64, live_bytes: u64) -> Vec<LeakedBlock> {
    let judge = |some: &[StackBlocks]| {
        pile_up::losses(some, length, live_bytes)
            .or_else(|| trend::losses(some, live_bytes))
            .unwrap_or_default()
    };
    let (series, mut losses) = (trend::sum(stacks), judge(stacks));
    if losses.is_empty() && stacks.len() > 1 {
        // Among the many callers of a cache that is filling, some look like a rare leak by chance.
        let stands_out = |losses: &Vec<LeakedBlock>| {
            losses.len() >= pile_up::STEADY_ARRIVALS
                || 2.0 * sum(losses) as f64 >= series.late_rise()
        };
        losses = stacks.chunks(1).map(judge).filter(stands_out).flatten().collect();
    }
    // Otherwise the blocks have only moved from one caller to another.
    let site_gained = series.widest_rise() * 2.0 >= sum(&losses) as f64;
    if site_gained { losses } else { Vec::new() }
}

/// Whether other sites lose as many blocks of a site's size as it and its like gain. That is one
/// population, which was loaded in one place and is renewed in another.
fn is_replacing(site: LiveChange, all: &[LiveChange]) -> bool {
    let is_close = |a: f64, b: f64| a.max(b) <= 1.25 * a.min(b);
    let size = |change: &LiveChange| change.bytes / change.blocks;
    let blocks = |sign: f64| -> f64 {
        let alike =
            all.iter().filter(|it| it.blocks * sign > 0.0 && is_close(size(it), size(&site)));
        alike.map(|it| it.blocks.abs()).sum()
    };
    site.blocks > 0.0 && is_close(blocks(1.0), blocks(-1.0))
}
