//! A strategy game: calm frames, then in turn explosions, a mass battle, and a desync after which
//! every NPC is brought up to date at once.

use super::frame::{AllocSite, FrameBuilder, Vector};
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
        let phase = SpikePhase::Loading;
        Box::new(Spikes { npcs, calm, states: Vec::new(), phase, frames_left: 1 })
    },
};

const TERRAIN: AllocSite = AllocSite::new("world", "load_terrain").aligned(16);
const NPC: AllocSite = AllocSite::new("ai", "spawn_npc").aligned(16);
const NPC_STATE: AllocSite = AllocSite::new("ai", "read_npc_state");
const NEIGHBOURS: AllocSite = AllocSite::new("ai", "find_neighbours").scoped();
const ROUTE: AllocSite = AllocSite::new("ai", "plan_route").scoped();
const TILE_EVENT: AllocSite = AllocSite::new("ai", "report_tile").for_frames(1);
const CONTACT: AllocSite = AllocSite::new("physics", "add_contact").aligned(16).for_frames(1);
const PROJECTILE: AllocSite = AllocSite::new("physics", "fire").aligned(16);
const EMITTER: AllocSite = AllocSite::new("particles", "start_emitter").aligned(64);
const SPARK: AllocSite = AllocSite::new("particles", "emit_spark").aligned(16).for_frames(3);
const VOICE: AllocSite = AllocSite::new("sound", "play_sound").aligned(32);
const SNAPSHOT: AllocSite = AllocSite::new("network", "receive_snapshot").for_frames(1);
const LOG_LINE: AllocSite = AllocSite::new("ui", "log_line").aligned(1).scoped();

#[derive(Clone, Copy)]
enum SpikePhase {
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
    phase: SpikePhase,
    frames_left: u64,
}

impl Game for Spikes {
    fn play_frame(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        match self.phase {
            SpikePhase::Loading => self.load(frame)?,
            SpikePhase::Calm { .. } => {}
            SpikePhase::Burst(Burst::Explosions) => self.explode(frame)?,
            SpikePhase::Burst(Burst::Battle) => self.fight(frame)?,
            SpikePhase::Burst(Burst::Desync) => self.resync(frame)?,
        }
        for _ in 0..self.npcs.div_ceil(80) {
            look_around(frame, 12)?;
        }
        frame.format_text(LOG_LINE)?;
        frame.draw(self.npcs.div_ceil(20))?;
        self.frames_left -= 1;
        if self.frames_left == 0 {
            self.next_phase(frame);
        }
        Ok(())
    }
}

impl Spikes {
    fn next_phase(&mut self, frame: &mut FrameBuilder<'_>) {
        self.phase = match self.phase {
            SpikePhase::Calm { next } => SpikePhase::Burst(next),
            SpikePhase::Burst(Burst::Explosions) => SpikePhase::Calm { next: Burst::Battle },
            SpikePhase::Burst(Burst::Battle) => SpikePhase::Calm { next: Burst::Desync },
            SpikePhase::Burst(Burst::Desync) | SpikePhase::Loading => {
                SpikePhase::Calm { next: Burst::Explosions }
            }
        };
        self.frames_left = frame.random().uniform(match self.phase {
            SpikePhase::Burst(Burst::Explosions) => 2..=4,
            SpikePhase::Burst(Burst::Battle) => 6..=12,
            SpikePhase::Burst(Burst::Desync) | SpikePhase::Loading => 1..=1,
            SpikePhase::Calm { .. } => self.calm.div_ceil(2)..=self.calm + self.calm / 2,
        });
    }

    fn load(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        for _ in 0..64 {
            frame.alloc(TERRAIN, 64 << 10)?;
        }
        for _ in 0..self.npcs {
            frame.alloc(NPC, 352)?;
            self.states.push(frame.alloc_in(NPC_STATE, 64..=1024)?);
        }
        Ok(())
    }

    fn explode(&self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        for _ in 0..self.npcs.div_ceil(100) {
            let effect =
                [frame.alloc_in(EMITTER, 4096..=65536)?, frame.alloc_in(VOICE, 2048..=16384)?];
            let frames = frame.random().uniform(20..=90);
            frame.free_after(frames, effect);
            for _ in 0..frame.random().uniform(100..=300) {
                let spark = frame.alloc(SPARK, 48)?;
                let frames = frame.random().uniform(1..=3);
                frame.free_after(frames, [spark]);
            }
        }
        Ok(())
    }

    fn fight(&self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        for _ in 0..self.npcs.div_ceil(4) {
            look_around(frame, 64)?;
            for _ in 0..frame.random().uniform(1..=4) {
                let contact = frame.alloc(CONTACT, 96)?;
                frame.free_after(1, [contact]);
            }
            if frame.random().one_in(8) {
                let projectile = frame.alloc(PROJECTILE, 176)?;
                let frames = frame.random().uniform(5..=40);
                frame.free_after(frames, [projectile]);
                frame.format_text(LOG_LINE)?;
            }
        }
        Ok(())
    }

    fn resync(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        let snapshot = frame.alloc(SNAPSHOT, self.npcs * 512)?;
        frame.free_after(1, [snapshot]);
        for state in &mut self.states {
            let stale = std::mem::replace(state, frame.alloc_in(NPC_STATE, 64..=1024)?);
            frame.free([stale])?;
            frame.begin_scope()?;
            let mut route = Vector::new(ROUTE, 12);
            let hops = frame.random().skewed(8..=256);
            frame.push(&mut route, hops)?;
            look_around(frame, 12)?;
            frame.end_scope(route.slot.into_iter().collect())?;
        }
        Ok(())
    }
}

/// One NPC gathers its neighbours, and reports what it saw to the end of the frame.
fn look_around(frame: &mut FrameBuilder<'_>, most_neighbours: u64) -> Result<()> {
    frame.begin_scope()?;
    let mut neighbours = Vector::new(NEIGHBOURS, 8);
    let count = frame.random().skewed(1..=most_neighbours);
    frame.push(&mut neighbours, count)?;
    let event = frame.alloc(TILE_EVENT, 40)?;
    frame.free_after(1, [event]);
    frame.end_scope(neighbours.slot.into_iter().collect())
}
