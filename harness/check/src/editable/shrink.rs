//! Makes a failing trace short and plain, by trying smaller ones.

use std::collections::BTreeSet;
use std::ops::Range;

use unheap_trace::Lifetime;

use super::{EditableTrace, Step, StepAction};

/// Beyond this length, steps are changed only all together.
const SHORT: usize = 48;

/// What became of a smaller trace.
#[derive(Clone, Copy, Debug)]
pub enum Retest {
    /// It no longer fails in the same way.
    Passed,
    /// It fails, and needs no event after this one, if that is known.
    Failed(Option<u64>),
    /// There is no time for more.
    Enough,
}

/// The stretches of a trace to try without: its halves, then its quarters, down to single steps.
/// Each round goes from the end, where a removal leaves the rest to happen as it did.
#[derive(Debug)]
pub struct Halving {
    length: usize,
    end: usize,
}

impl Halving {
    /// For a trace of this many steps.
    pub fn new(steps: usize) -> Self {
        Self { length: steps.next_power_of_two() / 2, end: steps }
    }

    /// The length of this round's stretches, of which the last may be shorter.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The next stretch of a trace that now has this many steps.
    pub fn next(&mut self, steps: usize) -> Option<Range<usize>> {
        if self.end == 0 {
            (self.length, self.end) = (self.length / 2, steps);
        }
        let end = self.end.min(steps);
        self.end = end.saturating_sub(self.length);
        Some(self.end..end).filter(|stretch| !stretch.is_empty())
    }
}

/// Offers `retry` ever smaller traces, until none fails. The last that failed is the smallest. With
/// `keep_sizes` blocks stay as large as they are, for a fault that smaller ones would be slow to show.
pub fn shrink(
    trace: &EditableTrace,
    keep_sizes: bool,
    retry: &mut dyn FnMut(&EditableTrace) -> Retest,
) {
    let mut shrinker = Shrinker { steps: trace.body().to_vec(), retry, is_over: false };
    loop {
        let before = shrinker.steps.clone();
        // With one thread every later trial is quicker, and repeats exactly.
        shrinker.simplify_together();
        shrinker.remove();
        shrinker.simplify_together();
        if shrinker.steps.len() <= 4 * SHORT {
            shrinker.merge_pairs();
        }
        if shrinker.steps.len() <= SHORT {
            shrinker.simplify_each();
            shrinker.lower(Step::align_mut, 8);
            if !keep_sizes {
                shrinker.lower(Step::size_mut, 4);
            }
        }
        if shrinker.is_over || shrinker.steps == before {
            return;
        }
    }
}

struct Shrinker<'a> {
    steps: Vec<Step>,
    retry: &'a mut dyn FnMut(&EditableTrace) -> Retest,
    is_over: bool,
}

const SIMPLIFICATIONS: [fn(&mut Step); 4] = [
    |step| step.thread = 0,
    |step| step.thread = step.thread.min(1),
    |step| {
        if let StepAction::Alloc { zeroed, .. } = &mut step.action {
            *zeroed = false;
        }
    },
    |step| {
        if let StepAction::Alloc { lifetime, .. } = &mut step.action {
            *lifetime = Lifetime::Heap;
        }
    },
];

impl Shrinker<'_> {
    fn remove(&mut self) {
        let mut halving = Halving::new(self.steps.len());
        while let Some(stretch) = halving.next(self.steps.len()).filter(|_| !self.is_over) {
            self.attempt(|steps| drop(steps.drain(stretch)));
        }
    }

    /// Makes one call of two: a block is allocated with its next size, or takes the room of the next.
    fn merge_pairs(&mut self) {
        for second in (1..self.steps.len()).rev() {
            let Some(&Step { action, .. }) = self.steps.get(second) else { continue };
            let first = self.steps[..second].iter().rposition(|step| match (step.action, action) {
                (StepAction::Alloc { block, .. }, StepAction::Realloc { block: resized, .. }) => {
                    block == resized
                }
                (StepAction::Alloc { .. }, StepAction::Alloc { .. }) => true,
                _ => false,
            });
            let Some(first) = first else { continue };
            self.attempt(|steps| {
                steps.remove(second);
                steps[first].size_mut().into_iter().for_each(|size| match action {
                    StepAction::Alloc { size: other, .. } => *size = size.saturating_add(other),
                    StepAction::Realloc { size: other, .. } => *size = other,
                    _ => {}
                });
            });
        }
    }

    fn simplify_together(&mut self) {
        for simplify in SIMPLIFICATIONS {
            self.attempt(|steps| steps.iter_mut().for_each(simplify));
        }
    }

    fn simplify_each(&mut self) {
        for index in 0..self.steps.len() {
            for simplify in SIMPLIFICATIONS {
                self.attempt(|steps| steps.get_mut(index).into_iter().for_each(simplify));
            }
        }
    }

    /// Replaces each value of a field by the least round one that will do.
    fn lower(&mut self, field: fn(&mut Step) -> Option<&mut u64>, factor: u64) {
        let values: BTreeSet<_> =
            self.steps.iter_mut().filter_map(|step| field(step).copied()).collect();
        for value in values.into_iter().rev() {
            let rounder = std::iter::successors(Some(8_u64), |round| round.checked_mul(factor));
            rounder.take_while(|&round| round < value).any(|round| {
                self.attempt(|steps| {
                    let fields = steps.iter_mut().filter_map(field);
                    fields.filter(|field| **field == value).for_each(|field| *field = round);
                })
            });
        }
    }

    /// Keeps an edit if the trace still fails. No edit is its own undoing, so shrinking ends.
    fn attempt(&mut self, edit: impl FnOnce(&mut Vec<Step>)) -> bool {
        if self.is_over {
            return false;
        }
        let mut edited = self.steps.clone();
        edit(&mut edited);
        if edited == self.steps || edited.is_empty() {
            return false;
        }
        let trace = EditableTrace::new(edited.iter().copied());
        // The repair may have put back a free that a lifetime needs.
        if trace.body_length == 0 || trace.body_length > edited.len() {
            return false;
        }
        match (self.retry)(&trace) {
            Retest::Failed(last) => {
                let needed =
                    last.map_or(trace.body_length, |last| trace.body_length.min(last as usize));
                self.steps = trace.steps[..needed].to_vec();
                return true;
            }
            Retest::Enough => self.is_over = true,
            Retest::Passed => {}
        }
        false
    }
}
