//! What several commands use.

pub(crate) mod api;
pub(crate) mod artifact;
pub(crate) mod command;
pub(crate) mod error;
pub(crate) mod excerpt;
pub(crate) mod holders;
pub(crate) mod leaks;
pub(crate) mod live;
pub(crate) mod load;
pub(crate) mod options;
pub(crate) mod overrun;
pub(crate) mod phases;
pub(crate) mod progress;
pub(crate) mod report;
pub(crate) mod result;
pub(crate) mod saved;
pub(crate) mod ship;
pub(crate) mod sites;
pub(crate) mod statistics;
pub(crate) mod student;
pub(crate) mod summary;
pub(crate) mod text;
pub(crate) mod walk;
