//! Generated workloads, a file each. A seed means the same trace in every release.

mod churn;
mod frame;
mod levels;
mod paths;
mod random;
mod spikes;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Origin;
use crate::builder::TraceBuilder;
use crate::error::{Result, invalid};
use crate::source::Source;
use frame::{FrameBuilder, GameState};

/// A kind of generated trace, as [`Trace::workload`](crate::Trace::workload) takes them.
#[derive(Debug)]
pub struct Workload {
    /// The name that selects it.
    pub name: &'static str,
    /// What it models.
    pub about: &'static str,
    own_options: &'static [WorkloadOption],
    start: fn(&OptionValues) -> Box<dyn Game>,
}

/// A number that shapes a [`Workload`].
#[derive(Debug)]
#[non_exhaustive]
pub struct WorkloadOption {
    /// The key that sets it.
    pub name: &'static str,
    /// What it changes.
    pub about: &'static str,
    /// Its value when not set.
    pub default: u64,
    /// The values that it may take.
    pub range: RangeInclusive<u64>,
}

const SEED: WorkloadOption =
    WorkloadOption { name: "seed", about: "picks the trace", default: 1, range: 0..=u64::MAX };
const FRAMES: WorkloadOption = WorkloadOption {
    name: "frames",
    about: "length, at 16 ms a frame",
    default: 600,
    range: 1..=250_000_000,
};

static ALL: [Workload; 4] = [spikes::WORKLOAD, churn::WORKLOAD, paths::WORKLOAD, levels::WORKLOAD];

/// Every workload.
pub fn workloads() -> &'static [Workload] {
    &ALL
}

/// The logic of a modelled game.
trait Game {
    fn play_frame(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()>;
}

/// The options that were set, by name.
struct OptionValues(BTreeMap<&'static str, u64>);

impl OptionValues {
    fn get(&self, option: &WorkloadOption) -> u64 {
        self.0.get(option.name).copied().unwrap_or(option.default)
    }
}

impl Workload {
    /// Its options, of which `seed` and `frames` are common to all workloads.
    pub fn options(&self) -> impl Iterator<Item = &'static WorkloadOption> + use<> {
        [&SEED, &FRAMES].into_iter().chain(self.own_options)
    }

    fn parse(&self, arguments: &str) -> Result<OptionValues> {
        let mut settings = OptionValues(BTreeMap::new());
        for argument in arguments.split(',').filter(|argument| !argument.trim().is_empty()) {
            let (key, value) = argument.split_once('=').unwrap_or((argument, ""));
            let Some(option) = self.options().find(|option| option.name == key.trim()) else {
                let known: Vec<_> = self.options().map(|option| option.name).collect();
                return Err(invalid!("there is no option {key:?}; use {}", known.join(", ")));
            };
            let WorkloadOption { name, range, .. } = option;
            let number = value.trim().parse().ok().filter(|number| range.contains(number));
            let Some(number) = number else {
                let (low, high) = (range.start(), range.end());
                return Err(invalid!(
                    "{name} cannot be {value:?}; use a number from {low} to {high}"
                ));
            };
            if settings.0.insert(option.name, number).is_some() {
                return Err(invalid!("{name} is set twice; keep one"));
            }
        }
        Ok(settings)
    }
}

pub(crate) fn find(spec: &str) -> Option<(&'static Workload, &str)> {
    let (name, arguments) = spec.split_once(':').unwrap_or((spec, ""));
    Some((ALL.iter().find(|workload| workload.name == name)?, arguments))
}

pub(crate) fn names() -> String {
    ALL.each_ref().map(|workload| workload.name).join(", ")
}

pub(crate) fn open(spec: &str) -> Result<(Origin, Box<dyn Source>)> {
    let (workload, arguments) =
        find(spec).ok_or_else(|| invalid!("no such workload; use one of {}", names()))?;
    let settings = workload.parse(arguments)?;
    let spell = |option: &WorkloadOption| format!("{}={}", option.name, settings.get(option));
    let spelled = Vec::from_iter(workload.options().map(spell));
    let command = Some(format!("{}:{}", workload.name, spelled.join(",")));
    let generator = Generator {
        game: (workload.start)(&settings),
        state: GameState::new(settings.get(&SEED)),
        played: 0,
        frames: settings.get(&FRAMES),
    };
    Ok((Origin { command, ..Origin::new("workload", &[]) }, Box::new(generator)))
}

struct Generator {
    game: Box<dyn Game>,
    state: GameState,
    played: u64,
    frames: u64,
}

impl Source for Generator {
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        let mut frame = FrameBuilder::begin(&mut self.state, builder)?;
        self.game.play_frame(&mut frame)?;
        frame.end()?;
        self.played += 1;
        Ok(self.played < self.frames)
    }

    fn progress(&self) -> f64 {
        self.played as f64 / self.frames as f64
    }
}
