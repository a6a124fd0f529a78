//! The contenders and the predictions of a saved `tune` or `compare`.

use std::path::Path;

use unheap_backends::Spec;

use super::result::Predicted;
use crate::compare::{Comparison, Priority, Row};
use crate::shared::error::Error;
use crate::shared::live::can_replace_malloc;
use crate::shared::saved::read_result;
use crate::shared::sites::file_name;
use crate::tune::Tuning;

#[derive(Default)]
pub(super) struct SavedReplay {
    pub(super) priority: Option<Priority>,
    /// The first is what the game has now.
    contenders: Vec<String>,
    rows: Vec<Row>,
    /// The command that was recorded.
    command: Option<String>,
}

impl SavedReplay {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let (result, refuse) =
            (read_result(path)?, |why| Err(Error::unsuitable(path.display(), why)));
        match (result.downcast::<Tuning>(), result.downcast::<Comparison>()) {
            (Some(Tuning { results, recommendation, options, trace, .. }), _) => {
                let current = results.first().map(|row| &row.backend);
                let mut contenders = Vec::new();
                for backend in current
                    .into_iter()
                    .chain(&recommendation.backend)
                    .chain(&recommendation.runner_up)
                {
                    if !contenders.contains(backend) {
                        contenders.push(backend.clone());
                    }
                }
                let command = trace.command.clone();
                Ok(Self { priority: options.priority, contenders, rows: results.clone(), command })
            }
            (_, Some(Comparison { results, .. }))
                if results.iter().any(|it| it.trace != results[0].trace) =>
            {
                refuse("it has several traces; give a comparison of just this game's")
            }
            (_, Some(Comparison { results, options, traces, .. })) => {
                let sound = results
                    .iter()
                    .enumerate()
                    .filter(|&(index, row)| index == 0 || row.is_rankable());
                let contenders = sound.map(|(_, row)| row.backend.clone()).collect();
                let command = traces.first().and_then(|trace| trace.stat.command.clone());
                Ok(Self { priority: options.priority, contenders, rows: results.clone(), command })
            }
            _ => refuse("it names no back ends to confirm; give the JSON of tune or compare"),
        }
    }

    /// Leaves out the rivals that cannot replace `malloc`.
    pub(super) fn contenders(&self, warn: impl Fn(&str)) -> Result<Vec<Spec>, Error> {
        let mut specs = Vec::new();
        for typed in &self.contenders {
            let spec: Spec =
                typed.parse().map_err(|error| Error::unsuitable(typed, format!("{error}")))?;
            if specs.is_empty() || can_replace_malloc(&spec) {
                specs.push(spec);
            } else {
                warn(&format!("{typed} is left out, since it cannot replace malloc"));
            }
        }
        Ok(specs)
    }

    /// Two builds of one game may have different names, so this is only a warning.
    pub(super) fn other_program(&self, process: &str, words: &[String]) -> Option<String> {
        let recorded = self.command.as_deref()?;
        let is_live =
            |name: &str| name == process || words.iter().any(|word| file_name(word) == name);
        // A path may have spaces in it.
        let mut starts =
            recorded.match_indices(' ').map(|(at, _)| &recorded[..at]).chain([recorded]);
        (!starts.any(|start| is_live(file_name(start))))
            .then(|| format!("The predictions are for `{recorded}`, and the game is {process}."))
    }

    pub(super) fn peak_bytes(&self, backend: &str) -> Option<u64> {
        self.rows.iter().find(|row| row.backend == backend)?.peak_footprint_bytes
    }

    pub(super) fn predicted(&self, from: &str, to: &str) -> Option<Predicted> {
        let [from, to] =
            [from, to].map(|backend| self.rows.iter().find(|row| row.backend == backend));
        let (from, to) = (from?, to?);
        let change = |figure: fn(&Row) -> Option<f64>| Some((figure(to)? - figure(from)?) as i64);
        Some(Predicted {
            cpu_change_ns: change(|row| {
                Some(row.ns_per_op_touched? * row.calls as f64 + row.loading_ns.unwrap_or(0) as f64)
            }),
            peak_change_bytes: change(|row| Some(row.peak_footprint_bytes? as f64)),
        })
    }
}
