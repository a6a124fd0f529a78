//! Does the live game gain what a replay promised?

mod measure;
mod options;
mod race;
mod result;
mod saved;
mod verdict;
mod view;
mod work;

use anyhow::{bail, ensure};
use options::Options;
use race::Race;
use result::{Confirmation, Figures};
use saved::SavedReplay;
use unheap_backends::Api;

use crate::compare::Verdict;
use crate::shared::command::{Command, Host, Study};
use crate::shared::options::{USUAL_BACKENDS, with_libraries};
use crate::shared::result::Machine;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Confirmation;

    fn inputs(&self) -> Vec<String> {
        let words = self.game.words.iter().map(|word| word.display().to_string());
        let files =
            Vec::from_iter(words.chain(self.from.iter().map(|it| it.display().to_string())));
        with_libraries(&files, &self.backends)
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Confirmation> {
        let saved = self.from.as_deref().map(SavedReplay::read).transpose()?;
        let specs = match &saved {
            _ if !self.backends.is_empty() => self.backends.clone(),
            Some(saved) => saved.contenders(|warning| host.progress().warn(warning))?,
            None => USUAL_BACKENDS.into_iter().map(str::parse).collect::<Result<_, _>>()?,
        };
        ensure!(!specs.is_empty(), "--from: that result has no back ends; name them with -b");
        let saved = saved.unwrap_or_default();
        let priority = self.priority.or(saved.priority);
        host.catch_interrupts();
        let mut race = Race::new(self, &specs, host)?;
        race.run(priority)?;
        let Race { mut rows, rounds, game, first_run, .. } = race;
        ensure!(rounds > 0, "interrupted before a whole round had run, so there is no result");
        let Some(game) = game else {
            let why = rows.iter().find_map(|row| Some(row.failure.as_ref()?.words()));
            bail!(
                "the command failed on every back end: {} If that is its usual end, give --exit-status.",
                why.unwrap_or_default()
            );
        };

        let current = rows[0].backend.clone();
        for (index, row) in rows.iter_mut().enumerate() {
            row.figures = Figures::medians(&row.runs);
            row.predicted = saved.predicted(&current, &row.backend).filter(|_| index > 0);
        }
        verdict::add_changes(&mut rows);
        let Verdict { mut recommendation, sentences } = verdict::verdict(&rows, priority);
        recommendation.add_ship_steps(if game.is_rust { Api::Rust } else { Api::Malloc }, None);
        let warnings = game.warnings.iter().map(|warning| format!("{warning}."));
        Ok(Confirmation {
            command: self.game.words.iter().map(|word| word.display().to_string()).collect(),
            warnings: warnings
                .chain(work::warnings(&rows, first_run, saved.peak_bytes(&current)))
                .collect(),
            process: game.name,
            rounds: rounds as u64,
            is_interrupted: host.is_interrupted(),
            priority,
            results: rows,
            recommendation,
            verdict: sentences,
            machine: Machine::detect(),
        })
    }
}
