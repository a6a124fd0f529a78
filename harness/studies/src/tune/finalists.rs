//! Which back ends get a row in the last comparison.

use std::time::Instant;

use anyhow::Result;
use unheap_backends::Spec;

use super::frames::Frames;
use super::prepare::distinct;
use super::prune;
use super::race::Track;
use super::result::Pick;
use super::search::Climber;

pub(super) struct Finalists {
    /// Those that the verdict can least do without come first.
    pub(super) specs: Vec<Spec>,
    pub(super) picks: Vec<Pick>,
    pub(super) is_cut_short: bool,
    /// The game's own, any that fail, and the best with and without its settings.
    pub(super) needed: usize,
}

impl Finalists {
    /// Prunes each climber's best, from the best on, until the deadline.
    pub(super) fn of(
        track: &mut Track<'_>,
        frames: &Frames,
        mut climbers: Vec<Climber>,
        bases: &[Spec],
        deadline: Instant,
    ) -> Result<Self> {
        climbers.sort_by(|a, b| {
            b.family.is_shippable.cmp(&a.family.is_shippable).then(a.cost.total_cmp(&b.cost))
        });
        let fails =
            |base: &&Spec| climbers.iter().all(|it| it.family.base.to_string() != base.to_string());
        let mut specs =
            Vec::from_iter(bases[..1].iter().chain(bases.iter().filter(fails)).cloned());
        let (mut picks, mut needed) = (Vec::new(), specs.len());
        let mut is_cut_short = climbers.iter().any(Climber::has_untried_changes);
        for (rank, climber) in climbers.iter().enumerate() {
            let has_time = rank == 0 || Instant::now() < deadline;
            is_cut_short |= !has_time && picks.is_empty() && !climber.best.is_empty();
            let pick = if has_time { prune::pick(track, frames, climber, deadline)? } else { None };
            specs.extend(pick.as_ref().map(|it| it.backend.parse()).transpose()?);
            specs.extend((rank == 0 || pick.is_none()).then(|| climber.family.base.clone()));
            picks.extend(pick);
            needed = if rank == 0 { distinct(specs.clone()).len() } else { needed };
        }
        is_cut_short |= Instant::now() > track.end;
        Ok(Self {
            specs: distinct(specs.into_iter().chain(bases.to_vec())),
            picks,
            is_cut_short,
            needed,
        })
    }

    /// Keeps about this many rows, in the order in which they are compared.
    pub(super) fn cut_to(&mut self, rows: usize, bases: &[Spec]) {
        self.specs.truncate(rows.max(self.needed));
        // Of two that are level, the verdict takes the earlier, which must be the one with no settings.
        let place =
            |spec: &Spec| bases.iter().position(|base| base.to_string() == spec.to_string());
        self.specs.sort_by_key(|spec| place(spec).unwrap_or(usize::MAX));
        self.picks.retain(|pick| self.specs.iter().any(|spec| spec.to_string() == pick.backend));
    }
}
