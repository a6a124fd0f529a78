//! What does a trace hold?

mod names;
mod options;
mod range;
mod view;

use names::NameTotals;
use options::Options;
use unheap_replay::StoredTrace;
use unheap_trace::{Action, Phase, Symbols, Trace};

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::load::{attach_phases, check_frames};
use crate::shared::phases::{FrameChoice, PhaseFinder};
use crate::shared::progress::{Progress, open};
use crate::shared::result::{PhaseMark, Stat};
use crate::shared::summary::sum_up;

/// One name can be in every mark, so without these a tiny file could fill the memory.
const MOST_PHASES: usize = 10_000;
const LONGEST_LEVEL_NAME: usize = 1024;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Stat;

    fn inputs(&self) -> Vec<String> {
        vec![self.trace.clone()]
    }

    /// Reads a trace, and sums it up: all of it, unless --frames chooses a part.
    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Stat> {
        let (name, progress) = (&self.trace, &host.progress());
        let mut trace = open(name, progress)?;
        let Some(frames) = self.frames.filter(|&it| it != FrameChoice::All) else {
            return Ok(sum_up_in_full(name, trace, self.frames.unwrap_or_default(), &**progress)?);
        };
        // A part takes two readings, and a pipe allows one.
        let stored = StoredTrace::new(&mut trace)?;
        let stat = sum_up_in_full(name, stored.open()?, frames, &**progress)?;
        check_frames(&stat, frames)?;
        let play = stat.play.clone().unwrap_or_default();
        Ok(range::narrow(Stat { duration_ns: play.duration_ns(), ..stat }, stored.open()?, &play)?)
    }
}

fn sum_up_in_full(
    name: &str,
    mut trace: Trace,
    frames: FrameChoice,
    progress: &dyn Progress,
) -> Result<Stat, Error> {
    let mut finder = PhaseFinder::new(frames);
    let (mut tags, mut allocators) = (NameTotals::default(), NameTotals::default());
    let (mut phases, mut frame) = (Vec::new(), 0);
    // A walk would keep every live block, which most traces give no reason to.
    while let Some(batch) = trace.next_batch()? {
        for (number, event) in batch.numbered() {
            finder.add(event);
            tags.add(&event.action, |block| block.tag);
            allocators.add(&event.action, |block| block.allocator);
            match event.action {
                Action::Frame => frame += 1,
                Action::Phase(phase) if phases.len() < MOST_PHASES => {
                    phases.push(phase_mark(phase, frame, number, batch.symbols));
                }
                _ => {}
            }
        }
    }
    if frame == 0 {
        phases.iter_mut().for_each(|mark| mark.frame = None);
    }
    let [tags, allocators] = [tags, allocators].map(|it| Some(it.largest_first(trace.symbols())));
    let mut stat =
        Stat { phases: Some(phases), tags, allocators, ..sum_up(name, &trace, progress) };
    attach_phases(&mut stat, &finder.finish(&trace), progress);
    Ok(stat)
}

fn phase_mark(phase: Phase, frame: u64, event: u64, symbols: &Symbols) -> PhaseMark {
    let (phase, name) = match phase {
        Phase::Loading => ("loading", None),
        Phase::Play => ("play", None),
        Phase::Level(name) => ("level", Some(symbols.text(name))),
        _ => ("other", None),
    };
    let name = name.map(|name| name.chars().take(LONGEST_LEVEL_NAME).collect());
    PhaseMark { phase: phase.into(), name, frame: Some(frame), event }
}
