//! Tracy takes a fiber for a thread. An allocator sees only the thread that runs it, which the
//! context switches give.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::Fields;
use super::version::Version;
use crate::error::Result;

struct Switch {
    time: i64,
    thread: u64,
}

/// By fiber, the times at which a thread began to run it.
#[derive(Default)]
pub(super) struct Fibers(FxHashMap<u64, Vec<Switch>>);

impl Fibers {
    /// Reads on from the end of the call stacks.
    pub(super) fn read(file: &mut Fields, wanted: &FxHashSet<u64>) -> Result<Self> {
        let mut fibers = Self::default();
        if wanted.is_empty() {
            return Ok(fibers);
        }
        // The program's own description.
        file.skip_table(9)?;
        skip_frame_images(file)?;
        let wakeup_bytes = file.version.bytes_since(Version::WAKEUP_CPUS, 1);
        file.each(|file| {
            let (id, mut clock) = (file.u64()?, 0);
            if !wanted.contains(&id) {
                return file.skip_table(3 * 8 + 3 + 8 + wakeup_bytes);
            }
            file.each(|file| {
                let [_wakeup, time, _end] =
                    [file.time(&mut clock)?, file.time(&mut clock)?, file.time(&mut clock)?];
                // A core, a reason and a state.
                file.skip(3)?;
                fibers.0.entry(id).or_default().push(Switch { time, thread: file.u64()? });
                file.skip(wakeup_bytes)
            })
        })?;
        Ok(fibers)
    }

    pub(super) fn knows(&self, fiber: u64) -> bool {
        self.0.contains_key(&fiber)
    }

    /// Each thread that ran some fiber, perhaps many times.
    pub(super) fn threads(&self) -> impl Iterator<Item = u64> {
        self.0.values().flatten().map(|switch| switch.thread)
    }

    /// A thread that is no fiber stands for itself.
    pub(super) fn thread_of(&self, id: u64, time: i64) -> u64 {
        let Some(switches) = self.0.get(&id) else { return id };
        switches[switches.partition_point(|it| it.time <= time).saturating_sub(1)].thread
    }
}

fn skip_frame_images(file: &mut Fields) -> Result<()> {
    let dictionary_bytes = file.number::<4>()?;
    file.skip(dictionary_bytes)?;
    file.each(|file| {
        let (width, height) = (file.number::<2>()?, file.number::<2>()?);
        // A flag, and 4 bits for each pixel.
        file.skip(1 + width * height / 2)
    })
}
