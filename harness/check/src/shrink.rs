//! Makes a failing script short and plain, by trying smaller ones.

use std::collections::BTreeSet;

use unheap_trace::Lifetime;

use crate::script::{EditableTrace, ScriptAction, ScriptStep};

/// Beyond this length, steps are changed only all together.
const SHORT: usize = 48;

/// What became of a smaller script.
#[derive(Clone, Copy, Debug)]
pub enum Retrial {
    /// It no longer fails in the same way.
    Passed,
    /// It fails, and needs no event after this one, if that is known.
    Failed(Option<u64>),
    /// There is no time for more.
    Enough,
}

/// Returns the smallest failing script that it finds. With `keep_sizes` blocks stay as large as they
/// are, for a fault that would take longer to show with smaller ones.
pub fn shrink(
    script: &EditableTrace,
    keep_sizes: bool,
    retry: &mut dyn FnMut(&EditableTrace) -> Retrial,
) -> EditableTrace {
    let steps = script.steps[..script.body].to_vec();
    let mut shrinker = Shrinker { steps, retry, is_over: false };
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
            shrinker.lower(align_of, 8);
            if !keep_sizes {
                shrinker.lower(size_of, 4);
            }
        }
        if shrinker.is_over || shrinker.steps == before {
            return EditableTrace::new(&shrinker.steps);
        }
    }
}

struct Shrinker<'a> {
    steps: Vec<ScriptStep>,
    retry: &'a mut dyn FnMut(&EditableTrace) -> Retrial,
    is_over: bool,
}

const SIMPLIFICATIONS: [fn(&mut ScriptStep); 4] = [
    |step| step.thread = 0,
    |step| step.thread = step.thread.min(1),
    |step| {
        if let ScriptAction::Alloc { zeroed, .. } = &mut step.action {
            *zeroed = false;
        }
    },
    |step| {
        if let ScriptAction::Alloc { lifetime, .. } = &mut step.action {
            *lifetime = Lifetime::Heap;
        }
    },
];

impl Shrinker<'_> {
    /// Removes ever shorter stretches.
    fn remove(&mut self) {
        let mut length = self.steps.len().next_power_of_two() / 2;
        while length > 0 && !self.is_over {
            // From the end, where a removal leaves the rest to happen as it did.
            let mut end = self.steps.len();
            while end > 0 && !self.is_over {
                let start = end.saturating_sub(length);
                self.attempt(|steps| drop(steps.drain(start..end)));
                end = start.min(self.steps.len());
            }
            length /= 2;
        }
    }

    /// Makes one call of two: a block is born with its next size, or takes the room of the next.
    fn merge_pairs(&mut self) {
        for second in (1..self.steps.len()).rev() {
            let Some(&ScriptStep { action, .. }) = self.steps.get(second) else { continue };
            let first = self.steps[..second].iter().rposition(|step| match (step.action, action) {
                (ScriptAction::Alloc { block: born, .. }, ScriptAction::Realloc { block, .. }) => {
                    born == block
                }
                (ScriptAction::Alloc { .. }, ScriptAction::Alloc { .. }) => true,
                _ => false,
            });
            let Some(first) = first else { continue };
            self.attempt(|steps| {
                steps.remove(second);
                size_of(&mut steps[first]).into_iter().for_each(|size| match action {
                    ScriptAction::Alloc { size: other, .. } => *size = size.saturating_add(other),
                    ScriptAction::Realloc { size: other, .. } => *size = other,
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
    fn lower(&mut self, field: fn(&mut ScriptStep) -> Option<&mut u64>, factor: u64) {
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

    /// Keeps an edit if the script still fails. No edit is its own undoing, so shrinking ends.
    fn attempt(&mut self, edit: impl FnOnce(&mut Vec<ScriptStep>)) -> bool {
        if self.is_over {
            return false;
        }
        let mut edited = self.steps.clone();
        edit(&mut edited);
        if edited == self.steps || edited.is_empty() {
            return false;
        }
        let script = EditableTrace::new(&edited);
        // The script may have put back a free that a lifetime needs.
        if script.body == 0 || script.body > edited.len() {
            return false;
        }
        match (self.retry)(&script) {
            Retrial::Failed(last) => {
                let needed = last.map_or(script.body, |last| script.body.min(last as usize));
                self.steps = script.steps[..needed].to_vec();
                return true;
            }
            Retrial::Enough => self.is_over = true,
            Retrial::Passed => {}
        }
        false
    }
}

fn size_of(step: &mut ScriptStep) -> Option<&mut u64> {
    match &mut step.action {
        ScriptAction::Alloc { size, .. } | ScriptAction::Realloc { size, .. } => Some(size),
        _ => None,
    }
}

fn align_of(step: &mut ScriptStep) -> Option<&mut u64> {
    match &mut step.action {
        ScriptAction::Alloc { align, .. } => Some(align),
        _ => None,
    }
}
