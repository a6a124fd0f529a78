//! The arithmetic of nested budgets.

use super::quota::{Quota, QuotaError, position};

const OVERBOOKED: &str = "the soft limits within a budget add up to more than its hard limit";

#[derive(Clone, Copy)]
pub(super) struct Account {
    parent: Option<usize>,
    pub(super) soft: usize,
    pub(super) hard: usize,
    /// Its own live bytes, and all of its descendants'.
    pub(super) used: usize,
    /// Its own live bytes, and for each child the greater of what that holds and its soft limit.
    held: usize,
    /// `held` when no block is live.
    held_when_empty: usize,
    /// The peak of `used`, updated only before it falls.
    peak: usize,
    /// A count of frees, which may wrap.
    pub(super) frees: usize,
    pub(super) refusals: u64,
    pub(super) evictions: u64,
    pub(super) is_evicting: bool,
}

/// Why a request does not fit.
#[derive(Clone, Copy)]
pub(super) struct Shortage {
    /// The budget that is full, or `None` if the allocator beneath is.
    pub(super) at: Option<usize>,
    pub(super) bytes: usize,
}

impl Account {
    pub(super) fn peak(&self) -> usize {
        self.peak.max(self.used)
    }

    /// The bytes that it holds beyond what is set aside for it.
    pub(super) fn borrowed(&self) -> usize {
        self.held.saturating_sub(self.soft.max(self.held_when_empty))
    }

    /// What its parent holds for it.
    const fn claim(&self) -> usize {
        if self.held > self.soft { self.held } else { self.soft }
    }
}

/// There must be no more than `N` quotas.
pub(super) const fn open<const N: usize>(quotas: &[Quota<'_>]) -> Result<[Account; N], QuotaError> {
    let blank = Account {
        parent: None,
        soft: 0,
        hard: 0,
        used: 0,
        held: 0,
        held_when_empty: 0,
        peak: 0,
        frees: 0,
        refusals: 0,
        evictions: 0,
        is_evicting: false,
    };
    let (mut accounts, mut index) = ([blank; N], quotas.len());
    // Children come after their parents, so each is complete by its turn.
    while index > 0 {
        index -= 1;
        let Quota { name, within, soft, hard, .. } = quotas[index];
        let earlier = quotas.split_at(index).0;
        let parent = if let Some(within) = within { position(earlier, within) } else { None };
        let problem = if position(earlier, name).is_some() {
            "two budgets have the same name"
        } else if within.is_some() && parent.is_none() {
            "a budget's parent must come before it in the list"
        } else if soft > hard {
            "a budget's soft limit is above its hard limit"
        } else if accounts[index].held > hard {
            OVERBOOKED
        } else {
            let held = accounts[index].held;
            accounts[index] = Account { parent, soft, hard, held, held_when_empty: held, ..blank };
            if let Some(parent) = parent {
                let Some(held) = accounts[parent].held.checked_add(accounts[index].claim()) else {
                    return Err(QuotaError { budget: quotas[parent].name, problem: OVERBOOKED });
                };
                accounts[parent].held = held;
            }
            continue;
        };
        return Err(QuotaError { budget: name, problem });
    }
    Ok(accounts)
}

/// A budget's index, and then those of its ancestors.
pub(super) fn path_to_root(accounts: &[Account], index: usize) -> impl Iterator<Item = usize> {
    core::iter::successors(Some(index), |&index| accounts[index].parent)
}

pub(super) fn charge(accounts: &mut [Account], index: usize, bytes: usize) -> Result<(), Shortage> {
    check(path_to_root(accounts, index).map(|at| (at, accounts[at])), bytes)?;
    apply(accounts, index, bytes, usize::wrapping_add);
    Ok(())
}

/// Whether a block would fit if every other were freed.
pub(super) fn could_ever_fit(accounts: &[Account], index: usize, bytes: usize) -> bool {
    let emptied = |at: usize| (at, Account { held: accounts[at].held_when_empty, ..accounts[at] });
    check(path_to_root(accounts, index).map(emptied), bytes).is_ok()
}

fn check(
    path_to_root: impl Iterator<Item = (usize, Account)>,
    mut more: usize,
) -> Result<(), Shortage> {
    for (at, account) in path_to_root {
        if let Some(bytes @ 1..) = more.checked_sub(account.hard - account.held) {
            return Err(Shortage { at: Some(at), bytes });
        }
        more = Account { held: account.held + more, ..account }.claim() - account.claim();
    }
    Ok(())
}

pub(super) fn refund(accounts: &mut [Account], index: usize, bytes: usize) {
    let mut next = Some(index);
    while let Some(account) = next.map(|at| &mut accounts[at]) {
        account.frees = account.frees.wrapping_add(usize::from(bytes > 0));
        (account.peak, next) = (account.peak(), account.parent);
    }
    cancel(accounts, index, bytes);
}

/// Takes back a charge for a block that was never made, and so leaves the peak alone.
pub(super) fn cancel(accounts: &mut [Account], index: usize, bytes: usize) {
    apply(accounts, index, bytes, usize::wrapping_sub);
}

fn apply(
    accounts: &mut [Account],
    index: usize,
    bytes: usize,
    change: impl Fn(usize, usize) -> usize,
) {
    let (mut next, mut held_change) = (Some(index), bytes);
    while let Some(account) = next.map(|at| &mut accounts[at]) {
        let claim = account.claim();
        (account.used, account.held) =
            (change(account.used, bytes), change(account.held, held_change));
        (next, held_change) = (account.parent, claim.abs_diff(account.claim()));
    }
}
