//! What are the names in a stripped build's call stacks?

mod options;
mod result;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use options::Options;
use result::{Module, Outcome, Symbolised};
use unheap_recorder::{DebugFile, add_names};
use unheap_replay::StoredTrace;
use unheap_trace::{Block, Name, SiteId, Symbols, ThreadId};

use crate::shared::command::{Command, Host, Study};
use crate::shared::progress::open;
use crate::shared::report::Format;
use crate::shared::rewrite::{Rewrite, rewrite};

inventory::submit!(Command::of::<Options>());

/// The site that takes each old one's place.
struct NewSites(Vec<SiteId>);

impl Rewrite for NewSites {
    const KEEPS_ALL_BLOCKS: bool = true;

    fn block(&mut self, mut block: Block, _: ThreadId) -> Option<Block> {
        block.site = block.site.map(|old| self.0[old.index()]);
        Some(block)
    }
}

impl Study for Options {
    type Result = Symbolised;

    const FORMATS: &[Format] = &[Format::Json];

    fn inputs(&self) -> Vec<String> {
        let symbols = self.symbols.iter().map(|path| path.display().to_string());
        symbols.chain([self.trace.clone()]).collect()
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Symbolised> {
        let (name, progress) = (&self.trace, &host.progress());
        host.check_trace_output(&self.output)?;
        let mut files = Vec::new();
        for folder in &self.symbols {
            let found = DebugFile::all_in(folder);
            files.extend(found.with_context(|| format!("{}: cannot be read", folder.display()))?);
        }
        let mut trace = open(name, progress)?;
        let stored = StoredTrace::new(&mut trace)?;
        let mut symbols = trace.symbols().clone();
        let (mut modules, mut matches) = (Vec::new(), Vec::new());
        for (module, has_lines) in modules_of(&symbols) {
            let (described, file) = find_file(module, has_lines, &symbols, &files);
            modules.push(described);
            matches.extend(file.map(|file| (module, file)));
        }
        ensure!(
            !modules.is_empty(),
            "{name}: it has no call stacks with modules; use `unheap record --stacks`"
        );
        if matches.is_empty() {
            let refusals = Vec::from_iter(modules.iter().filter_map(Module::refusal));
            ensure!(refusals.is_empty(), "{}", refusals.join(" "));
            bail!(
                "{name}: --symbols has {} with symbols, and none adds names to a module of the trace; \
                 give the debug files of the recorded build",
                unheap_report::units::counted(files.len() as u64, "file"),
            );
        }
        let mut new_sites = NewSites(add_names(&mut symbols, &matches)?);
        host.save_trace(&self.output, &mut rewrite(&stored, symbols, &mut new_sites)?.open()?);
        modules.sort_by_key(|module| module.outcome);
        Ok(Symbolised { trace: name.clone(), output: self.output.display().to_string(), modules })
    }
}

/// By name, each with whether any of its sites has a line.
fn modules_of(symbols: &Symbols) -> Vec<(Name, bool)> {
    let mut modules = BTreeMap::new();
    for site in symbols.sites() {
        let Some(module) = site.module else { continue };
        modules.entry(symbols.text(module)).or_insert((module, false)).1 |= site.file.is_some();
    }
    modules.into_values().collect()
}

/// Also returns the file to use, if there is one.
fn find_file<'a>(
    name: Name,
    has_lines: bool,
    symbols: &Symbols,
    files: &'a [DebugFile],
) -> (Module, Option<&'a DebugFile>) {
    let module = symbols.text(name).to_owned();
    let builds = symbols.build_ids().iter().filter(|build| build.module == name);
    let build_ids =
        Vec::from_iter(BTreeSet::from_iter(builds.map(|it| symbols.text(it.id).to_owned())));
    let of_build =
        files.iter().filter(|it| it.build_id.as_ref().is_some_and(|id| build_ids.contains(id)));
    let namesake = files.iter().find(|file| file.is_named_for(&module));
    let (outcome, file) = match (build_ids.len(), of_build.min_by_key(|file| !file.has_lines)) {
        _ if has_lines => (Outcome::HadLines, None),
        (0, _) => (Outcome::NoBuildId, namesake),
        (2.., file) => (Outcome::SeveralBuilds, file),
        (_, Some(file)) => (Outcome::Named, Some(file)),
        (_, None) if namesake.is_some() => (Outcome::WrongBuild, namesake),
        (_, None) => (Outcome::NotFound, None),
    };
    let path = file.map(|file| file.path.display().to_string());
    let file_build_id = file.and_then(|file| file.build_id.clone());
    let described = Module { module, build_ids, outcome, file: path, file_build_id };
    (described, file.filter(|_| outcome == Outcome::Named))
}
