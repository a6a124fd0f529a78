//! Has it got worse?

mod charts;
mod comparisons;
mod conditions;
mod fits_and_soaks;
mod identity;
mod options;
mod recordings;
mod result;
mod tolerance;
mod verdict;
mod view;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::bail;
use options::{Options, Thresholds};
pub(crate) use result::Diff;
use result::Judgement;

use crate::compare::Comparison;
use crate::fit::Fit;
use crate::shared::command::{Command, Host, Study};
use crate::shared::load::check_coverage;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::open;
use crate::shared::report::Report;
use crate::shared::saved::read_result;
use crate::soak::Soak;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Diff;

    fn inputs(&self) -> Vec<String> {
        vec![self.old.clone(), self.new.clone()]
    }

    /// Compares two saved results of one command, or two traces.
    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Diff> {
        let progress = &host.progress();
        let (old, new, thresholds) = (self.old.as_str(), self.new.as_str(), self.thresholds);
        let mut diff = Diff { old: old.to_owned(), new: new.to_owned(), ..Diff::default() };
        let read =
            |name: &str| is_json(name.as_ref()).then(|| read_result(name.as_ref())).transpose();
        let saved = [read(old)?, read(new)?];
        let has_trace_options = self.judged.frames != FrameChoice::Play
            || !self.accepted_leaks.patterns.is_empty()
            || self.forbids_new_sites
            || self.forbids_early_end
            || self.filter.flags().is_some();
        let coverages = if saved.iter().all(Option::is_none) {
            recordings::compare([old, new], self, progress, &mut diff)?
        } else if saved.iter().all(Option::is_some) && has_trace_options {
            bail!(
                "{old} and {new}: --frames, filters, --accept-leak, --no-new-sites and --no-early-end \
                 are for traces; give them to the command that makes the results"
            );
        } else if let Some(pair) = both::<Comparison>(&saved) {
            comparisons::compare(pair, thresholds, &mut diff)?;
            pair.map(Comparison::coverage)
        } else if let Some(pair) = both::<Fit>(&saved) {
            identity::of_names(pair.map(|fit| fit.trace.as_str()))?;
            if pair[0].filter != pair[1].filter {
                bail!("{old} and {new}: they were made with different filters; run both alike");
            }
            diff.filter.clone_from(&pair[0].filter);
            fits_and_soaks::of_fit(pair, thresholds, &mut diff);
            pair.map(|fit| fit.coverage.clone())
        } else if let Some(pair) = both::<Soak>(&saved) {
            if let [[old], [new]] = pair.map(|soak| &soak.traces[..]) {
                identity::of_names([&old.trace, &new.trace])?;
            }
            fits_and_soaks::of_soak(pair, thresholds, &mut diff);
            pair.map(|soak| soak.coverage.clone())
        } else {
            // A file that is missing or empty should be named as such.
            for (name, _) in [old, new].into_iter().zip(&saved).filter(|(_, it)| it.is_none()) {
                open(name, progress)?;
            }
            let [first, second] = saved.map(|result| match result {
                Some(result) => format!("a result of {}", result.kind()),
                None => "a trace".to_owned(),
            });
            bail!(
                "{old} and {new}: they are {first} and {second}; give two traces, or two results of \
                 compare, fit or soak"
            );
        };
        for (name, coverage) in [old, new].into_iter().zip(&coverages) {
            check_coverage(name, coverage, self.judged.partial)?;
            diff.coverage.include(name, coverage);
        }
        // Two back ends that merely ran are no ground for a pass.
        if diff.changes.iter().all(|change| change.is_status && change.outcome == Judgement::Same) {
            diff.warnings.iter().for_each(|warning| progress.warn(warning));
            bail!("{old} and {new}: they have no measured figure in common; run both alike");
        }
        Ok(diff.judged())
    }
}

fn both<R: Report>([old, new]: &[Option<Box<dyn Report>>; 2]) -> Option<[&R; 2]> {
    Some([old.as_deref()?.downcast()?, new.as_deref()?.downcast()?])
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
