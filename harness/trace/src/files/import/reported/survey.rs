//! The first reading, which learns what must be known of a block or a thread before its events are made.

use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::Change;
use super::report::{Report, ReportKind};
use crate::{Lifetime, Name};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Declaration {
    pub(super) allocator: Option<Name>,
    pub(super) lifetime: Lifetime,
}

#[derive(Clone, Copy)]
enum Due {
    /// Before this many frame marks in all have passed.
    Frame(u64),
    /// Before the end of the scope that began with this report.
    Scope { thread: u64, depth: usize, began: u64 },
}

#[derive(Default)]
pub(super) struct ThreadSurvey {
    pub(super) last_report: u64,
    /// The report that began each open scope.
    scopes: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) threads: FxHashMap<u64, ThreadSurvey>,
    /// The lifetimes that some block outlived.
    pub(super) broken: FxHashSet<Declaration>,
    pub(super) backing_blocks: u64,
    pub(super) backing_bytes: u64,
    /// A bit for each block, by number.
    is_backing: Vec<u64>,
    /// By index of a live block.
    declared: Vec<Option<(Declaration, Due)>>,
    frames: u64,
    open_scopes: usize,
}

impl Survey {
    pub(super) fn entries(&self) -> usize {
        self.threads.len() + self.open_scopes
    }

    /// `number` counts reports.
    pub(super) fn note(&mut self, number: u64, report: &Report) {
        let thread = self.threads.entry(report.thread).or_default();
        thread.last_report = number;
        match report.kind {
            ReportKind::Frame => self.frames += 1,
            ReportKind::ScopeBegin => {
                thread.scopes.push(number);
                self.open_scopes += 1;
            }
            ReportKind::ScopeEnd => self.open_scopes -= usize::from(thread.scopes.pop().is_some()),
            _ => {}
        }
    }

    pub(super) fn note_change(&mut self, thread: u64, change: Change) {
        match change {
            Change::Alloc { index, block, .. } => {
                let declaration =
                    Declaration { allocator: block.allocator, lifetime: block.lifetime };
                let due = self.due(thread, declaration);
                self.declared.resize(self.declared.len().max(index + 1), None);
                self.declared[index] = due.map(|due| (declaration, due));
            }
            Change::Free { index } => self.settle(index),
            Change::Backs { number, size } if !self.is_backing(number) => {
                let word = (number / 64) as usize;
                self.is_backing.resize(self.is_backing.len().max(word + 1), 0);
                self.is_backing[word] |= 1 << (number % 64);
                self.backing_blocks += 1;
                self.backing_bytes = self.backing_bytes.saturating_add(size);
            }
            Change::Backs { .. } | Change::Realloc { .. } => {}
        }
    }

    /// Judges the blocks that were never freed.
    pub(super) fn finish(&mut self) {
        (0..self.declared.len()).for_each(|index| self.settle(index));
    }

    pub(super) fn is_backing(&self, number: u64) -> bool {
        self.is_backing
            .get((number / 64) as usize)
            .is_some_and(|word| word >> (number % 64) & 1 == 1)
    }

    fn due(&mut self, thread: u64, declaration: Declaration) -> Option<Due> {
        match declaration.lifetime {
            Lifetime::Heap => None,
            Lifetime::Frames(count) => Some(Due::Frame(self.frames + u64::from(count.get()))),
            Lifetime::Scope => {
                let innermost = self.threads[&thread].scopes.iter().enumerate().next_back();
                self.broken.extend(innermost.is_none().then_some(declaration));
                innermost.map(|(depth, &began)| Due::Scope { thread, depth, began })
            }
        }
    }

    fn settle(&mut self, index: usize) {
        let Some((declaration, due)) = self.declared[index].take() else { return };
        let is_in_time = match due {
            Due::Frame(marks) => self.frames < marks,
            Due::Scope { thread, depth, began } => {
                self.threads[&thread].scopes.get(depth) == Some(&began)
            }
        };
        self.broken.extend((!is_in_time).then_some(declaration));
    }
}
