//! The shortest way that is known to break each rule, and how it is saved.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;
use unheap_check::harness::Script;
use unheap_check::{Rule, Violation};
use unheap_replay::Verdict;
use unheap_report::check::Finding;

use super::Save;
use super::bench::{Bench, Conditions};
use super::proof::{self, Proof, Proved};
use super::reduce::reduce;
use crate::Error;

/// So many events can be followed by eye.
pub(super) const SHORT: usize = 20;
const LISTED_LINES: usize = 40;

/// Calls that have broken a rule.
#[derive(Clone, Debug)]
pub(super) struct Suspect {
    pub(super) script: Script,
    pub(super) conditions: Conditions,
    pub(super) violation: Violation,
}

impl Suspect {
    /// The event that broke the rule, if it was the first time that it was played.
    pub(super) fn last_needed_event(&self) -> Option<u64> {
        let is_first = |&event: &u64| event <= self.script.events().len() as u64;
        self.violation.event.filter(|event| is_first(event) && !self.conditions.at_once)
    }

    fn length(&self) -> usize {
        self.last_needed_event().map_or(self.script.events().len(), |event| event as usize)
    }
}

/// Whether damage to the allocator's own state can show in this way.
pub(super) fn is_corruption(rule: Rule) -> bool {
    use Rule::{Containment, Contents, Crash, Hang, Overlap, Realloc, UsableSize};
    matches!(rule, Overlap | Containment | Contents | Realloc | UsableSize | Crash | Hang)
}

/// A given trace, and its event that broke a rule.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) name: String,
    pub(super) event: Option<u64>,
    /// Its length, if the script is only its end, and does not break the rule alone.
    pub(super) needed_events: Option<u64>,
}

struct Found {
    suspect: Suspect,
    source: Option<Source>,
    /// When the rule was first broken.
    after: Duration,
}

impl Found {
    fn events(&self) -> u64 {
        let of_source = self.source.as_ref().and_then(|source| source.needed_events);
        of_source.unwrap_or(self.suspect.length() as u64)
    }

    fn is_short(&self) -> bool {
        self.events() <= SHORT as u64
    }
}

#[derive(Default)]
pub(super) struct Findings {
    found: Vec<Found>,
    /// A suspected leak, with its trace as it was before shrinking.
    pending: Option<(Proof, Found)>,
    /// False alarms are slow, and must not take most of a search's time.
    leaks_resume: Duration,
}

impl Findings {
    pub(super) fn has_a_short_one(&self) -> bool {
        self.found.iter().any(Found::is_short)
    }

    /// Shrinks a suspect and keeps it, unless it adds nothing. Says whether it is known to be real.
    pub(super) fn examine(
        &mut self,
        bench: &mut Bench<'_>,
        suspect: Suspect,
        source: Option<Source>,
    ) -> Result<bool, Error> {
        let (after, rule) = (bench.start.elapsed(), suspect.violation.rule);
        let is_searched_leak = rule == Rule::Footprint && source.is_none();
        if is_searched_leak && (self.pending.is_some() || after < self.leaks_resume) {
            return Ok(false);
        }
        if self.is_explained(rule, source.as_ref()) {
            return Ok(true);
        }
        let is_whole = source.as_ref().is_none_or(|source| source.needed_events.is_none());
        let original = Found { suspect, source, after };
        if !is_whole {
            self.keep(bench, original);
            return Ok(true);
        }
        let shrunk = reduce(bench, original.suspect.clone())?;
        if !proof::is_needed(rule) {
            self.keep(bench, Found { suspect: shrunk, ..original });
            return Ok(true);
        }
        let proof = Proof::start(bench, shrunk)?;
        if is_searched_leak {
            self.pending = Some((proof, original));
            return Ok(false);
        }
        self.conclude(bench, proof, original)
    }

    fn conclude(
        &mut self,
        bench: &mut Bench<'_>,
        proof: Proof,
        original: Found,
    ) -> Result<bool, Error> {
        match proof.finish(bench)? {
            Proved::Fault(suspect) => {
                self.keep(bench, Found { suspect, ..original });
                return Ok(true);
            }
            Proved::Cache if Instant::now() < bench.end() => {
                let Suspect { script, conditions, .. } = original.suspect;
                if let Verdict::Broke(violation) =
                    bench.try_script(&script, conditions, Some(bench.end()))?
                {
                    return self.examine(
                        bench,
                        Suspect { script, conditions, violation },
                        original.source,
                    );
                }
            }
            _ => self.leaks_resume = 2 * bench.start.elapsed() - original.after,
        }
        Ok(false)
    }

    /// Takes the outcome of a suspected leak's proof, if that has ended.
    pub(super) fn poll_proof(&mut self, bench: &mut Bench<'_>) -> Result<(), Error> {
        let over = self.pending.take_if(|(proof, _)| proof.is_over());
        over.map_or(Ok(()), |(proof, original)| self.conclude(bench, proof, original).map(drop))
    }

    pub(super) fn await_proof(&mut self, bench: &mut Bench<'_>) -> Result<(), Error> {
        while let Some((proof, original)) = self.pending.take() {
            self.conclude(bench, proof, original)?;
        }
        Ok(())
    }

    fn keep(&mut self, bench: &mut Bench<'_>, mut new: Found) {
        let rule = new.suspect.violation.rule;
        // A search can go on past these, to what they would hide.
        if new.is_short() && !is_corruption(rule) && new.source.is_none() {
            bench.waived = bench.waived.with(rule);
        }
        let rival = self.found.iter().position(|old| old.is_like(rule, new.source.as_ref()));
        match rival.map(|index| &mut self.found[index]) {
            Some(old) if new.events() < old.events() => {
                new.after = old.after;
                *old = new;
            }
            Some(_) => {}
            None => self.found.push(new),
        }
    }

    fn is_explained(&self, rule: Rule, source: Option<&Source>) -> bool {
        self.found.iter().any(|old| old.is_like(rule, source) && old.suspect.length() <= SHORT / 2)
    }

    /// Shortest first.
    pub(super) fn save(
        mut self,
        bench: &Bench<'_>,
        save: &mut Save<'_>,
    ) -> Result<Vec<Finding>, Error> {
        self.found.sort_by_key(Found::events);
        self.found.into_iter().map(|found| found.save(bench, save)).collect()
    }
}

impl Found {
    /// Whether it is likely to be the same fault.
    fn is_like(&self, rule: Rule, source: Option<&Source>) -> bool {
        let own = self.suspect.violation.rule;
        self.source.as_ref().map(|own| &own.name) == source.map(|other| &other.name)
            && (own == rule || is_corruption(own) && is_corruption(rule))
    }

    fn save(self, bench: &Bench<'_>, save: &mut Save<'_>) -> Result<Finding, Error> {
        let (events, length) = (self.events(), self.suspect.length() as u64);
        let Suspect { mut script, conditions, violation } = self.suspect;
        script.end_at(length);
        let unshrunk = self.source.as_ref().filter(|source| source.needed_events.is_some());
        let trace = match unshrunk {
            Some(source) => Some(source.name.clone()),
            None => {
                let mut csv = Vec::new();
                script.trace("the finding", "check")?.write_csv(&mut csv)?;
                let hash = FxBuildHasher.hash_one((&csv, bench.spec.to_string())) as u32;
                save(&format!("{}-{hash:08x}.csv", violation.rule.name()), &csv)
            }
        };
        let place = violation.event.filter(|_| unshrunk.is_none()).map(|event| event - 1);
        Ok(Finding {
            backend: bench.spec.to_string(),
            kind: violation.rule.name().to_owned(),
            rule: violation.rule.statement().to_owned(),
            detail: violation.detail,
            events,
            calls: if unshrunk.is_some() { vec![] } else { script.listing(LISTED_LINES) },
            event: place.map(|index| index % length.max(1) + 1),
            repeat: place.map(|index| index / length.max(1) + 1),
            heap_bytes: bench.is_fixed().then_some(conditions.heap.bytes),
            threads_at_once: conditions.at_once,
            starved: conditions.is_starved,
            command: trace.as_deref().map(|trace| command(bench, trace)),
            trace,
            source_event: self.source.as_ref().and_then(|source| source.event),
            source: self.source.map(|source| source.name),
            found_after_ns: self.after.as_nanos() as u64,
        })
    }
}

fn command(bench: &Bench<'_>, trace: &str) -> String {
    let spec = bench.spec.to_string();
    let waived = bench.options.waived.iter().flat_map(|rule| ["--without", rule.name()]);
    let words = ["unheap", "check", trace, "-b", &spec].into_iter().chain(waived);
    unheap_report::command_line(words)
}
