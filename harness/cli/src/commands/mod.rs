//! The commands that give no result of their own, a file each.

pub(crate) mod completions;
pub(crate) mod convert;
pub(crate) mod list;
pub(crate) mod man;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod sdk;
