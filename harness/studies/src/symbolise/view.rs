//! What became of each module.

use unheap_report::units::counted;
use unheap_report::{Document, Table};

use super::result::{Module, Outcome, Symbolised};
use crate::shared::report::Report;
use crate::shared::sites::file_name;

impl Report for Symbolised {
    fn kind(&self) -> &'static str {
        "symbolise"
    }

    fn has_findings(&self) -> bool {
        self.modules.iter().any(|module| module.outcome == Outcome::WrongBuild)
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("Symbols for {}", self.trace));
        let named = self.modules.iter().filter(|it| it.outcome == Outcome::Named).count() as u64;
        let saved =
            format!("Saved {}, with new names for {}.", self.output, counted(named, "module"));
        document.list(
            "Verdict",
            [saved].into_iter().chain(self.modules.iter().filter_map(Module::refusal)).collect(),
        );
        let mut table = Table::new(&["module", "names"], 2);
        for Module { module, outcome, file, .. } in &self.modules {
            let words = match outcome {
                Outcome::Named => &format!("from {}", file.as_deref().unwrap_or_default()),
                Outcome::WrongBuild => "none: the file is of another build",
                Outcome::NoBuildId => "none: it has no build id",
                Outcome::SeveralBuilds => "none: several builds of it were loaded",
                Outcome::NotFound => "none: no file is of its build",
                Outcome::HadLines => "it had them already",
            };
            table.row([file_name(module), words]);
        }
        document.section("Modules", "", table);
        document
    }
}

impl Module {
    /// Why a file with the module's name was not used, if there is one.
    pub(super) fn refusal(&self) -> Option<String> {
        let (file, module) = (self.file.as_ref()?, file_name(&self.module));
        let reason = match self.outcome {
            Outcome::WrongBuild => format!(
                "its build id is {}, and the recorded {module} had {}; give the symbols of that build",
                self.file_build_id.as_deref().unwrap_or("missing"),
                self.build_ids.join(", "),
            ),
            Outcome::NoBuildId => format!(
                "the trace has no build id for {module} to check it by; link with -Wl,--build-id, and \
                 use `unheap record --stacks`"
            ),
            Outcome::SeveralBuilds => {
                format!(
                    "several builds of {module} were loaded in turn; record with its symbols in place"
                )
            }
            Outcome::Named | Outcome::NotFound | Outcome::HadLines => return None,
        };
        Some(format!("{file} is refused: {reason}."))
    }
}
