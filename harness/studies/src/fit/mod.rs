//! Will it fit?

mod budget_file;
mod footprint;
mod frame_limits;
mod options;
mod peak;
mod result;
mod scope;
mod search;
mod tags;
mod threads;
mod view;

pub(crate) use budget_file::BudgetFile;
use options::Options;
use result::{BudgetKind, FitRow};
pub(crate) use result::{Fit, FrameLimit};
use scope::{LimitScope, TraceContext};
use threads::ThreadNames;
use unheap_replay::{Interrupted, Replay, StoredTrace};
use unheap_report::units;

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::load::{Loaded, load};
use crate::shared::options::with_libraries;
use crate::shared::result::{Machine, background_thread_note, failure_of};
use crate::shared::sites::Owners;
use crate::shared::{overrun, platform};

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Fit;

    fn inputs(&self) -> Vec<String> {
        let budget_file = self.budget_file.as_ref().map(|path| path.display().to_string());
        with_libraries(budget_file.iter().chain([&self.trace]), &*self.backends)
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Fit> {
        let progress = &host.progress();
        let file =
            self.budget_file.as_deref().map(BudgetFile::read).transpose()?.unwrap_or_default();
        let Loaded { stored, stat, play, unfiltered, .. } =
            load(&self.trace, self.judged, &self.filter, self.pace, self.workers.api, progress)?;
        let range = self.judged.frames.range();
        let measured = range.clone().unwrap_or(0..u64::MAX);
        let thread_names = &ThreadNames::of(&stored)?;
        let context =
            TraceContext { stat: &stat, play: &play, measured: measured.clone(), thread_names };
        let scopes = LimitScope::of_each(&file, &context)?;
        if unfiltered.is_some() {
            scope::check_filter(&stored, &file, &scopes)?;
        }
        let tags = tags::judge(&stored, &file, &measured)?;
        let replayer = self.workers.replayer(self.pace, progress)?;
        // Every back end is tried before any is measured at length.
        let prepared = self.backends.iter().map(|spec| match replayer.prepare(&stored, spec) {
            Err(Interrupted::Error(error)) => Err(error.into()),
            Ok(replay) if !replay.traits().has_memory => {
                Err(Error::unsuitable(spec, "it has no memory to measure; choose another"))
            }
            prepared => Ok(prepared),
        });
        let prepared = prepared.collect::<Result<Vec<_>, _>>()?;

        let owners = self.filter.owners(unfiltered, |_| Ok(Owners::of_stored(&stored)?))?;
        let cautions = file.limits.iter().filter_map(|limit| thread_names.caution(&limit.thread));
        let mut fit = Fit {
            trace: self.trace.clone(),
            api: stat.api.clone(),
            peak_live_bytes: stored.measured().peak_live_bytes,
            peak_touched_bytes: stored.measured().peak_touched_bytes,
            peak: Some(peak::find(&stored, &owners, measured.start)?),
            memory_frames: range.map(|frames| [frames.start, frames.end.min(stat.frames + 1)]),
            play: Some(play.clone()),
            filter: self.filter.flags(),
            tags,
            frame_limits: frame_limits::of_the_trace(&stored, &owners, &scopes)?,
            notes: platform::describe(stat.platform.as_deref())
                .into_iter()
                .chain(cautions)
                .collect(),
            budget_bytes: self.budget_bytes.or(file.total_bytes()),
            coverage: stat.coverage.clone(),
            process: stat.process,
            machine: Machine::detect(),
            ..Fit::default()
        };
        for (index, (spec, replay)) in self.backends.iter().zip(prepared).enumerate() {
            progress.step(&format!("fitting {spec}"), index, self.backends.len());
            let mut row = FitRow { backend: spec.to_string(), ..FitRow::default() };
            let outcome = replay.and_then(|replay| {
                measure(&replay, &stored, &mut row, &mut fit)?;
                fit.frame_limits.extend(frame_limits::of_a_backend(&replay, spec, &scopes)?);
                Ok(())
            });
            if let Err(interrupted) = outcome {
                (row.status, row.failure) = failure_of(None, interrupted.into_failure()?);
                row.fits = fit.budget_bytes.map(|_| false);
            }
            fit.results.push(row);
        }
        let has_footprints = fit.results.iter().any(|it| it.measure == Some(BudgetKind::Footprint));
        if has_footprints && !stat.knows_touches {
            let note =
                "The trace does not say which bytes were written, so footprints count them all.";
            fit.notes.push(note.into());
        }
        Ok(fit)
    }
}

fn measure(
    replay: &Replay<'_>,
    stored: &StoredTrace,
    row: &mut FitRow,
    fit: &mut Fit,
) -> Result<(), Interrupted> {
    if replay.traits().fixed_heap.is_some() {
        row.measure = Some(BudgetKind::Heap);
        let least = search::least_heap(replay, fit.peak_live_bytes)?;
        row.min_budget_bytes = Some(least.bytes);
        fit.notes.extend(least.caveat().map(|caveat| format!("{} {caveat}", row.backend)));
        if let Some(budget) = fit.budget_bytes {
            row.overrun = overrun::of_heap(replay, stored, budget)?;
        }
    } else {
        row.measure = Some(BudgetKind::Footprint);
        let mut runs = footprint::runs(replay)?;
        row.peak_footprint_runs_bytes = Some(runs.iter().map(|run| run.peak_bytes).collect());
        fit.notes
            .extend(runs[0].has_background_thread.then(|| background_thread_note(&row.backend)));
        let outlier = footprint::take_outlier(&mut runs);
        let least = footprint::least_budget(&runs);
        row.min_budget_bytes = Some(least);
        if let Some(run) = outlier.filter(|run| run.peak_bytes > least) {
            let (peak, all) = (units::capacity(run.peak_bytes), runs.len() + 1);
            let words = format!("reached {peak} in 1 run of {all}, which was not counted.");
            fit.notes.push(format!("{} {words}", row.backend));
        }
        row.peak_committed_bytes = runs.iter().map(|run| run.peak_committed_bytes).max();
        if let Some(budget) = fit.budget_bytes {
            row.overrun = overrun::of_footprint(&runs, stored, budget)?;
        }
    }
    row.fits = fit.budget_bytes.map(|_| row.overrun.is_none());
    if let Some((parts, least)) = fit.process.process_memory.zip(row.min_budget_bytes) {
        let both = least.saturating_add(parts.outside_heap_bytes);
        row.min_process_bytes = Some(both);
        row.process_fits = fit.budget_bytes.map(|budget| row.overrun.is_none() && both <= budget);
    }
    Ok(())
}
