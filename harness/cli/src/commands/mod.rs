//! The commands, a file each.

pub(crate) mod advise;
pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod convert;
pub(crate) mod diff;
pub(crate) mod fit;
pub(crate) mod hunt;
pub(crate) mod list;
pub(crate) mod man;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod soak;
pub(crate) mod stat;
