//! An action game in its steady state. Entities come and go, most within a second and a few after
//! minutes, each with components, a name and an inventory that grows. Live bytes stay level.

use super::frame::{AllocSite, FrameBuilder, Vector};
use super::{Game, Workload, WorkloadOption};
use crate::Slot;
use crate::error::Result;

const ENTITIES: WorkloadOption = WorkloadOption {
    name: "entities",
    about: "entities alive at once",
    default: 8000,
    range: 1..=1_000_000,
};

pub(super) const WORKLOAD: Workload = Workload {
    name: "churn",
    about: "entities, short strings and growing vectors, with mixed sizes and lifetimes",
    own_options: &[ENTITIES],
    start: |settings| Box::new(Churn { population: settings.get(&ENTITIES), entities: Vec::new() }),
};

const BODY: AllocSite = AllocSite::new("entities", "spawn_entity").aligned(16);
const COMPONENT: AllocSite = AllocSite::new("entities", "add_component").zeroed();
const NAME: AllocSite = AllocSite::new("entities", "set_name").aligned(1);
const INVENTORY: AllocSite = AllocSite::new("entities", "pick_up");
const SKELETON: AllocSite = AllocSite::new("graphics", "load_skeleton").aligned(64);
const SCRIPT_STRING: AllocSite = AllocSite::new("script", "concat").aligned(1);
const MESSAGE: AllocSite = AllocSite::new("script", "post_message").for_frames(2);
const LABEL: AllocSite = AllocSite::new("ui", "format_label").aligned(1).scoped();

const MAX_ITEMS: u64 = 256;

struct Entity {
    parts: Vec<Slot>,
    name: Slot,
    inventory: Vector,
}

struct Churn {
    population: u64,
    entities: Vec<Entity>,
}

impl Game for Churn {
    fn play_frame(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        while (self.entities.len() as u64) < self.population {
            self.entities.push(spawn(frame)?);
        }
        let turnover = self.population.div_ceil(200);
        for _ in 0..frame.random().uniform(turnover / 2..=turnover + turnover / 2) {
            // Low places are refilled far more often than high ones, which mixes the lifetimes.
            let reach = frame.random().skewed(self.population.div_ceil(16)..=self.population);
            let place = frame.random().index(reach as usize);
            let dead = std::mem::replace(&mut self.entities[place], spawn(frame)?);
            frame.free(dead.inventory.slot.into_iter().chain([dead.name]).chain(dead.parts))?;
        }
        for _ in 0..turnover * 3 {
            let place = frame.random().index(self.entities.len());
            act(frame, &mut self.entities[place])?;
        }
        for _ in 0..turnover.div_ceil(2) {
            frame.format_text(LABEL)?;
        }
        frame.draw(turnover * 2)
    }
}

fn spawn(frame: &mut FrameBuilder<'_>) -> Result<Entity> {
    let size = frame.random().pick(&[96, 96, 96, 160, 160, 272, 640]);
    let mut parts = vec![frame.alloc(BODY, size)?];
    for _ in 0..frame.random().uniform(1..=4) {
        let size = frame.random().pick(&[24, 32, 48, 56, 72, 120, 200]);
        parts.push(frame.alloc(COMPONENT, size)?);
    }
    if frame.random().one_in(25) {
        parts.push(frame.alloc_in(SKELETON, 2048..=32768)?);
    }
    let mut inventory = Vector::new(INVENTORY, 24);
    let items = frame.random().uniform(0..=6);
    frame.push(&mut inventory, items)?;
    Ok(Entity { parts, name: frame.alloc_in(NAME, 8..=48)?, inventory })
}

fn act(frame: &mut FrameBuilder<'_>, entity: &mut Entity) -> Result<()> {
    match frame.random().uniform(1..=10) {
        1..=2 if entity.inventory.length < MAX_ITEMS => {
            let items = frame.random().skewed(1..=16);
            frame.push(&mut entity.inventory, items)?;
        }
        1..=2 => {
            let full = std::mem::replace(&mut entity.inventory, Vector::new(INVENTORY, 24));
            frame.free(full.slot)?;
        }
        3 => {
            let old = std::mem::replace(&mut entity.name, frame.alloc_in(NAME, 8..=48)?);
            frame.free([old])?;
        }
        4..=6 => {
            let message = frame.alloc_in(MESSAGE, 24..=192)?;
            frame.free_after(2, [message]);
        }
        _ => {
            let string = frame.alloc_in(SCRIPT_STRING, 8..=256)?;
            let frames = frame.random().skewed(1..=64);
            frame.free_after(frames, [string]);
        }
    }
    Ok(())
}
