//! What a budget is allowed.

use core::fmt;

pub(super) type EvictHook<'hook> = &'hook (dyn Fn(Pressure) + Sync);

/// One budget's name, place and limits, in bytes. See [`Budgets`](super::Budgets).
#[derive(Clone, Copy)]
pub struct Quota<'hook> {
    pub(super) name: &'static str,
    pub(super) within: Option<&'static str>,
    pub(super) soft: usize,
    pub(super) hard: usize,
    pub(super) evict: Option<EvictHook<'hook>>,
}

/// What an eviction hook is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pressure {
    /// The budget whose hook this is.
    pub budget: &'static str,
    /// How many bytes would be enough to free.
    pub bytes: usize,
}

impl<'hook> Quota<'hook> {
    /// A budget that never holds more than `hard`, together with those within it.
    pub const fn new(name: &'static str, hard: usize) -> Self {
        Self { name, within: None, soft: hard, hard, evict: None }
    }

    /// Makes it a part of a budget that comes earlier in the list.
    #[must_use]
    pub const fn within(self, parent: &'static str) -> Self {
        Self { within: Some(parent), ..self }
    }

    /// Sets how much of its parent is set aside for it, which by default is its hard limit. Beyond
    /// this it borrows what is set aside for no one, and is the first to be asked to evict.
    #[must_use]
    pub const fn soft(self, soft: usize) -> Self {
        Self { soft, ..self }
    }

    /// Sets a hook that frees some of this budget's blocks, such as the oldest particles. A request
    /// that did not fit is tried again for as long as some hook frees something.
    ///
    /// The hook runs inside that request, on its thread, so it should use `try_lock` on whatever
    /// the requester might hold. It may panic. It is never entered twice at once: a request that
    /// comes while it runs, from within it or from another thread, has to do without it.
    #[must_use]
    pub const fn on_pressure(self, evict: &'hook (dyn Fn(Pressure) + Sync)) -> Self {
        Self { evict: Some(evict), ..self }
    }
}

impl fmt::Debug for Quota<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, within, soft, hard, .. } = self;
        write!(f, "Quota {{ name: {name:?}, within: {within:?}, soft: {soft}, hard: {hard} }}")
    }
}

/// A list of [`Quota`]s that makes no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuotaError {
    pub(super) budget: &'static str,
    pub(super) problem: &'static str,
}

impl fmt::Display for QuotaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.budget, self.problem)
    }
}

impl core::error::Error for QuotaError {}

/// The index of the first quota with a name.
pub(super) const fn position(quotas: &[Quota<'_>], name: &str) -> Option<usize> {
    let mut index = 0;
    while index < quotas.len() {
        let (mut left, mut right) = (quotas[index].name.as_bytes(), name.as_bytes());
        // `==` is not `const` for strings.
        while let ([a, more_left @ ..], [b, more_right @ ..]) = (left, right)
            && *a == *b
        {
            (left, right) = (more_left, more_right);
        }
        if left.is_empty() && right.is_empty() {
            return Some(index);
        }
        index += 1;
    }
    None
}
