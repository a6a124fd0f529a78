//! Pairs each result with its call, when a thread switch or an error's text has parted them.

use std::collections::VecDeque;

use super::calls::AllocRequest;
use crate::error::{Result, invalid};
use crate::files::import::warnings::{ImportWarning, ImportWarnings};

/// No more calls than threads can await their results.
const MOST_PENDING: usize = 4096;

#[derive(Default)]
pub(super) struct Pending {
    /// In the order in which their results are expected.
    calls: VecDeque<Waiting>,
    /// Results that will be printed a second time.
    repeats: VecDeque<u64>,
}

struct Waiting {
    request: AllocRequest,
    line: u64,
}

impl Pending {
    /// A call that a message interrupted keeps running, so its result is the next one.
    pub(super) fn push(&mut self, request: AllocRequest, line: u64, is_next: bool) -> Result<()> {
        if request.has_odd_alignment {
            return Ok(());
        }
        if self.calls.len() == MOST_PENDING {
            return Err(invalid!("more than 4,096 calls have no result; record the log again"));
        }
        self.calls.insert(if is_next { 0 } else { self.calls.len() }, Waiting { request, line });
        Ok(())
    }

    /// Takes the first call that would be expected to return this address, or else the first of all.
    pub(super) fn take(&mut self, address: u64) -> Option<AllocRequest> {
        let fits = |Waiting { request, .. }: &Waiting| {
            let align = request.block.align.map_or(1, |align| align.bytes());
            request.is_free() == (address == 0) && address.is_multiple_of(align)
        };
        let index = self.calls.iter().position(fits).unwrap_or(0);
        self.calls.remove(index).map(|waiting| waiting.request)
    }

    /// Whether a waiting realloc has this as its old address. If so it has run and given the address
    /// up, so it no longer has a block to end.
    pub(super) fn release(&mut self, address: u64) -> bool {
        let mut requests = self.calls.iter_mut().map(|waiting| &mut waiting.request);
        let found = requests.find(|request| request.old == Some(address));
        found.map(|request| request.old = None).is_some()
    }

    pub(super) fn expect_repeat(&mut self, address: u64) {
        if self.repeats.len() == MOST_PENDING {
            self.repeats.pop_front();
        }
        self.repeats.push_back(address);
    }

    /// Whether this result was due to be repeated. It is then due no more.
    pub(super) fn take_repeat(&mut self, address: u64) -> bool {
        let index = self.repeats.iter().position(|&due| due == address);
        index.and_then(|index| self.repeats.remove(index)).is_some()
    }

    /// Gives up on every result, as the program has ended.
    pub(super) fn abandon(&mut self, warnings: &mut ImportWarnings) {
        for waiting in std::mem::take(self).calls {
            warnings.note_at(ImportWarning::CallWithoutResult, waiting.line);
        }
    }
}
