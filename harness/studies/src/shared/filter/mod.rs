//! Narrows a trace to the blocks of some threads, tags or modules.

mod patterns;
mod subset;

use clap::ValueEnum;
pub(crate) use patterns::Miss;
pub(crate) use subset::narrow;
use unheap_report::command_line;

use crate::shared::error::Error;
use crate::shared::load::Unfiltered;
use crate::shared::sites::{Hints, Owners};

const HEADING: &str = "Filters (a NAME may end in *; give a flag once for each)";

#[derive(Clone, Default, clap::Args)]
pub(crate) struct Filter {
    /// Count only the blocks that this thread allocates, by its name or its number from 0
    #[arg(long = "thread", value_name = "NAME", help_heading = HEADING)]
    threads: Vec<String>,
    /// Count only the blocks with this tag
    #[arg(long = "tag", value_name = "NAME", help_heading = HEADING)]
    tags: Vec<String>,
    /// Count only the sites in this executable or library, by its file name
    #[arg(long = "module", value_name = "NAME", help_heading = HEADING)]
    modules: Vec<String>,
    /// Leave out this thread
    #[arg(long = "not-thread", value_name = "NAME", help_heading = HEADING)]
    not_threads: Vec<String>,
    /// Leave out this tag
    #[arg(long = "not-tag", value_name = "NAME", help_heading = HEADING)]
    not_tags: Vec<String>,
    /// Leave out this module
    #[arg(long = "not-module", value_name = "NAME", help_heading = HEADING)]
    not_modules: Vec<String>,
    /// What to do with the sites in drivers and system libraries
    #[arg(long, value_name = "HOW", default_value = "apart", help_heading = HEADING)]
    system_libraries: SystemLibraries,
    /// They decide which module a block's site is in.
    #[arg(skip)]
    pub(super) hints: Hints,
    /// Whether it is for two traces, of which one may have none of its blocks.
    #[arg(skip)]
    pub(super) is_for_pair: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum SystemLibraries {
    /// Count them in the totals, and list them apart from the game's
    #[default]
    Apart,
    /// Rank them with the game's
    Merge,
    /// Leave them out
    Omit,
}

impl Filter {
    pub(crate) fn with_hints(&self, hints: Hints) -> Self {
        Self { hints, ..self.clone() }
    }

    pub(crate) fn for_pair(self) -> Self {
        Self { is_for_pair: true, ..self }
    }

    /// The flags that leave blocks out, in one order, or `None` if there are none.
    pub(crate) fn flags(&self) -> Option<String> {
        let lists = [
            ("--thread", &self.threads),
            ("--tag", &self.tags),
            ("--module", &self.modules),
            ("--not-thread", &self.not_threads),
            ("--not-tag", &self.not_tags),
            ("--not-module", &self.not_modules),
        ];
        let mut pairs = Vec::new();
        for (flag, names) in lists {
            let names = std::collections::BTreeSet::from_iter(names);
            pairs.extend(names.into_iter().map(|name| [flag, name.as_str()]));
        }
        pairs.extend(self.omits_system_libraries().then_some(["--system-libraries", "omit"]));
        (!pairs.is_empty()).then(|| command_line(pairs.into_iter().flatten()))
    }

    fn omits_system_libraries(&self) -> bool {
        self.system_libraries == SystemLibraries::Omit
    }

    /// The owners that it went by, or else those that `learn` finds with its hints.
    pub(crate) fn owners(
        &self,
        unfiltered: Option<Unfiltered>,
        learn: impl FnOnce(&Hints) -> Result<Owners, Error>,
    ) -> Result<Owners, Error> {
        let mut owners = unfiltered.map_or_else(|| learn(&self.hints), |it| Ok(it.owners))?;
        // Whoever asks for a module wants its sites ranked, whatever it is.
        if self.system_libraries == SystemLibraries::Merge
            || !self.modules.is_empty()
            || self.hints.is_direct
        {
            owners.merge_system_libraries();
        }
        Ok(owners)
    }
}

/// Tells the reader of a result which blocks it covers.
pub(crate) fn describe(flags: &str) -> String {
    format!("Filtered by {flags}: every figure is as if the trace had no other blocks.")
}
