//! The frames and threads that each limit covers.

use std::ops::Range;

use rustc_hash::FxHashSet;
use unheap_replay::StoredTrace;

use super::budget_file::{BudgetFile, Limit};
use super::threads::{ThreadNames, ThreadSelection, ThreadSpec};
use crate::shared::error::Error;
use crate::shared::result::{Play, Stat, Stretch};
use crate::shared::walk::{made_by, walk};

/// A limit, as it applies to one trace.
pub(super) struct LimitScope<'a> {
    pub(super) limit: &'a Limit,
    pub(super) name: String,
    pub(super) threads: ThreadSelection,
    pub(super) thread_names: &'a ThreadNames,
    /// In order.
    pub(super) frames: Vec<Range<u64>>,
}

/// What the trace and the command line give every limit.
pub(super) struct TraceContext<'a> {
    pub(super) stat: &'a Stat,
    /// What a limit covers if the file gives it no frames.
    pub(super) play: &'a Play,
    /// The frames that are replayed and measured.
    pub(super) measured: Range<u64>,
    pub(super) thread_names: &'a ThreadNames,
}

impl<'a> LimitScope<'a> {
    /// A limit that covers no frame or no thread could never fail, so it is an error.
    pub(super) fn of_each(
        file: &'a BudgetFile,
        context: &TraceContext<'a>,
    ) -> Result<Vec<Self>, Error> {
        let scope = |limit: &'a Limit| {
            Self::new(limit, context).map_err(|fault| {
                let (name, trace) = (limit.name(&limit.thread), &context.stat.trace);
                let reason =
                    format!("the limit for {name} cannot be checked, since {trace} {fault}");
                Error::Unsuitable { name: file.name.clone(), reason }
            })
        };
        file.limits.iter().map(scope).collect()
    }

    fn new(limit: &'a Limit, context: &TraceContext<'a>) -> Result<Self, String> {
        let TraceContext { stat, play, ref measured, thread_names } = *context;
        let frames = match limit.frames() {
            _ if stat.frames == 0 => return Err("has no frame marks; record it with some".into()),
            Some(own) if own.start > stat.frames => {
                return Err(format!("has only frames 0 to {}; choose among those", stat.frames));
            }
            Some(own) => {
                let run = play.stretches.last().and_then(Stretch::frame_range).unwrap_or_default();
                let end = own.end.min(measured.end).min(run.end.max(own.start + 1));
                Vec::from_iter(Some(own.start.max(measured.start)..end).filter(|it| !it.is_empty()))
            }
            None => play.judged().filter_map(Stretch::frame_range).collect(),
        };
        if frames.is_empty() {
            return Err("has none of its frames among those judged; give others as --frames".into());
        }
        let threads = thread_names.select(&limit.thread)?;
        let name = match (&limit.thread, &threads) {
            // "main" stands for a thread with no such name. Saved results call it by its number.
            (ThreadSpec::Named(name), ThreadSelection::Only(only))
                if name.eq_ignore_ascii_case("main") && !thread_names.has_words() =>
            {
                limit.name(&ThreadSpec::Numbered(only[0]))
            }
            (written, _) => limit.name(written),
        };
        Ok(Self { limit, name, threads, thread_names, frames })
    }

    pub(super) fn has_frame(&self, frame: u64) -> bool {
        let index = self.frames.partition_point(|range| range.end <= frame);
        self.frames.get(index).is_some_and(|range| range.contains(&frame))
    }
}

/// A budget or a limit whose blocks the filters have all left out could never fail, so it is an error.
pub(super) fn check_filter(
    stored: &StoredTrace,
    file: &BudgetFile,
    scopes: &[LimitScope<'_>],
) -> Result<(), Error> {
    let (mut threads, mut tags) = (FxHashSet::default(), FxHashSet::default());
    let mut trace = stored.open()?;
    walk(&mut trace, |event, _, _| {
        let Some(block) = made_by(event) else { return };
        threads.insert(event.thread.index() as u64);
        tags.extend(block.tag);
    })?;
    let tags = FxHashSet::from_iter(tags.into_iter().map(|tag| trace.symbols().text(tag)));
    let empty_tags = file.tags.keys().filter(|tag| !tags.contains(tag.as_str()));
    let empty_limits = scopes.iter().filter(|scope| match &scope.threads {
        ThreadSelection::Only(only) => !only.iter().any(|thread| threads.contains(thread)),
        ThreadSelection::Together | ThreadSelection::Each => false,
    });
    let Some(name) = empty_tags.chain(empty_limits.map(|scope| &scope.name)).next() else {
        return Ok(());
    };
    let reason = format!(
        "the filters leave no block for {name} to check; give fewer filters, or a file without it"
    );
    Err(Error::Unsuitable { name: file.name.clone(), reason })
}
