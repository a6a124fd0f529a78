//! Finds an engine's own wrappers: the functions whose callers choose the size and keep the block.

use std::cmp::{Reverse};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Symbols};

use super::tree::{Frame, Line};
use super::language::{Author, bare_name};
use super::survey::{Sizes, Survey};

/// How many wrappers may hide behind one another, each with no callers of its own to show it.
const LONGEST_CHAIN: usize = 3;
const MOST_ROUNDS: usize = 8;
/// So many callers with sizes of their own leave no doubt.
const CONVINCING: usize = 3;

/// The blocks that come straight out of a function, or out of a chain of them.
struct Flow {
    by_caller: FxHashMap<Line, Sizes>,
    /// By the innermost function's own line.
    by_line: FxHashMap<Line, Sizes>,
    /// Those lines of which some block outlived the outermost function.
    returning: FxHashSet<Line>,
    /// Whether all came from an allocator, and none from a container.
    is_direct: bool,
    name: String,
}

/// Adds to `wrappers` until no more are found, but never one of `barred`.
pub(super) fn find(
    survey: &Survey,
    symbols: &Symbols,
    wrappers: &mut FxHashSet<Line>,
    barred: &FxHashSet<Line>,
) {
    let mut stems = FxHashSet::default();
    for _ in 0..MOST_ROUNDS {
        let flows = flows(survey, symbols, wrappers);
        let total = |chain: &[Line]| flows[chain].by_line.values().map(|it| it.count).sum::<u64>();
        let passes = |chain: &Vec<Line>, flow: &Flow| match chain.len() {
            1 => flow.is_of_a_wrapper() || flow.has_a_wrappers_name(&stems),
            _ => flow.is_of_a_chain() && 2 * total(chain) > total(&chain[..1]),
        };
        let found: Vec<_> = (flows.iter())
            .filter(|(chain, flow)| passes(chain, flow) && !barred.contains(&chain[0]))
            .collect();
        if found.is_empty() {
            return;
        }
        for (chain, flow) in found {
            wrappers.extend(chain.iter().take_while(|function| !barred.contains(function)));
            stems.extend(flow.stem().map(str::to_owned));
        }
    }
}

/// Chains of functions start with the innermost that is no known wrapper.
fn flows(
    Survey { tree, requests, .. }: &Survey,
    symbols: &Symbols,
    wrappers: &FxHashSet<Line>,
) -> FxHashMap<Vec<Line>, Flow> {
    let is_open = |frame: &&Frame| {
        frame.author == Author::Program && !wrappers.contains(&frame.line.function())
    };
    let mut flows = FxHashMap::<_, Flow>::default();
    for (&stack, requests) in requests {
        let open: Vec<_> = tree.stack(stack).filter(is_open).take(LONGEST_CHAIN + 1).collect();
        let mut inner = tree.stack(stack).take_while(|frame| !is_open(frame));
        let is_direct = inner.all(|frame| !frame.author.is_library());
        for length in 1..open.len() {
            let chain = open[..length].iter().map(|frame| frame.line.function()).collect();
            let flow = flows.entry(chain).or_insert_with(|| Flow::new(open[0], symbols));
            flow.by_caller.entry(open[length].line).or_insert(Sizes::NONE).absorb(requests.sizes);
            flow.by_line.entry(open[0].line).or_insert(Sizes::NONE).absorb(requests.sizes);
            flow.returning.extend(requests.outlive(open[length - 1]).then_some(open[0].line));
            flow.is_direct &= is_direct;
        }
    }
    flows
}

impl Flow {
    fn new(innermost: &Frame, symbols: &Symbols) -> Self {
        let function = symbols.site(innermost.site).function;
        let name = function.map_or(String::new(), |name| bare_name(symbols.text(name)));
        let (by_caller, by_line, returning) = Default::default();
        Self { by_caller, by_line, returning, is_direct: true, name: name.to_lowercase() }
    }

    /// Whether a caller keeps a block whose size it may have chosen.
    fn is_returned(&self) -> bool {
        self.returning.iter().any(|line| !self.by_line[line].is_one())
    }

    /// A few callers whose sizes all differ, the busiest first.
    fn witnesses(&self) -> Vec<Sizes> {
        // A function that picks one of its own constants takes no size.
        if self.by_line.values().all(Sizes::is_one) {
            return Vec::new();
        }
        let mut callers: Vec<_> = self.by_caller.values().copied().collect();
        callers.sort_by_key(|sizes| Reverse(sizes.count));
        let mut witnesses = Vec::<Sizes>::new();
        for sizes in callers {
            if witnesses.len() < 2 * CONVINCING && witnesses.iter().all(|it| it.differ_from(&sizes))
            {
                witnesses.push(sizes);
            }
        }
        witnesses
    }

    fn is_of_a_wrapper(&self) -> bool {
        let witnesses = self.witnesses();
        match witnesses.len() {
            ..2 => false,
            _ if self.is_direct && self.name.contains("alloc") => true,
            2..CONVINCING => {
                // A rare caller is told apart if each passes a constant of its own.
                let are_constants = witnesses[0].are_many() && witnesses.iter().all(Sizes::is_one);
                let is_seen = witnesses[1].are_many() || are_constants && witnesses[1].count > 1;
                self.is_returned() && self.is_direct && is_seen
            }
            _ => self.is_returned(),
        }
    }

    /// Far from the allocator, only callers that each pass a `sizeof` tell of a wrapper.
    fn is_of_a_chain(&self) -> bool {
        let witnesses = self.witnesses();
        let constants = witnesses.iter().filter(|sizes| sizes.is_one()).count();
        self.is_returned() && self.is_direct && witnesses.len() >= CONVINCING && constants >= 2
    }

    /// As of `xrealloc`, or of `engine_realloc` once `engine_malloc` is known. Either may well have
    /// one caller.
    fn has_a_wrappers_name(&self, stems: &FxHashSet<String>) -> bool {
        let is_terse = |stem: &str| stem.rsplit(':').next().is_none_or(|last| last.len() <= 3);
        let is_known = self.stem().is_some_and(|stem| is_terse(stem) || stems.contains(stem));
        // As is `Particle::alloc`.
        let is_constructor = self.stem() == self.name.strip_suffix("alloc")
            && self.by_line.values().all(Sizes::is_one);
        self.is_direct && is_known && !is_constructor
    }

    fn stem(&self) -> Option<&str> {
        let endings = ["malloc", "calloc", "realloc", "strdup", "alloc"];
        endings.iter().find_map(|ending| self.name.strip_suffix(ending))
    }
}
