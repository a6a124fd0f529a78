//! An action game in its steady state. Entities come and go, most within a second and a few after
//! minutes, each with components, a name and an inventory that grows. Live bytes stay level.

use super::world::{Purpose, Vector, World};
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

const BODY: Purpose = Purpose::new("entities", "spawn_entity").aligned(16);
const COMPONENT: Purpose = Purpose::new("entities", "add_component").zeroed();
const NAME: Purpose = Purpose::new("entities", "set_name").aligned(1);
const INVENTORY: Purpose = Purpose::new("entities", "pick_up");
const SKELETON: Purpose = Purpose::new("graphics", "load_skeleton").aligned(64);
const SCRIPT_STRING: Purpose = Purpose::new("script", "concat").aligned(1);
const MESSAGE: Purpose = Purpose::new("script", "post_message").for_frames(2);
const LABEL: Purpose = Purpose::new("ui", "format_label").aligned(1).scoped();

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
    fn play_frame(&mut self, world: &mut World<'_>) -> Result<()> {
        while (self.entities.len() as u64) < self.population {
            self.entities.push(spawn(world)?);
        }
        let turnover = self.population.div_ceil(200);
        for _ in 0..world.dice().uniform(turnover / 2..=turnover + turnover / 2) {
            // Low places are refilled far more often than high ones, which mixes the lifetimes.
            let reach = world.dice().skewed(self.population.div_ceil(16)..=self.population);
            let place = world.dice().index(reach as usize);
            let dead = std::mem::replace(&mut self.entities[place], spawn(world)?);
            world.free(dead.inventory.slot.into_iter().chain([dead.name]).chain(dead.parts))?;
        }
        for _ in 0..turnover * 3 {
            let place = world.dice().index(self.entities.len());
            act(world, &mut self.entities[place])?;
        }
        for _ in 0..turnover.div_ceil(2) {
            world.format_text(LABEL)?;
        }
        world.draw(turnover * 2)
    }
}

fn spawn(world: &mut World<'_>) -> Result<Entity> {
    let size = world.dice().pick(&[96, 96, 96, 160, 160, 272, 640]);
    let mut parts = vec![world.alloc(BODY, size)?];
    for _ in 0..world.dice().uniform(1..=4) {
        let size = world.dice().pick(&[24, 32, 48, 56, 72, 120, 200]);
        parts.push(world.alloc(COMPONENT, size)?);
    }
    if world.dice().one_in(25) {
        parts.push(world.alloc_in(SKELETON, 2048..=32768)?);
    }
    let mut inventory = Vector::new(INVENTORY, 24);
    let items = world.dice().uniform(0..=6);
    world.push(&mut inventory, items)?;
    Ok(Entity { parts, name: world.alloc_in(NAME, 8..=48)?, inventory })
}

fn act(world: &mut World<'_>, entity: &mut Entity) -> Result<()> {
    match world.dice().uniform(1..=10) {
        1..=2 if entity.inventory.length < MAX_ITEMS => {
            let items = world.dice().skewed(1..=16);
            world.push(&mut entity.inventory, items)?;
        }
        1..=2 => {
            world
                .free(std::mem::replace(&mut entity.inventory, Vector::new(INVENTORY, 24)).slot)?;
        }
        3 => {
            let old = std::mem::replace(&mut entity.name, world.alloc_in(NAME, 8..=48)?);
            world.free([old])?;
        }
        4..=6 => {
            let message = world.alloc_in(MESSAGE, 24..=192)?;
            world.free_after(2, [message]);
        }
        _ => {
            let string = world.alloc_in(SCRIPT_STRING, 8..=256)?;
            let frames = world.dice().skewed(1..=64);
            world.free_after(frames, [string]);
        }
    }
    Ok(())
}
