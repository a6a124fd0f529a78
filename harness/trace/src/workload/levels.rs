//! A game in levels: load, play, unload. A few small blocks made among the level's own survive it,
//! and pin the pages around them.

use super::frame::{AllocSite, FrameBuilder};
use super::{Game, Workload, WorkloadOption};
use crate::Slot;
use crate::error::Result;

const ASSETS: WorkloadOption = WorkloadOption {
    name: "assets",
    about: "assets in a level, on average",
    default: 1500,
    range: 1..=100_000,
};
const PLAY: WorkloadOption = WorkloadOption {
    name: "play",
    about: "frames of play in a level, between 10 of loading and 10 of unloading",
    default: 130,
    range: 1..=1_000_000,
};

pub(super) const WORKLOAD: Workload = Workload {
    name: "levels",
    about: "load, play, unload, with a few survivors",
    own_options: &[ASSETS, PLAY],
    start: |settings| {
        let (assets, play) = (settings.get(&ASSETS), settings.get(&PLAY));
        Box::new(Levels { assets, play, level_assets: 0, loaded: Vec::new() })
    },
};

const TRANSITION_FRAMES: u64 = 10;
/// Survivors are dropped after this many levels, so that a long run has no leak.
const SURVIVED_LEVELS: u64 = 4;

const FILE: AllocSite = AllocSite::new("files", "read_file").aligned(16).scoped();
const TOKEN: AllocSite = AllocSite::new("files", "parse_token").aligned(1).scoped();
const TEXTURE: AllocSite = AllocSite::new("graphics", "load_texture").aligned(256);
const MESH: AllocSite = AllocSite::new("graphics", "load_mesh").aligned(16);
const SAMPLE: AllocSite = AllocSite::new("sound", "load_sample").aligned(32);
const PROP: AllocSite = AllocSite::new("world", "place_prop").zeroed();
const PICKUP: AllocSite = AllocSite::new("world", "drop_pickup");
const PROGRESS: AllocSite = AllocSite::new("save", "remember");
const HUD_TEXT: AllocSite = AllocSite::new("ui", "format_hud").aligned(1).scoped();

struct Levels {
    assets: u64,
    play: u64,
    level_assets: u64,
    /// The blocks of each asset.
    loaded: Vec<Vec<Slot>>,
}

impl Game for Levels {
    fn play_frame(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        let in_level = frame.number % self.level_frames();
        if in_level == 0 {
            let spread = self.assets / 3;
            self.level_assets = frame.random().uniform(self.assets - spread..=self.assets + spread);
        }
        let per_frame = self.level_assets.div_ceil(TRANSITION_FRAMES);
        if in_level < TRANSITION_FRAMES {
            (0..per_frame).try_for_each(|_| self.load_asset(frame))
        } else if in_level < TRANSITION_FRAMES + self.play {
            self.play(frame)
        } else {
            // Assets go in the order of a hash map, and not of their loading.
            (0..per_frame).try_for_each(|_| {
                let place = frame.random().index(self.loaded.len());
                frame.free(self.loaded.swap_remove(place))
            })
        }
    }
}

impl Levels {
    fn level_frames(&self) -> u64 {
        self.play + 2 * TRANSITION_FRAMES
    }

    fn load_asset(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        let (alloc_site, size) = match frame.random().uniform(1..=20) {
            1 => (TEXTURE, 4096 << frame.random().uniform(2..=8)),
            2..=3 => (SAMPLE, frame.random().skewed(4096..=131_072)),
            _ => (MESH, frame.random().skewed(512..=32768)),
        };
        frame.begin_scope()?;
        let mut scratch = vec![frame.alloc(FILE, size / 2)?];
        let mut blocks = vec![frame.alloc(alloc_site, size)?];
        for _ in 0..frame.random().uniform(2..=20) {
            scratch.push(frame.alloc_in(TOKEN, 8..=64)?);
            blocks.push(frame.alloc_in(PROP, 32..=512)?);
        }
        self.maybe_remember(frame, 30)?;
        self.loaded.push(blocks);
        frame.end_scope(scratch)
    }

    fn play(&self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        for _ in 0..frame.random().uniform(10..=30) {
            let pickup = frame.alloc_in(PICKUP, 48..=768)?;
            let frames = frame.random().uniform(1..=TRANSITION_FRAMES);
            frame.free_after(frames, [pickup]);
            frame.format_text(HUD_TEXT)?;
        }
        self.maybe_remember(frame, 10)?;
        frame.draw(self.level_assets.div_ceil(6))
    }

    fn maybe_remember(&self, frame: &mut FrameBuilder<'_>, odds: u64) -> Result<()> {
        if frame.random().one_in(odds) {
            let survivor = frame.alloc_in(PROGRESS, 32..=4096)?;
            frame.free_after(SURVIVED_LEVELS * self.level_frames(), [survivor]);
        }
        Ok(())
    }
}
