//! A strategy game: calm frames, then in turn explosions, a mass battle, and a desync after which
//! every NPC is brought up to date at once.

use super::world::{Purpose, Vector, World};
use super::{Game, Workload, WorkloadOption};
use crate::Slot;
use crate::error::Result;

const NPCS: WorkloadOption = WorkloadOption {
    name: "npcs",
    about: "units on the map; bursts grow with them",
    default: 2000,
    range: 1..=100_000,
};
const CALM: WorkloadOption = WorkloadOption {
    name: "calm",
    about: "calm frames between bursts, on average",
    default: 40,
    range: 1..=1_000_000,
};

pub(super) const WORKLOAD: Workload = Workload {
    name: "spikes",
    about: "calm frames, then bursts: explosions, a mass battle, a desync that updates every NPC",
    own_options: &[NPCS, CALM],
    start: |settings| {
        let (npcs, calm) = (settings.get(&NPCS), settings.get(&CALM));
        Box::new(Spikes { npcs, calm, states: Vec::new(), phase: Phase::Loading, frames_left: 1 })
    },
};

const TERRAIN: Purpose = Purpose::new("world", "load_terrain").aligned(16);
const NPC: Purpose = Purpose::new("ai", "spawn_npc").aligned(16);
const NPC_STATE: Purpose = Purpose::new("ai", "read_npc_state");
const NEIGHBOURS: Purpose = Purpose::new("ai", "find_neighbours").scoped();
const ROUTE: Purpose = Purpose::new("ai", "plan_route").scoped();
const TILE_EVENT: Purpose = Purpose::new("ai", "report_tile").for_frames(1);
const CONTACT: Purpose = Purpose::new("physics", "add_contact").aligned(16).for_frames(1);
const PROJECTILE: Purpose = Purpose::new("physics", "fire").aligned(16);
const EMITTER: Purpose = Purpose::new("particles", "start_emitter").aligned(64);
const SPARK: Purpose = Purpose::new("particles", "emit_spark").aligned(16).for_frames(3);
const VOICE: Purpose = Purpose::new("sound", "play_sound").aligned(32);
const SNAPSHOT: Purpose = Purpose::new("network", "receive_snapshot").for_frames(1);
const LOG_LINE: Purpose = Purpose::new("ui", "log_line").aligned(1).scoped();

#[derive(Clone, Copy)]
enum Phase {
    Loading,
    Calm { next: Burst },
    Burst(Burst),
}

#[derive(Clone, Copy)]
enum Burst {
    Explosions,
    Battle,
    Desync,
}

struct Spikes {
    npcs: u64,
    calm: u64,
    states: Vec<Slot>,
    phase: Phase,
    frames_left: u64,
}

impl Game for Spikes {
    fn play_frame(&mut self, world: &mut World<'_>) -> Result<()> {
        match self.phase {
            Phase::Loading => self.load(world)?,
            Phase::Calm { .. } => {}
            Phase::Burst(Burst::Explosions) => self.explode(world)?,
            Phase::Burst(Burst::Battle) => self.fight(world)?,
            Phase::Burst(Burst::Desync) => self.resync(world)?,
        }
        for _ in 0..self.npcs.div_ceil(80) {
            look_around(world, 12)?;
        }
        world.format_text(LOG_LINE)?;
        world.draw(self.npcs.div_ceil(20))?;
        self.frames_left -= 1;
        if self.frames_left == 0 {
            self.next_phase(world);
        }
        Ok(())
    }
}

impl Spikes {
    fn next_phase(&mut self, world: &mut World<'_>) {
        self.phase = match self.phase {
            Phase::Calm { next } => Phase::Burst(next),
            Phase::Burst(Burst::Explosions) => Phase::Calm { next: Burst::Battle },
            Phase::Burst(Burst::Battle) => Phase::Calm { next: Burst::Desync },
            Phase::Burst(Burst::Desync) | Phase::Loading => Phase::Calm { next: Burst::Explosions },
        };
        self.frames_left = world.dice().uniform(match self.phase {
            Phase::Burst(Burst::Explosions) => 2..=4,
            Phase::Burst(Burst::Battle) => 6..=12,
            Phase::Burst(Burst::Desync) | Phase::Loading => 1..=1,
            Phase::Calm { .. } => self.calm.div_ceil(2)..=self.calm + self.calm / 2,
        });
    }

    fn load(&mut self, world: &mut World<'_>) -> Result<()> {
        for _ in 0..64 {
            world.alloc(TERRAIN, 64 << 10)?;
        }
        for _ in 0..self.npcs {
            world.alloc(NPC, 352)?;
            self.states.push(world.alloc_in(NPC_STATE, 64..=1024)?);
        }
        Ok(())
    }

    fn explode(&self, world: &mut World<'_>) -> Result<()> {
        for _ in 0..self.npcs.div_ceil(100) {
            let effect =
                [world.alloc_in(EMITTER, 4096..=65536)?, world.alloc_in(VOICE, 2048..=16384)?];
            let frames = world.dice().uniform(20..=90);
            world.free_after(frames, effect);
            for _ in 0..world.dice().uniform(100..=300) {
                let spark = world.alloc(SPARK, 48)?;
                let frames = world.dice().uniform(1..=3);
                world.free_after(frames, [spark]);
            }
        }
        Ok(())
    }

    fn fight(&self, world: &mut World<'_>) -> Result<()> {
        for _ in 0..self.npcs.div_ceil(4) {
            look_around(world, 64)?;
            for _ in 0..world.dice().uniform(1..=4) {
                let contact = world.alloc(CONTACT, 96)?;
                world.free_after(1, [contact]);
            }
            if world.dice().one_in(8) {
                let projectile = world.alloc(PROJECTILE, 176)?;
                let frames = world.dice().uniform(5..=40);
                world.free_after(frames, [projectile]);
                world.format_text(LOG_LINE)?;
            }
        }
        Ok(())
    }

    fn resync(&mut self, world: &mut World<'_>) -> Result<()> {
        let snapshot = world.alloc(SNAPSHOT, self.npcs * 512)?;
        world.free_after(1, [snapshot]);
        for state in &mut self.states {
            let stale = std::mem::replace(state, world.alloc_in(NPC_STATE, 64..=1024)?);
            world.free([stale])?;
            world.begin_scope()?;
            let mut route = Vector::new(ROUTE, 12);
            let hops = world.dice().skewed(8..=256);
            world.push(&mut route, hops)?;
            look_around(world, 12)?;
            world.end_scope(route.slot.into_iter().collect())?;
        }
        Ok(())
    }
}

/// One NPC gathers its neighbours, and reports what it saw to the end of the frame.
fn look_around(world: &mut World<'_>, most_neighbours: u64) -> Result<()> {
    world.begin_scope()?;
    let mut neighbours = Vector::new(NEIGHBOURS, 8);
    let count = world.dice().skewed(1..=most_neighbours);
    world.push(&mut neighbours, count)?;
    let event = world.alloc(TILE_EVENT, 40)?;
    world.free_after(1, [event]);
    world.end_scope(neighbours.slot.into_iter().collect())
}
