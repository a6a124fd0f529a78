//! Names the code that an allocation belongs to: the innermost frame of its stack that is no wrapper.

mod engine;
mod language;
mod source;
mod survey;
mod system;
#[cfg(test)]
mod tests;
mod tree;

use std::cmp::Reverse;

use language::{CodeOrigin, names_growth};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use source::{Element, Language, file_name};
pub(crate) use survey::StackSurvey;
pub(crate) use tree::Line;
use tree::{CallTree, StackFrame};
use unheap_replay::StoredTrace;
use unheap_trace::{Name, SiteId, Symbols, Trace};

use crate::shared::error::Error;
use crate::shared::function_name::bare_name;
use crate::shared::result::{Location, Wrapper};
use crate::shared::walk::walk;

// What the user knows about wrappers: functions, modules, or a module and an offset, which may end in `*`.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Hints {
    /// Look through this function or module, as in my_alloc or 'Memory::*'; give it once for each
    #[arg(long = "wrapper", value_name = "NAME")]
    pub wrappers: Vec<String>,
    /// Do not look through this one
    #[arg(long = "not-wrapper", value_name = "NAME")]
    pub not_wrappers: Vec<String>,
    /// Whether sites are heaptrack's: the direct callers of `malloc` and `new`.
    #[arg(skip)]
    pub is_direct: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) line: Line,
    module: Option<Name>,
    /// Numbers the whole call stack.
    pub(crate) stack: usize,
    /// Numbers the way from the line to the allocator, which tells apart the containers on one line.
    pub(crate) container: u32,
    /// Numbers the innermost wrapper on that way whose name says that it grows a buffer.
    pub(crate) grower: Option<u32>,
}

impl Owner {
    /// Whether both came through one function that grows buffers, from wherever it was called.
    pub(crate) fn shares_a_grower_with(self, other: Self) -> bool {
        self.grower.is_some() && self.grower == other.grower
    }
}

struct StackCount {
    stack: usize,
    count: u64,
}

#[derive(Clone, Copy)]
struct OwningFrame {
    index: usize,
    origin: CodeOrigin,
}

/// Knows the owner of every stack in one trace.
pub(crate) struct Owners {
    symbols: Symbols,
    tree: CallTree,
    /// The engine's own, by function.
    wrappers: FxHashSet<Line>,
    /// By frame: the frame that owns the stack that ends there.
    owning: Vec<Option<OwningFrame>>,
    /// For each stack that allocates, and has an owner.
    by_stack: FxHashMap<usize, Owner>,
    /// The busiest first.
    allocations: Vec<StackCount>,
    /// For each owner, the stack that allocates most.
    busiest: FxHashMap<Line, usize>,
    /// The drivers and system libraries, unless they are to be ranked as the game's code is.
    set_apart: FxHashSet<Name>,
    is_direct: bool,
}

/// One frame of a call stack.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The same for the frames of all stacks that are alike from here outwards.
    pub(crate) site: SiteId,
    pub(crate) line: Line,
}

impl Owners {
    pub(crate) fn of_stored(stored: &StoredTrace) -> Result<Self, unheap_replay::Error> {
        Ok(Self::learn(stored.open()?, &Hints::default())?)
    }

    pub(crate) fn learn(mut trace: Trace, hints: &Hints) -> Result<Self, unheap_trace::Error> {
        let mut survey = StackSurvey::default();
        walk(&mut trace, |event, _, symbols| survey.add(event, symbols))?;
        Ok(Self::of(survey, trace.symbols().clone(), hints))
    }

    pub(crate) fn of(mut survey: StackSurvey, symbols: Symbols, hints: &Hints) -> Self {
        let [mut wrappers, not_wrappers] = [&hints.wrappers, &hints.not_wrappers]
            .map(|patterns| functions_named(patterns, &survey.tree, &symbols));
        for frame in
            survey.tree.frames.iter_mut().filter(|it| not_wrappers.contains(&it.line.function()))
        {
            frame.origin = CodeOrigin::Program;
        }
        wrappers.retain(|function| !not_wrappers.contains(function));
        match hints.is_direct {
            true => survey.tree.trust_all_but_new(&symbols),
            false => engine::find(&survey, &symbols, &mut wrappers, &not_wrappers),
        }
        let counts =
            survey.requests().map(|(stack, it)| StackCount { stack, count: it.sizes.count });
        let mut allocations = Vec::from_iter(counts);
        allocations.sort_by_key(|it| (Reverse(it.count), it.stack));
        let (owning, by_stack, busiest) = Default::default();
        let set_apart = system::libraries(&symbols);
        let mut owners = Self {
            symbols,
            tree: survey.tree,
            wrappers,
            owning,
            by_stack,
            allocations,
            busiest,
            set_apart,
            is_direct: hints.is_direct,
        };
        owners.look_through(&[]);
        owners
    }

    /// Takes more functions for wrappers, and finds each stack's owner anew.
    pub(crate) fn look_through(&mut self, names: &[String]) {
        self.wrappers.extend(functions_named(names, &self.tree, &self.symbols));
        self.owning = self.find_owning_frames();
        self.busiest.clear();
        let (mut ways, mut growers) = (FxHashMap::default(), FxHashMap::default());
        for &StackCount { stack, .. } in &self.allocations {
            let Some(&StackFrame { line, site, .. }) = self.owning_frame(stack) else { continue };
            let module = self.symbols.site(site).module;
            let way: Vec<_> = self.wrapping(stack).map(|frame| frame.line.function()).collect();
            let grower = self.wrapping(stack).find_map(|frame| {
                let next = growers.len() as u32;
                let grows = || names_growth(&label(frame.site, &self.symbols)).then_some(next);
                *growers.entry(frame.line.function()).or_insert_with(grows)
            });
            let next = ways.len() as u32;
            let container = *ways.entry(way).or_insert(next);
            self.by_stack.insert(stack, Owner { line, module, stack, container, grower });
            self.busiest.entry(line).or_insert(stack);
        }
    }

    /// Sets apart only what another build does not have as a part of the game, so that a library
    /// that has moved still has the same sites in both.
    pub(crate) fn agree_on_system_libraries(&mut self, other: &Self) {
        let modules = other.symbols.sites().iter().filter_map(|site| site.module);
        let own = FxHashSet::from_iter(modules.filter(|module| !other.set_apart.contains(module)));
        let names =
            FxHashSet::from_iter(own.into_iter().map(|it| file_name(other.symbols.text(it))));
        self.set_apart.retain(|&module| !names.contains(file_name(self.symbols.text(module))));
    }

    /// Takes drivers and system libraries for a part of the game.
    pub(crate) fn merge_system_libraries(&mut self) {
        self.set_apart.clear();
    }

    /// Refuses a hint that names nothing.
    pub(crate) fn check_hints(&self, hints: &Hints) -> Result<(), Error> {
        let is_unknown = |name: &&String| {
            functions_named(std::slice::from_ref(name), &self.tree, &self.symbols).is_empty()
        };
        let Some(name) = hints.wrappers.iter().chain(&hints.not_wrappers).find(is_unknown) else {
            return Ok(());
        };
        Err(Error::unsuitable(
            name,
            "no call stack has it; give a function or a module as the sites show it",
        ))
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    pub(crate) fn owner(&self, innermost: SiteId) -> Option<Owner> {
        self.by_stack.get(&self.tree.find(innermost)?).copied()
    }

    /// The function that owns a stack, by a name that it has in every run.
    pub(crate) fn name(&self, innermost: SiteId) -> Option<String> {
        Some(lasting_label(self.owning_frame(self.tree.find(innermost)?)?.site, &self.symbols))
    }

    /// The same for any frame.
    pub(crate) fn lasting_name(&self, frame: SiteId) -> String {
        lasting_label(frame, &self.symbols)
    }

    /// The module of the code that owns a stack.
    pub(crate) fn module(&self, innermost: SiteId) -> Option<Name> {
        self.owner(innermost)?.module
    }

    /// The same, if that is a driver or a system library.
    pub(crate) fn library_set_apart(&self, innermost: SiteId) -> Option<Name> {
        self.module(innermost).filter(|module| self.set_apart.contains(module))
    }

    /// A whole stack, from its innermost frame.
    pub(crate) fn calls(&self, innermost: SiteId) -> impl Iterator<Item = Call> {
        self.tree.find(innermost).into_iter().flat_map(|stack| self.tree.stack(stack)).map(Call::of)
    }

    /// The same from its owner.
    pub(crate) fn calls_from_owner(&self, innermost: SiteId) -> impl Iterator<Item = Call> {
        let owner = self.owner(innermost).map(|owner| owner.line);
        self.calls(innermost).skip_while(move |call| Some(call.line) != owner)
    }

    /// The owner, and those of its callers that are as fit to own the stack.
    pub(crate) fn owner_and_callers(&self, innermost: SiteId) -> impl Iterator<Item = Call> {
        self.tree.find(innermost).into_iter().flat_map(|stack| self.candidates(stack)).map(Call::of)
    }

    /// Whether a pattern, as in [`Hints`], names the function that owns a stack.
    pub(crate) fn is_named(&self, innermost: SiteId, pattern: &str) -> bool {
        let owner = self.tree.find(innermost).and_then(|stack| self.owning_frame(stack));
        owner.is_some_and(|frame| matches(pattern, frame.site, &self.symbols))
    }

    pub(crate) fn location(&self, owner: Line) -> Location {
        self.owning_frame(self.busiest[&owner])
            .map(|frame| self.locate(frame.site))
            .unwrap_or_default()
    }

    pub(crate) fn busiest_stack(&self, owner: Line) -> usize {
        self.busiest[&owner]
    }

    /// The language of the code that owns a stack: by its own frame, or else by those that it calls,
    /// or else by its callers.
    pub(crate) fn language(&self, stack: usize) -> Option<Language> {
        let called = self.wrapping(stack);
        let mut frames =
            self.owning_frame(stack).into_iter().chain(called).chain(self.candidates(stack));
        // The C library, and most allocators, are in C whatever calls them.
        frames.find_map(|frame| {
            let language = Language::of(self.symbols.site(frame.site), &self.symbols);
            language.filter(|&it| it != Language::C || self.origin(frame) == CodeOrigin::Program)
        })
    }

    /// What a line's blocks hold, if all of them are the buffers of vectors of one known type.
    pub(crate) fn element(&self, line: Line) -> Option<Element> {
        let of_stack = |owner: &Owner| {
            let mut functions = self.wrapping(owner.stack).map(|it| label(it.site, &self.symbols));
            // An outer frame may be of a vector of vectors.
            Element::of_vector(&functions.find(|function| Element::is_of_vector(function))?)
        };
        let mut elements = self.by_stack.values().filter(|it| it.line == line).map(of_stack);
        let first = elements.next()??;
        elements.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    /// The frames beyond a stack's owner that are as fit to own it.
    pub(crate) fn callers_of(&self, stack: usize) -> impl Iterator<Item = Line> {
        self.candidates(stack).skip(1).map(|frame| frame.line)
    }

    /// The same frames, by name.
    pub(crate) fn caller_locations(&self, stack: usize) -> impl Iterator<Item = Location> {
        self.candidates(stack).skip(1).map(|frame| self.locate(frame.site))
    }

    /// The engine's wrappers that were looked through, the busiest first.
    pub(crate) fn wrappers(&self) -> Vec<Wrapper> {
        let mut sums = FxHashMap::<Line, Wrapper>::default();
        for &StackCount { stack, count } in &self.allocations {
            let mut seen = FxHashSet::default();
            for frame in self.wrapping(stack).filter(|frame| frame.origin == CodeOrigin::Program) {
                let new = || Wrapper { function: self.locate(frame.site).function, allocations: 0 };
                let is_first = seen.insert(frame.line.function());
                sums.entry(frame.line.function()).or_insert_with(new).allocations +=
                    if is_first { count } else { 0 };
            }
        }
        let mut wrappers: Vec<_> = sums.into_values().collect();
        wrappers.sort_by(|a, b| (b.allocations, &a.function).cmp(&(a.allocations, &b.function)));
        wrappers
    }

    /// An engine's wrapper counts as a library.
    fn origin(&self, frame: &StackFrame) -> CodeOrigin {
        let is_wrapper = self.wrappers.contains(&frame.line.function());
        if is_wrapper { frame.origin.min(CodeOrigin::Library) } else { frame.origin }
    }

    /// A stack belongs to its innermost frame of the game's own, or else to that of the author that
    /// is nearest to the game, but never to an allocator's.
    fn find_owning_frames(&self) -> Vec<Option<OwningFrame>> {
        let mut owning = Vec::<Option<OwningFrame>>::with_capacity(self.tree.frames.len());
        for (index, frame) in self.tree.frames.iter().enumerate() {
            let (outer, origin) = (frame.caller.and_then(|it| owning[it]), self.origin(frame));
            let is_fit = origin >= outer.map_or(CodeOrigin::StandardLibrary, |outer| outer.origin);
            owning.push(if is_fit { Some(OwningFrame { index, origin }) } else { outer });
        }
        owning
    }

    /// A stack's owner, and the frames beyond it that are as fit to own it.
    fn candidates(&self, stack: usize) -> impl Iterator<Item = &StackFrame> {
        let beyond = |inner: &OwningFrame| {
            let outer = self.owning[self.tree.frames[inner.index].caller?];
            outer.filter(|outer| outer.origin == inner.origin)
        };
        std::iter::successors(self.owning[stack], beyond).map(|it| &self.tree.frames[it.index])
    }

    fn owning_frame(&self, stack: usize) -> Option<&StackFrame> {
        Some(&self.tree.frames[self.owning[stack]?.index])
    }

    /// The frames within a stack's owner.
    fn wrapping(&self, stack: usize) -> impl Iterator<Item = &StackFrame> {
        let owner = self.owning_frame(stack).map(|frame| frame.line);
        self.tree.stack(stack).take_while(move |frame| Some(frame.line) != owner)
    }

    pub(crate) fn locate(&self, id: SiteId) -> Location {
        let site = self.symbols.site(id);
        let text = |name| self.symbols.text(name).to_owned();
        Location {
            function: if self.is_direct { self.lasting_name(id) } else { label(id, &self.symbols) },
            file: site.file.map(text),
            line: (site.line != 0).then_some(site.line.into()),
            module: site.module.map(text),
            offset: (site.offset != 0 && site.bare_address().is_none()).then_some(site.offset),
        }
    }
}

impl Call {
    fn of(&StackFrame { site, line, .. }: &StackFrame) -> Self {
        Self { site, line }
    }
}

/// A function's name, or else an offset into a module's file.
fn lasting_label(site: SiteId, symbols: &Symbols) -> String {
    let label = symbols.label(site);
    if symbols.site(site).function.is_some() { label } else { file_name(&label).to_owned() }
}

/// The same, with an address that holds only for this run, if nothing else tells the frame apart.
fn label(id: SiteId, symbols: &Symbols) -> String {
    let (site, label) = (symbols.site(id), lasting_label(id, symbols));
    let address = site.bare_address().filter(|_| site.function.is_none());
    address.map(|address| format!("{address:#x} in {label}")).unwrap_or(label)
}

fn functions_named(patterns: &[String], tree: &CallTree, symbols: &Symbols) -> FxHashSet<Line> {
    if patterns.is_empty() {
        return FxHashSet::default();
    }
    let is_named = |frame: &&StackFrame| patterns.iter().any(|it| matches(it, frame.site, symbols));
    let mut seen = FxHashSet::default();
    let frames = tree.frames.iter().filter(|frame| seen.insert(frame.line));
    frames.filter(is_named).map(|frame| frame.line.function()).collect()
}

fn matches(pattern: &str, site: SiteId, symbols: &Symbols) -> bool {
    let label = label(site, symbols);
    let module = symbols.site(site).module.map_or("", |module| symbols.text(module));
    let bare = bare_name(&label);
    let names = [&label, &bare, bare.rsplit("::").next().unwrap_or(""), file_name(module)];
    match pattern.strip_suffix('*') {
        Some(start) => names.iter().any(|name| name.starts_with(start)),
        None => !pattern.is_empty() && names.contains(&pattern),
    }
}
