//! Does the live game gain what a replay promised?

mod measure;
mod options;
mod race;
mod result;
mod saved;
mod verdict;
mod view;
mod work;

use anyhow::{Context, ensure};
use options::Options;
use race::Race;
use result::{Confirmation, Figures};
use saved::SavedReplay;
use unheap_backends::Api;
use unheap_recorder::live::GameProcess;
use unheap_report::units::list;

use crate::compare::Verdict;
use crate::shared::command::{Command, Host, Study};
use crate::shared::options::{USUAL_BACKENDS, with_libraries};
use crate::shared::result::{Machine, Status};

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
        let Race { mut rows, rounds, game, first_run, has_ended_well, .. } = race;
        if let Some(failure) =
            rows[0].failure.as_ref().filter(|_| rows.iter().all(|it| it.failure.is_some()))
        {
            let remedy = match rows[0].status {
                Status::Timeout => {
                    "The command must end by itself; if it needs longer, give --timeout."
                }
                _ => "If that is its usual end, give --exit-status.",
            };
            ensure!(
                game.is_some(),
                "the command failed on every back end: {} {remedy}",
                failure.words()
            );
        }
        let game = game.filter(|_| rounds > 0 || !host.is_interrupted());
        let game =
            game.context("interrupted before a whole round had run, so there is no result")?;

        let current = rows[0].backend.clone();
        for (index, row) in rows.iter_mut().enumerate() {
            row.figures = Figures::medians(&row.runs);
            row.predicted = saved.predicted(&current, &row.backend).filter(|_| index > 0);
        }
        verdict::add_changes(&mut rows);
        let Verdict { mut recommendation, sentences } = verdict::verdict(&rows, priority);
        recommendation.add_ship_steps(if game.is_rust { Api::Rust } else { Api::Malloc }, None);
        let machine = Machine::detect();
        let mut warnings = doubts(&game, has_ended_well, &machine);
        warnings.extend(work::warnings(&rows, first_run, saved.peak_bytes(&current)));
        let command = Vec::from_iter(self.game.words.iter().map(|word| word.display().to_string()));
        warnings.extend(saved.other_program(&game.name, &command));
        Ok(Confirmation {
            command,
            warnings,
            process: game.name,
            rounds: rounds as u64,
            is_interrupted: host.is_interrupted(),
            priority,
            results: rows,
            recommendation,
            verdict: sentences,
            machine,
        })
    }
}

/// What could make the figures those of something other than the game on each back end.
fn doubts(game: &GameProcess, has_ended_well: bool, machine: &Machine) -> Vec<String> {
    let name = &game.name;
    let mut doubts = Vec::from_iter(game.warnings.iter().map(|warning| format!("{warning}.")));
    if game.is_shell {
        doubts.push(format!("The command ran nothing but {name}. Check that it starts the game."));
    } else if !has_ended_well {
        doubts.push(format!("{name} never reached exit(), so its launcher may be hiding a crash."));
    }
    let inherited =
        list(machine.environment.iter().map(|(name, value)| format!("{name}={value}")), "and");
    doubts
        .extend((!inherited.is_empty()).then(|| format!("Every back end inherited {inherited}.")));
    doubts
}
