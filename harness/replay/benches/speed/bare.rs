//! The least that a replay could cost: a loop over a decoded array that calls `malloc` itself, on
//! one thread of a fresh process. It shares no code with the harness's loop.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Instant;

use tempfile::NamedTempFile;
use unheap_backends::Spec;
use unheap_trace::build::LiveWriter;
use unheap_trace::{Action, Lifetime, Trace};

use crate::Result;

pub(crate) const FLAG: &str = "--bare-loop";

const MALLOC: u32 = 0;
const CALLOC: u32 = 1;
const REALLOC: u32 = 2;
const FREE: u32 = 3;
/// Any higher kind is an alignment.
const MALLOC_ALIGN: u32 = 16;

/// A trace's calls as the loop will make them. Threads cost an allocator more, and are not the
/// harness's doing.
pub(crate) fn on_one_thread(mut trace: Trace) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let mut out = LiveWriter::new(BufWriter::new(file.as_file()), trace.origin())?;
    let thread = out.builder.start_thread()?;
    while let Some(batch) = trace.next_batch()? {
        for event in batch.events {
            match event.action {
                Action::Alloc(_, mut block) => {
                    (block.site, block.tag, block.allocator) = (None, None, None);
                    block.lifetime = Lifetime::Heap;
                    out.builder.alloc(thread, block)?;
                }
                Action::Realloc(slot, to) => {
                    out.builder.realloc(thread, slot, to.size, to.touched, None)?
                }
                Action::Free(slot) => out.builder.free(thread, slot)?,
                _ => {}
            }
        }
        out.write_pending()?;
    }
    out.finish(&[])?;
    Ok(file)
}

/// A file of calls: a size, a slot and a kind.
pub(crate) struct Array(File);

impl Array {
    pub(crate) fn of(mut trace: Trace) -> Result<Self> {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        while let Some(batch) = trace.next_batch()? {
            for event in batch.events {
                let (size, slot, kind) = match event.action {
                    Action::Alloc(slot, block) => match block.align_or_natural().bytes() as u32 {
                        align if align > MALLOC_ALIGN => (block.size, slot, align),
                        _ => (block.size, slot, if block.zeroed { CALLOC } else { MALLOC }),
                    },
                    Action::Realloc(slot, block) => (block.size, slot, REALLOC),
                    Action::Free(slot) => (0, slot, FREE),
                    _ => continue,
                };
                out.write_all(&size.max(1).to_ne_bytes())?;
                out.write_all(&(u64::from(kind) << 32 | slot.index() as u64).to_ne_bytes())?;
            }
        }
        Ok(Self(out.into_inner()?))
    }

    pub(crate) fn loop_ns(&self, spec: &Spec) -> Result<f64> {
        let mut file = self.0.try_clone()?;
        file.rewind()?;
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.arg(FLAG).envs(spec.environment()).stdin(file).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }
}

pub(crate) fn run_in_child() -> Result<()> {
    let mut bytes = Vec::new();
    File::from(io::stdin().as_fd().try_clone_to_owned()?).read_to_end(&mut bytes)?;
    let calls = bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter().map(|words| {
        let [size, rest] = words.map(u64::from_ne_bytes);
        (size as usize, rest as u32 as usize, (rest >> 32) as u32)
    });
    let slots = calls.clone().map(|(_, slot, _)| slot + 1).max().unwrap_or(0);
    // Not null, so that its pages are written before the clock starts.
    let mut blocks = vec![std::ptr::dangling_mut(); slots];
    let start = Instant::now();
    for (size, slot, kind) in calls {
        // SAFETY: the trace is valid, so the slot is in the table, and is live when it is used.
        unsafe {
            let block = blocks.get_unchecked_mut(slot);
            match kind {
                MALLOC => *block = libc::malloc(size),
                CALLOC => *block = libc::calloc(1, size),
                REALLOC => *block = libc::realloc(*block, size),
                FREE => libc::free(*block),
                align => _ = libc::posix_memalign(block, align as usize, size),
            }
        }
    }
    println!("{}", start.elapsed().as_nanos());
    std::hint::black_box(blocks);
    Ok(())
}
