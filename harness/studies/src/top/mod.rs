//! Who holds the memory, and who allocates most?

mod export;
mod frames;
mod options;
mod ranking;
mod result;
mod tally;
mod threads;
mod trees;
mod view;

use export::Profile;
use options::Options;
use ranking::Ranker;
use result::{Top, Usage};
use tally::{Parts, Tally};
use unheap_trace::{Gap, Trace};

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::filter::Filter;
use crate::shared::load::{Loaded, Unfiltered, read, sum_up_to_judge};
use crate::shared::options::Judged;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::open;
use crate::shared::report::Format;
use crate::shared::result::Stat;
use crate::shared::series::Series;
use crate::shared::sites::{Hints, Owners};

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Top;

    const FORMATS: &[Format] =
        &[Format::Json, Format::Markdown, Format::Html, Format::Folded, Format::Pprof];

    fn inputs(&self) -> Vec<String> {
        vec![self.trace.clone()]
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Top> {
        let (name, progress) = (&self.trace, &host.progress());
        let mut trace = open(name, progress)?;
        let needs_trees = self.tree.is_some() || host.saves_result();
        let is_whole = self.frames == FrameChoice::All;
        // Play and filters need a reading of their own. Other profilers' logs seldom need either.
        if is_whole && self.filter.flags().is_none() && trace.origin().gaps.contains(&Gap::Frames) {
            let tally = Tally::of(&mut trace, Parts::default())?;
            let stat = sum_up_to_judge(name, &trace, self.partial, &**progress)?;
            return Ok(self.rank(tally, &trace, stat, Parts::default(), None, needs_trees)?);
        }
        let frames = if is_whole { FrameChoice::Play } else { self.frames };
        let judged = Judged { frames, partial: self.partial };
        let Loaded { stored, stat, play, unfiltered, .. } =
            read(name, trace, judged, &self.full_filter(), &**progress)?;
        let parts = Parts { counted: Some(&play).filter(|_| !is_whole), play: Some(&play) };
        let mut trace = stored.open()?;
        Ok(self.rank(
            Tally::of(&mut trace, parts)?,
            &trace,
            stat,
            parts,
            unfiltered,
            needs_trees,
        )?)
    }
}

impl Options {
    fn full_filter(&self) -> Filter {
        self.filter.with_hints(Hints { is_direct: self.direct, ..self.hints.clone() })
    }

    fn rank(
        &self,
        tally: Tally,
        trace: &Trace,
        stat: Stat,
        parts: Parts<'_>,
        unfiltered: Option<Unfiltered>,
        needs_trees: bool,
    ) -> Result<Top, Error> {
        let Tally { classes, peak, survey, threads, frames, .. } = tally;
        let learn = |hints: &Hints| Ok(Owners::of(survey, trace.symbols().clone(), hints));
        let owners = self.full_filter().owners(unfiltered, learn)?;
        owners.check_hints(&self.hints)?;
        let mut total = Usage::default();
        classes.iter().for_each(|class| total.add(&class.usage));
        let (by, ranker) = (self.by, Ranker { classes: &classes, owners: &owners, by: self.by });
        let busiest_frames = Vec::from_iter(frames.busiest.iter().map(|it| it.totals));
        let counted = parts.counted.and_then(|play| play.frames()).unwrap_or(0..u64::MAX);
        let each =
            frames.allocations.iter().take(counted.end as usize).skip(counted.start as usize);
        let each = Vec::from_iter(each.copied());
        let has_play = parts.counted.is_none() && parts.play.is_some();
        Ok(Top {
            trace: self.trace.clone(),
            by,
            top: self.top.into(),
            tree: self.tree,
            play: parts.counted.cloned(),
            filter: self.filter.flags(),
            peak_live_bytes: peak.bytes,
            peak_event: peak.event,
            peak_frame: (stat.frames > 0).then_some(peak.frame),
            total,
            sites: ranker.sites(self.top.into()),
            libraries: ranker.libraries(),
            tags: ranker.by_name(|class| class.block.tag),
            threads: if stat.lacks(Gap::Threads) {
                Vec::new()
            } else {
                ranker.threads(&threads.names)
            },
            modules: ranker.by_name(|class| owners.module(class.block.site?)),
            allocators: ranker.by_name(|class| class.allocator),
            frame_allocations: (!each.is_empty()).then(|| {
                Series::of_frames(counted.start, &each, busiest_frames.iter().map(|it| it.frame))
            }),
            busiest_frames,
            call_trees: if needs_trees {
                trees::all(&classes, &frames.busiest, &owners, by, has_play)
            } else {
                Vec::new()
            },
            wrappers: owners.wrappers(),
            gaps: stat.gaps,
            coverage: stat.coverage,
            profile: Some(Profile { classes, thread_names: threads.names, owners, by }),
        })
    }
}
