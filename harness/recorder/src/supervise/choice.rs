//! Which of a command's processes is the game.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::process::{Process, ProcessRecording};
use crate::program::is_among_tools;

/// Heaps below this size tell no two programs apart.
const SMALL_HEAP: u64 = 1 << 20;
/// The tools that a script calls make fewer allocations.
const MOST_ALLOCATIONS_OF_TOOL: u64 = 2000;

/// How much a process is like a game. The fields count in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GameScore {
    has_frames: bool,
    is_no_shell: bool,
    peak_live_bytes: u64,
    pub(crate) allocations: u64,
}

impl GameScore {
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
    pub(crate) best: Option<ProcessRecording>,
    best_score: GameScore,
    /// Kept, since its forks may outlive it.
    best_process: Option<Arc<Process>>,
    /// The best process of each name, recorded or not.
    pub(crate) programs: BTreeMap<String, GameScore>,
    /// The most allocations that a process of each name made, of those that lost.
    pub(crate) runners_up: BTreeMap<String, u64>,
    has_shell: bool,
    pub(crate) error: Option<io::Error>,
}

impl Candidates {
    pub(super) fn add(&mut self, process: &Arc<Process>, ended: io::Result<ProcessRecording>) {
        let recording = match ended {
            Ok(recording) => recording,
            Err(error) => return self.error = Some(error),
        };
        let mut score = GameScore::of(process);
        let builder = &recording.writer.builder;
        // The heap of a partial trace may be any of its process's memory.
        if let Some(memory) =
            builder.process_memory.as_ref().filter(|_| !builder.partial_reasons.is_empty())
        {
            score.peak_live_bytes = score.peak_live_bytes.max(memory.peak_bytes);
        }
        let of_its_name = self.programs.entry(recording.identity.name()).or_default();
        *of_its_name = score.max(*of_its_name);
        self.has_shell |= recording.identity.is_shell();
        let loser = if self.is_beaten_by(score, &recording) {
            (self.best_score, self.best_process) = (score, Some(Arc::clone(process)));
            self.best.replace(recording)
        } else {
            Some(recording)
        };
        if let Some(loser) = loser {
            let most = self.runners_up.entry(loser.identity.name()).or_default();
            *most = loser.writer.builder.summary.allocations.max(*most);
        }
    }

    fn is_beaten_by(&self, score: GameScore, recording: &ProcessRecording) -> bool {
        // A program that has an allocator out of sight may have memory, and no calls.
        let is_partial = !recording.writer.builder.partial_reasons.is_empty();
        let is_daemon_of = |parent: &ProcessRecording, child: &ProcessRecording| {
            parent.identity.executable == child.identity.executable
                && child.is_forked
                && child.lifetime > parent.lifetime
        };
        match &self.best {
            _ if score.allocations == 0 && !is_partial => false,
            // A daemon's bytes may all have been allocated by its parent.
            Some(best) if is_daemon_of(best, recording) => {
                let by_calls = |score| GameScore { peak_live_bytes: 0, ..score };
                by_calls(score) >= by_calls(self.best_score)
            }
            _ => score >= self.best_score,
        }
    }

    /// Whether a process that still runs leads.
    pub(super) fn is_led_by(&self, process: &Process) -> bool {
        let score = GameScore::of(process);
        score.allocations > 0 && score > self.best_score
    }

    /// Whether a program may yet turn out to be the game, or to start it, though it does nothing.
    pub(super) fn may_be_game(&self, executable: &std::path::Path) -> bool {
        let Some(best) = &self.best else { return true };
        self.is_script() || !best.has_frames && best.identity.executable == executable
    }

    /// Whether the best is only a shell, or a tool of the system that a shell called.
    pub(crate) fn is_script(&self) -> bool {
        let Some(ProcessRecording { identity, has_frames: false, writer, .. }) = &self.best else {
            return false;
        };
        let is_tool = is_among_tools(&identity.executable)
            && writer.builder.summary.allocations < MOST_ALLOCATIONS_OF_TOOL
            && self.best_score.peak_live_bytes == SMALL_HEAP;
        identity.is_shell() || is_tool && self.has_shell
    }

    /// The count of the best process's forks that could not reach the recorder.
    pub(crate) fn lost_forks(&self) -> u32 {
        self.best_process.as_ref().map_or(0, |process| process.lost_forks())
    }
}
