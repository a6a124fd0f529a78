//! What a soak found, in a few sentences.

use unheap_report::units::{bytes, counted, list};

use crate::shared::platform;
use crate::shared::result::{Leak, background_thread_note};
use crate::soak::HOUR_NS;
use crate::soak::result::{Soak, SoakRow, SoakTrace, SoakVerdict};

/// The table has the rest.
const LEAKS_NAMED: usize = 3;

impl Soak {
    /// The worst news first.
    pub(super) fn verdict(&self) -> Vec<String> {
        let group = |row: &SoakRow| match (row.verdict, row.is_conclusive) {
            (SoakVerdict::Failed, _) => 0,
            (SoakVerdict::Growing, _) => 1,
            (SoakVerdict::Stable, false) => 2,
            (SoakVerdict::Stable, true) => 3,
        };
        let names =
            ["Failed", "Growing", "Too short to judge, so no pass; give it more --time", "Stable"];
        let sentence = |(index, name)| {
            let rows = self.results.iter().filter(|row| group(row) == index);
            let backends = list(rows.map(|row| &row.backend), "and");
            (!backends.is_empty()).then(|| format!("{name}: {backends}."))
        };
        let mut sentences: Vec<_> = names.into_iter().enumerate().filter_map(sentence).collect();
        // A leak makes every back end grow, so only a failure is worse news.
        let place = usize::from(self.results.iter().any(|row| row.verdict == SoakVerdict::Failed));
        sentences.splice(place..place, self.leak_sentences());
        let lacks_shards = self.shards.len() > 1 && self.odd_shards().is_some();
        // The first sentence is also shown alone, where it must not pass for the whole night's.
        if let Some(headline) = sentences.first_mut().filter(|_| lacks_shards || !self.is_complete)
        {
            *headline += " But the soak is not complete.";
        }
        let accepted =
            self.traces.iter().flat_map(|looped| &looped.leaks).filter(|it| it.is_accepted);
        let accepted = list(accepted.map(Leak::site), "and");
        if !accepted.is_empty() {
            sentences.push(format!("Accepted, and so not leaked in the soak: {accepted}."));
        }
        let paced = self.results.iter().filter(|row| row.has_background_thread);
        sentences.extend(paced.map(|row| background_thread_note(&row.backend)));
        let platform = self.traces.iter().find_map(|looped| looped.platform.as_deref());
        sentences.extend(platform::describe(platform));
        sentences
    }

    /// The largest leaks that were not accepted, and how to accept one.
    pub(super) fn leak_sentences(&self) -> Vec<String> {
        let mut leaks = Vec::new();
        for looped in &self.traces {
            leaks.extend(looped.leaks.iter().filter(|it| !it.is_accepted).map(|it| (looped, it)));
        }
        leaks.sort_by_key(|(_, leak)| std::cmp::Reverse(leak.holder.bytes));
        let mut sentences: Vec<_> =
            leaks.iter().take(LEAKS_NAMED).map(|(looped, leak)| sentence(looped, leak)).collect();
        if let rest @ 1.. = leaks.len().saturating_sub(LEAKS_NAMED) as u64 {
            sentences.push(format!("There are smaller leaks at {}.", counted(rest, "more site")));
        }
        sentences.extend(leaks.first().map(|(_, leak)| leak.how_to_accept()));
        sentences
    }
}

fn sentence(looped: &SoakTrace, leak: &Leak) -> String {
    let per_hour = looped.played_ns.map(|ns| {
        let rate = leak.holder.bytes as f64 / ns.max(1) as f64 * HOUR_NS;
        format!(" That is {} in an hour of play, if it never levels off.", bytes(rate as u64))
    });
    let (trace, site, amount) = (&looped.trace, leak.site(), leak.amount());
    format!(
        "A leak in {trace}, at {site}: each lap gains {amount}.{}",
        per_hour.unwrap_or_default()
    )
}
