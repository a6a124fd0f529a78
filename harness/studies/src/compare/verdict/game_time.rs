//! The game's own frames and time, against which an allocator's cost is large or small.

use unheap_report::units::{duration, percent};

use crate::shared::result::{Play, Stat};

/// Stands in where a trace has frames and no clock.
const FRAME_AT_60_HZ_NS: f64 = 1e9 / 60.0;
/// A saving is felt from this share of the game's time, and in a frame from this many ns. The live
/// game tends to gain a few times as much, since a replay sees no cache effects.
const FELT_SHARE: f64 = 0.01;
const FELT_IN_A_FRAME_NS: f64 = 100e3;

/// The length of what is judged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GameTime {
    frames: u64,
    /// As recorded, less its pauses.
    ns: Option<f64>,
}

impl GameTime {
    pub(crate) fn of(stat: &Stat) -> Self {
        let play = stat.play.as_ref();
        let running_ns = play.and_then(|it| it.duration_ns()?.checked_sub(it.paused_ns));
        let ns = running_ns.filter(|&ns| ns > 0).map(|ns| ns as f64);
        Self { frames: play.map_or(0, Play::frame_count), ns }
    }

    /// Some time in all of play, for each frame.
    pub(crate) fn per_frame(&self, ns: f64) -> Option<f64> {
        (self.frames > 0).then(|| ns / self.frames as f64)
    }

    /// The same as a share of the game's own time.
    pub(crate) fn share(&self, ns: f64) -> Option<f64> {
        Some(ns / self.ns?)
    }

    pub(crate) fn game_ns(&self) -> Option<f64> {
        self.ns
    }

    pub(crate) fn game_frame_ns(&self) -> Option<f64> {
        self.per_frame(self.ns?)
    }

    /// The least saving in all of play that is felt, where the allocator now takes `now_ns`.
    pub(crate) fn felt_ns(&self, now_ns: f64) -> f64 {
        let frame_ns = self.game_frame_ns().unwrap_or(FRAME_AT_60_HZ_NS);
        match (self.frames, self.ns) {
            (0, None) => (now_ns / 4.0).max(1e6),
            (0, Some(ns)) => (ns * FELT_SHARE).max(1e6),
            (frames, _) => frames as f64 * (frame_ns * FELT_SHARE).max(FELT_IN_A_FRAME_NS),
        }
    }

    /// `420 µs a frame (2.6% of the game's 16.1 ms)`, as far as those are known.
    pub(crate) fn show(&self, ns: f64) -> String {
        let (own, game, each) = match self.per_frame(ns) {
            Some(own) => (own, self.game_frame_ns(), "a frame"),
            None => (ns, self.ns, "in all"),
        };
        let share = game.map(|game| {
            format!(" ({} of the game's {})", small_percent(own / game), duration(game as u64))
        });
        format!("{} {each}{}", duration(own as u64), share.unwrap_or_default())
    }
}

/// A share that is never shown as nothing.
pub(crate) fn small_percent(share: f64) -> String {
    if share > 0.0 && share < 0.0005 { "under 0.1%".into() } else { percent(share) }
}
