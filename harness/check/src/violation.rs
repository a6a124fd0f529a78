//! What an allocator can do wrong.

use std::fmt;

/// A rule that every allocator must keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// A block is aligned as it was asked to be.
    Alignment,
    /// Live blocks do not overlap.
    Overlap,
    /// A block lies inside the allocator's fixed heap.
    Containment,
    /// A block keeps its contents until it is freed.
    Contents,
    /// A block keeps its contents across a realloc, even one that fails.
    Realloc,
    /// A zeroed block reads as zeros.
    Zeroing,
    /// A block's usable size is at least its size, and all of it is the caller's.
    UsableSize,
    /// With everything freed, the allocator serves what it has served before.
    Capacity,
    /// The footprint stops growing when the same calls are repeated.
    Footprint,
    /// A call that fails returns null, and does not panic or crash.
    Crash,
    /// Every call returns.
    Hang,
}

const RULES: [(Rule, &str, &str); 11] = [
    (Rule::Alignment, "alignment", "a block must be aligned as asked"),
    (Rule::Overlap, "overlap", "live blocks must not overlap"),
    (Rule::Containment, "containment", "a block must lie inside the heap"),
    (Rule::Contents, "contents", "a block must keep its contents until it is freed"),
    (Rule::Realloc, "realloc", "a realloc must keep the contents, even if it fails"),
    (Rule::Zeroing, "zeroing", "a zeroed block must read as zeros"),
    (Rule::UsableSize, "usable-size", "a usable size must cover the request, and be usable"),
    (Rule::Capacity, "capacity", "capacity must come back once everything is freed"),
    (Rule::Footprint, "footprint", "the footprint must stop growing when calls are repeated"),
    (Rule::Crash, "crash", "a call may return null, but must not panic or crash"),
    (Rule::Hang, "hang", "every call must return"),
];

impl Rule {
    /// Its name in results, such as `usable-size`.
    pub fn name(self) -> &'static str {
        let (_, name, _) = RULES[self as usize];
        name
    }

    /// The rule in words.
    pub fn statement(self) -> &'static str {
        let (_, _, statement) = RULES[self as usize];
        statement
    }

    /// Every rule.
    pub fn all() -> impl Iterator<Item = Self> {
        RULES.into_iter().map(|(rule, ..)| rule)
    }
}

/// A set of rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rules(u32);

impl Rules {
    /// The same set with one more.
    #[must_use]
    pub fn with(self, rule: Rule) -> Self {
        Self(self.0 | 1 << rule as u32)
    }

    /// The rules of both sets.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has this one.
    pub fn contains(self, rule: Rule) -> bool {
        self.0 & 1 << rule as u32 != 0
    }
}

impl FromIterator<Rule> for Rules {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        rules.into_iter().fold(Self::default(), Self::with)
    }
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// What happened, in words.
    pub detail: String,
    /// The event under way, from 1, counting on through any repeats. `None` if it is unknown, or if
    /// the rule was found broken after the last event.
    pub event: Option<u64>,
}

impl Violation {
    /// For a rule that a trial cannot report itself, such as a crash of its process.
    pub fn new(rule: Rule, detail: String, event: Option<u64>) -> Self {
        Self { rule, detail, event }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, but {}", self.rule.statement(), self.detail)?;
        self.event.map_or(Ok(()), |event| write!(f, " (event {event})"))
    }
}

impl std::error::Error for Violation {}
