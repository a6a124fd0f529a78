//! Finds an engine's own wrappers: the functions whose callers choose the size and keep the block.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::Symbols;

use super::language::CodeOrigin;
use super::survey::{Sizes, StackSurvey};
use super::tree::{Line, StackFrame};
use crate::shared::function_name::bare_name;

/// How many wrappers may hide behind one another, each with no callers of its own to show it.
const LONGEST_CHAIN: usize = 3;
const MOST_ROUNDS: usize = 8;
/// So many callers with sizes of their own leave no doubt.
const CONVINCING: usize = 3;

/// The blocks that come straight out of a function, or out of a chain of them.
struct WrapperCandidate {
    by_caller: FxHashMap<Line, Sizes>,
    /// By the innermost function's own line.
    by_line: FxHashMap<Line, Sizes>,
    /// Those lines of which some block outlived the outermost function.
    returning: FxHashSet<Line>,
    /// Whether all came from an allocator, and none from a container.
    is_direct: bool,
    name: String,
}

/// Adds to `wrappers` until no more are found, but never one of `not_wrappers`.
pub(super) fn find(
    survey: &StackSurvey,
    symbols: &Symbols,
    wrappers: &mut FxHashSet<Line>,
    not_wrappers: &FxHashSet<Line>,
) {
    let mut stems = FxHashSet::default();
    for _ in 0..MOST_ROUNDS {
        let candidates = candidates(survey, symbols, wrappers);
        let total =
            |chain: &[Line]| candidates[chain].by_line.values().map(|it| it.count).sum::<u64>();
        let passes = |chain: &Vec<Line>, candidate: &WrapperCandidate| match chain.len() {
            1 => candidate.is_of_a_wrapper() || candidate.has_a_wrappers_name(&stems),
            _ => candidate.is_of_a_chain() && 2 * total(chain) > total(&chain[..1]),
        };
        let found = Vec::from_iter(candidates.iter().filter(|(chain, candidate)| {
            passes(chain, candidate) && !not_wrappers.contains(&chain[0])
        }));
        if found.is_empty() {
            return;
        }
        for (chain, candidate) in found {
            wrappers.extend(chain.iter().take_while(|function| !not_wrappers.contains(function)));
            stems.extend(candidate.stem().map(str::to_owned));
        }
    }
}

/// All that a stack shows of wrappers. Most stacks are alike in this, and differ further out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StackEnd {
    /// The innermost frames of the program that are no known wrappers.
    open: [Option<OpenFrame>; LONGEST_CHAIN + 1],
    /// Whether no container lies between those and the allocator.
    is_direct: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OpenFrame {
    line: Line,
    /// Whether some block was alive after it had returned.
    is_outlived: bool,
}

/// Chains of functions start with the innermost that is no known wrapper.
fn candidates(
    survey: &StackSurvey,
    symbols: &Symbols,
    wrappers: &FxHashSet<Line>,
) -> FxHashMap<Vec<Line>, WrapperCandidate> {
    let mut ends = FxHashMap::<StackEnd, (Sizes, &StackFrame)>::default();
    for (stack, requests) in survey.requests() {
        let (mut end, mut innermost, mut found) =
            (StackEnd { open: [None; _], is_direct: true }, None, 0);
        for frame in survey.tree.stack(stack) {
            if frame.origin != CodeOrigin::Program || wrappers.contains(&frame.line.function()) {
                end.is_direct &= found > 0 || !frame.origin.is_library();
                continue;
            }
            innermost.get_or_insert(frame);
            end.open[found] =
                Some(OpenFrame { line: frame.line, is_outlived: requests.outlive(frame) });
            found += 1;
            if found == end.open.len() {
                break;
            }
        }
        let Some(frame) = innermost else { continue };
        ends.entry(end).or_insert((Sizes::NONE, frame)).0.absorb(requests.sizes);
    }
    let mut candidates = FxHashMap::<_, WrapperCandidate>::default();
    for (end, (sizes, innermost)) in ends {
        let open = Vec::from_iter(end.open.into_iter().flatten());
        for length in 1..open.len() {
            let chain = open[..length].iter().map(|frame| frame.line.function()).collect();
            let candidate = candidates
                .entry(chain)
                .or_insert_with(|| WrapperCandidate::new(innermost, symbols));
            candidate.by_caller.entry(open[length].line).or_insert(Sizes::NONE).absorb(sizes);
            candidate.by_line.entry(open[0].line).or_insert(Sizes::NONE).absorb(sizes);
            candidate.returning.extend(open[length - 1].is_outlived.then_some(open[0].line));
            candidate.is_direct &= end.is_direct;
        }
    }
    candidates
}

impl WrapperCandidate {
    fn new(innermost: &StackFrame, symbols: &Symbols) -> Self {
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
    fn distinct_callers(&self) -> Vec<Sizes> {
        // A function that picks one of its own constants takes no size.
        if self.by_line.values().all(Sizes::is_one) {
            return Vec::new();
        }
        let mut callers: Vec<_> = self.by_caller.values().copied().collect();
        callers.sort_by_key(|sizes| Reverse(sizes.count));
        let mut distinct = Vec::<Sizes>::new();
        for sizes in callers {
            if distinct.len() < 2 * CONVINCING && distinct.iter().all(|it| it.differ_from(&sizes)) {
                distinct.push(sizes);
            }
        }
        distinct
    }

    fn is_of_a_wrapper(&self) -> bool {
        let distinct = self.distinct_callers();
        match distinct.len() {
            ..2 => false,
            _ if self.is_direct && self.name.contains("alloc") => true,
            2..CONVINCING => {
                // A rare caller is told apart if each passes a constant of its own.
                let are_constants = distinct[0].are_many() && distinct.iter().all(Sizes::is_one);
                let is_seen = distinct[1].are_many() || are_constants && distinct[1].count > 1;
                self.is_returned() && self.is_direct && is_seen
            }
            _ => self.is_returned(),
        }
    }

    /// Far from the allocator, only callers that each pass a `sizeof` tell of a wrapper.
    fn is_of_a_chain(&self) -> bool {
        let distinct = self.distinct_callers();
        let constants = distinct.iter().filter(|sizes| sizes.is_one()).count();
        self.is_returned() && self.is_direct && distinct.len() >= CONVINCING && constants >= 2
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
