//! Nested, named limits on memory.

mod accounts;
mod budgeted;
mod quota;

use core::fmt;

use accounts::{Account, Shortage};
pub use budgeted::Budgeted;
pub use quota::{Pressure, Quota, QuotaError};

use crate::defer::Defer;
use crate::lock::Lock;

/// A tree of budgets, which any thread may draw on.
///
/// A budget's soft limit is set aside for it, so up to that no other budget can starve it. From
/// there to its hard limit it borrows whatever its parent has to spare. A request that does not fit
/// goes to the [eviction hooks](Quota::on_pressure): first those of the budgets that have borrowed
/// the room, and then the requester's own and its ancestors'.
///
/// ```
/// use unheap_arenas::collections::Vec;
/// use unheap_arenas::{Budget, Budgets, Global, Quota};
///
/// static BUDGETS: Budgets<3> = Budgets::new([
///     Quota::new("game", 1000),
///     Quota::new("physics", 400).within("game"),
///     Quota::new("particles", 1000).soft(200).within("game"),
/// ]);
/// static PHYSICS: Budget = BUDGETS.get("physics").unwrap();
/// static PARTICLES: Budget = BUDGETS.get("particles").unwrap();
///
/// let mut sparks = Vec::<u8, _>::with_capacity_in(600, PARTICLES.over(Global));
/// assert!(sparks.try_reserve_exact(601).is_err());
/// assert!(Vec::<u8, _>::new_in(PHYSICS.over(Global)).try_reserve_exact(400).is_ok());
/// println!("{BUDGETS}");
/// ```
///
/// Each call takes a lock that the whole tree shares. On a hot path, put a budget beneath an arena
/// or a pool. It then sees their requests for chunks, and may refuse a long one before it grants a
/// shorter.
pub struct Budgets<'hook, const N: usize> {
    quotas: [Quota<'hook>; N],
    accounts: Lock<[Account; N]>,
    /// The quotas and accounts past so many are blank.
    count: usize,
}

/// One of some [`Budgets`].
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    quotas: &'a [Quota<'a>],
    accounts: &'a Lock<[Account]>,
    index: usize,
}

/// A [`Budget`]'s figures. Bytes are as requested, and include those of the budgets within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BudgetUsage {
    /// Live now.
    pub used: usize,
    /// The most that were ever live.
    pub peak: usize,
    /// Its soft limit.
    pub soft: usize,
    /// Its hard limit.
    pub hard: usize,
    /// How many of its own requests failed.
    pub refusals: u64,
    /// How often its hook was called.
    pub evictions: u64,
}

impl<'hook, const N: usize> Budgets<'hook, N> {
    /// Makes the budgets.
    ///
    /// # Panics
    /// If [`try_new`](Self::try_new) would fail. In a `static`, that stops the build.
    #[track_caller]
    pub const fn new(quotas: [Quota<'hook>; N]) -> Self {
        match accounts::open(&quotas) {
            Ok(accounts) => Self { quotas, accounts: Lock::new(accounts), count: N },
            Err(error) => panic!("{}", error.problem),
        }
    }

    /// Makes the budgets, if names are unique, parents come first, and the limits can all be kept.
    pub fn try_new(quotas: [Quota<'hook>; N]) -> Result<Self, QuotaError> {
        Self::try_from_slice(&quotas)
    }

    /// As [`try_new`](Self::try_new), for a list of up to `N` that is known only at run time.
    pub fn try_from_slice(list: &[Quota<'hook>]) -> Result<Self, QuotaError> {
        if let Some(extra) = list.get(N) {
            return Err(QuotaError { budget: extra.name, problem: "there are too many budgets" });
        }
        let quotas = core::array::from_fn(|at| list.get(at).copied().unwrap_or(Quota::new("", 0)));
        Ok(Self { quotas, accounts: Lock::new(accounts::open(list)?), count: list.len() })
    }

    /// The budget with a name.
    pub const fn get(&self, name: &str) -> Option<Budget<'_>> {
        match quota::position(self.quotas(), name) {
            Some(index) => Some(self.at(index)),
            None => None,
        }
    }

    /// All the budgets, as they were listed.
    pub fn iter(&self) -> impl Iterator<Item = Budget<'_>> {
        (0..self.count).map(|index| self.at(index))
    }

    /// Asks each budget that is over its soft limit, once, to evict down to it. Call it when there
    /// is time to spare, so that no request has to wait for that.
    pub fn trim(&self) {
        for budget in (0..self.count).rev().map(|index| self.at(index)) {
            let borrowed = budget.account().borrowed();
            if borrowed > 0 {
                budget.evict(borrowed, &mut 0);
            }
        }
    }

    const fn quotas(&self) -> &[Quota<'hook>] {
        self.quotas.split_at(self.count).0
    }

    const fn at(&self, index: usize) -> Budget<'_> {
        Budget { quotas: self.quotas(), accounts: &self.accounts, index }
    }
}

impl Budget<'_> {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.quotas[self.index].name
    }

    /// Its figures.
    pub fn usage(self) -> BudgetUsage {
        let account @ Account { used, soft, hard, refusals, evictions, .. } = self.account();
        BudgetUsage { used, peak: account.peak(), soft, hard, refusals, evictions }
    }

    fn account(self) -> Account {
        self.accounts.lock()[self.index]
    }

    fn is_within(self, ancestor: usize) -> bool {
        accounts::path_to_root(&self.accounts.lock(), self.index).any(|index| index == ancestor)
    }

    /// Calls hooks until one frees something, and says whether one did.
    #[cold]
    fn make_room(self, wanted: usize, Shortage { at, bytes }: Shortage, retries: &mut u32) -> bool {
        if !accounts::could_ever_fit(&self.accounts.lock(), self.index, wanted) {
            return false;
        }
        let all = (0..self.quotas.len()).rev().map(|index| Self { index, ..self });
        let candidates = all.filter(|budget| at.is_none_or(|full| budget.is_within(full)));
        let is_own = |budget: &Self| self.is_within(budget.index);
        candidates.clone().filter(|other| !is_own(other)).any(|other| {
            let borrowed = other.account().borrowed();
            borrowed > 0 && other.evict(bytes.min(borrowed), retries)
        }) || candidates.filter(is_own).any(|own| own.evict(bytes, retries))
    }

    /// Calls its hook, and says whether that freed something. If as much was allocated meanwhile,
    /// by another thread or by the hook itself, that counts only while `retries` lasts.
    fn evict(self, bytes: usize, retries: &mut u32) -> bool {
        let Some(hook) = self.quotas[self.index].evict else { return false };
        let before = {
            let account = &mut self.accounts.lock()[self.index];
            if core::mem::replace(&mut account.is_evicting, true) {
                return false;
            }
            account.evictions += 1;
            *account
        };
        let _evicting = Defer(|| self.accounts.lock()[self.index].is_evicting = false);
        hook(Pressure { budget: self.name(), bytes });
        let after = self.account();
        if after.used >= before.used {
            *retries = retries.saturating_sub(1);
        }
        after.used < before.used || (after.frees != before.frees && *retries > 0)
    }
}

/// A line for each budget, indented by its depth.
impl<const N: usize> fmt::Display for Budgets<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|budget| {
            let indent =
                2 * accounts::path_to_root(&*self.accounts.lock(), budget.index).skip(1).count();
            let BudgetUsage { used, peak, soft, hard, refusals, evictions } = budget.usage();
            write!(f, "{:indent$}{}: {used} bytes, peak {peak}, ", "", budget.name())?;
            writeln!(f, "soft {soft}, hard {hard}, refusals {refusals}, evictions {evictions}")
        })
    }
}

impl<const N: usize> fmt::Debug for Budgets<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Budget<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Budget").field(&self.name()).field(&self.usage()).finish()
    }
}
