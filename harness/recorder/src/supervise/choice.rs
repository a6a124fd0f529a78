//! Which of a command's processes is the game.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use crate::process::{Process, Recording};

/// Heaps below this size tell no two programs apart.
const SMALL_HEAP: u64 = 1 << 20;

/// How much a process is like a game. The fields count in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Likeness {
    has_frames: bool,
    is_no_shell: bool,
    peak_live_bytes: u64,
    pub(crate) allocations: u64,
}

impl Likeness {
    pub(super) fn of(process: &Process) -> Self {
        Self {
            has_frames: process.progress.has_frames.load(Relaxed),
            is_no_shell: !process.identity.is_shell(),
            peak_live_bytes: process.progress.peak_live_bytes.load(Relaxed).max(SMALL_HEAP),
            allocations: process.progress.allocations.load(Relaxed),
        }
    }
}

/// The processes that have ended.
#[derive(Default)]
pub(crate) struct Candidates {
    pub(crate) best: Option<Recording>,
    best_likeness: Likeness,
    /// The best process of each name, recorded or not.
    pub(crate) programs: BTreeMap<String, Likeness>,
    /// The most allocations that a process of each name made, of those that lost.
    pub(crate) runners_up: BTreeMap<String, u64>,
    pub(crate) has_shell: bool,
    pub(crate) error: Option<io::Error>,
}

impl Candidates {
    pub(super) fn add(&mut self, process: &Process, ended: io::Result<Recording>) {
        let recording = match ended {
            Ok(recording) => recording,
            Err(error) => return self.error = Some(error),
        };
        let likeness = Likeness::of(process);
        let of_its_name = self.programs.entry(recording.identity.name()).or_default();
        *of_its_name = likeness.max(*of_its_name);
        self.has_shell |= recording.identity.is_shell();
        let loser = match self.is_beaten_by(likeness, &recording) {
            true => {
                self.best_likeness = likeness;
                self.best.replace(recording)
            }
            false => Some(recording),
        };
        if let Some(loser) = loser {
            let most = self.runners_up.entry(loser.identity.name()).or_default();
            *most = loser.writer.ledger.summary.allocations.max(*most);
        }
    }

    fn is_beaten_by(&self, likeness: Likeness, recording: &Recording) -> bool {
        // A program that has an allocator out of sight may have memory, and no calls.
        let is_partial = !recording.writer.ledger.partial_reasons.is_empty();
        let is_kin = |best: &Recording| {
            best.identity.executable == recording.identity.executable
                && best.is_forked != recording.is_forked
        };
        match &self.best {
            _ if likeness.allocations == 0 && !is_partial => false,
            // A daemon's bytes may all have been allocated by its parent.
            Some(best) if is_kin(best) => {
                let by_calls = |likeness| Likeness { peak_live_bytes: 0, ..likeness };
                by_calls(likeness) >= by_calls(self.best_likeness)
            }
            _ => likeness >= self.best_likeness,
        }
    }

    /// Whether a process that still runs leads.
    pub(super) fn is_led_by(&self, process: &Process) -> bool {
        let likeness = Likeness::of(process);
        likeness.allocations > 0 && likeness > self.best_likeness
    }

    /// Whether a program may yet turn out to be the game, or to start it, though it does nothing.
    pub(super) fn may_hope_for(&self, executable: &std::path::Path) -> bool {
        self.best.as_ref().is_none_or(|best| {
            !best.has_frames && (best.identity.is_shell() || best.identity.executable == executable)
        })
    }
}
