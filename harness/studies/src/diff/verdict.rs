//! What a diff found, in a few sentences.

use unheap_report::units::{counted, list, percent, times};
use unheap_report::{Cell, cells};

use super::result::{Change, Diff, Judgement, SiteShare, SmallRises, Values};

const CAUSES_IN_WORDS: usize = 3;

impl Diff {
    /// The verdict that the changes call for.
    pub(crate) fn judged(mut self) -> Self {
        let of = |outcome| self.changes.iter().filter(move |change| change.outcome == outcome);
        let regressions = of(Judgement::Regression).count() as u64;
        let figures = counted(self.changes.len() as u64, "figure");
        let headline = match regressions {
            0 => format!("No regression in {figures}."),
            _ => format!("{} in {figures}.", counted(regressions, "regression")),
        };
        let smear = self.smear.filter(|it| it.share >= 0.01).map(|SmallRises { sites, share }| {
            let (sites, share) = (counted(sites, "site"), percent(share));
            format!("{sites} each added under 1% to the allocations, and {share} together.")
        });
        let changes =
            of(Judgement::Regression).chain(of(Judgement::Improvement)).chain(of(Judgement::Noise));
        let verdict = [headline].into_iter().chain(changes.map(Change::words)).chain(smear);
        self.verdict = self.coverage.qualify(verdict.collect());
        self
    }
}

impl Change {
    pub(super) fn shown(&self) -> [Cell; 3] {
        match &self.values {
            Values::Words { old, new } => cells![old, new, ""],
            &Values::Numbers { old, new, unit, .. } => {
                let change = Some((new / old - 1.0) * 100.0).filter(|change| change.is_finite());
                let change = change.map(|change| Cell::figure(format!("{change:+.1}%"), change));
                [Cell::of(unit, old), Cell::of(unit, new), change.unwrap_or_default()]
            }
        }
    }

    fn words(&self) -> String {
        let [old, new, _] = self.shown();
        let of = self.backend.iter().map(|backend| format!(" of {backend}"));
        let subject: String = of.chain(self.trace.iter().map(|it| format!(" on {it}"))).collect();
        let amount = match self.values {
            Values::Numbers { old, new, .. } if new > old && old > 0.0 => {
                format!(", which is {}", times(new, old))
            }
            _ => String::new(),
        };
        let judgement = ["Worse", "Better", "Within the noise", "The same"][self.outcome as usize];
        let frame = self.frame.map(|frame| format!(", at frame {frame},")).unwrap_or_default();
        let causes = self.causes().map(|causes| format!(" From {causes}.")).unwrap_or_default();
        let figure = &self.figure;
        format!("{judgement}: {figure}{subject}{frame} went from {old} to {new}{amount}.{causes}")
    }

    fn causes(&self) -> Option<String> {
        let Values::Numbers { unit, .. } = self.values else { return None };
        let words = |SiteShare { kind, name, old, new }: &SiteShare| {
            let sign = if new < old { '-' } else { '+' };
            format!("{} ({sign}{})", kind.in_words(name), unit.show((new - old).abs()))
        };
        let causes = list(self.sites.iter().take(CAUSES_IN_WORDS).map(words), "and");
        (!causes.is_empty()).then_some(causes)
    }
}
