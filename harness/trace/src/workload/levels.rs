//! A game in levels: load, play, unload. A few small blocks made among the level's own survive it,
//! and pin the pages around them.

use super::world::{Purpose, World};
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

const FILE: Purpose = Purpose::new("files", "read_file").aligned(16).scoped();
const TOKEN: Purpose = Purpose::new("files", "parse_token").aligned(1).scoped();
const TEXTURE: Purpose = Purpose::new("graphics", "load_texture").aligned(256);
const MESH: Purpose = Purpose::new("graphics", "load_mesh").aligned(16);
const SAMPLE: Purpose = Purpose::new("sound", "load_sample").aligned(32);
const PROP: Purpose = Purpose::new("world", "place_prop").zeroed();
const PICKUP: Purpose = Purpose::new("world", "drop_pickup");
const PROGRESS: Purpose = Purpose::new("save", "remember");
const HUD_TEXT: Purpose = Purpose::new("ui", "format_hud").aligned(1).scoped();

struct Levels {
    assets: u64,
    play: u64,
    level_assets: u64,
    /// The blocks of each asset.
    loaded: Vec<Vec<Slot>>,
}

impl Game for Levels {
    fn play_frame(&mut self, world: &mut World<'_>) -> Result<()> {
        let frame = world.frame % self.level_frames();
        if frame == 0 {
            let spread = self.assets / 3;
            self.level_assets = world.dice().uniform(self.assets - spread..=self.assets + spread);
        }
        let per_frame = self.level_assets.div_ceil(TRANSITION_FRAMES);
        if frame < TRANSITION_FRAMES {
            (0..per_frame).try_for_each(|_| self.load_asset(world))
        } else if frame < TRANSITION_FRAMES + self.play {
            self.play(world)
        } else {
            // Assets go in the order of a hash map, and not of their loading.
            (0..per_frame).try_for_each(|_| {
                let place = world.dice().index(self.loaded.len());
                world.free(self.loaded.swap_remove(place))
            })
        }
    }
}

impl Levels {
    fn level_frames(&self) -> u64 {
        self.play + 2 * TRANSITION_FRAMES
    }

    fn load_asset(&mut self, world: &mut World<'_>) -> Result<()> {
        let (purpose, size) = match world.dice().uniform(1..=20) {
            1 => (TEXTURE, 4096 << world.dice().uniform(2..=8)),
            2..=3 => (SAMPLE, world.dice().skewed(4096..=131_072)),
            _ => (MESH, world.dice().skewed(512..=32768)),
        };
        world.begin_scope()?;
        let mut scratch = vec![world.alloc(FILE, size / 2)?];
        let mut blocks = vec![world.alloc(purpose, size)?];
        for _ in 0..world.dice().uniform(2..=20) {
            scratch.push(world.alloc_in(TOKEN, 8..=64)?);
            blocks.push(world.alloc_in(PROP, 32..=512)?);
        }
        self.maybe_remember(world, 30)?;
        self.loaded.push(blocks);
        world.end_scope(scratch)
    }

    fn play(&self, world: &mut World<'_>) -> Result<()> {
        for _ in 0..world.dice().uniform(10..=30) {
            let pickup = world.alloc_in(PICKUP, 48..=768)?;
            let frames = world.dice().uniform(1..=TRANSITION_FRAMES);
            world.free_after(frames, [pickup]);
            world.format_text(HUD_TEXT)?;
        }
        self.maybe_remember(world, 10)?;
        world.draw(self.level_assets.div_ceil(6))
    }

    fn maybe_remember(&self, world: &mut World<'_>, odds: u64) -> Result<()> {
        if world.dice().one_in(odds) {
            let survivor = world.alloc_in(PROGRESS, 32..=4096)?;
            world.free_after(SURVIVED_LEVELS * self.level_frames(), [survivor]);
        }
        Ok(())
    }
}
