//! Bounds on the tables that a trace makes its readers keep. A few compressed bytes can describe
//! more blocks or sites than any machine could hold.

use crate::builder::TraceBuilder;
use crate::error::{Result, invalid};
use crate::source::Source;

const MAX_STACK_DEPTH: u16 = 16_384;
/// What the hungriest command keeps for a live block, a site or a name, besides the name's text.
const ENTRY_BYTES: u64 = 320;
/// The same for a frame, or a thread that has ended.
const MARK_BYTES: u64 = 64;

#[derive(Clone, Default)]
pub(crate) struct TableLimits {
    pub(crate) memory_bytes: Option<u64>,
    /// The stack depth of each site that has been checked.
    depths: Vec<u16>,
}

impl TableLimits {
    pub(crate) fn check(&mut self, builder: &TraceBuilder, source: &dyn Source) -> Result<()> {
        let TraceBuilder { symbols, summary, .. } = builder;
        for site in &symbols.sites[self.depths.len()..] {
            let depth = site.caller.map_or(0, |caller| self.depths[caller.index()]) + 1;
            if depth > MAX_STACK_DEPTH {
                return Err(invalid!(
                    "a call stack is over {MAX_STACK_DEPTH} frames deep; record shorter stacks"
                ));
            }
            self.depths.push(depth);
        }

        let (blocks, frames) = (summary.peak_live_blocks.max(source.held_blocks()), summary.frames);
        let sites = (symbols.sites.len() + symbols.names.len() + symbols.build_ids.len()) as u64;
        // A `.uht` file names its threads before they start.
        let threads = summary.started_threads.max(symbols.threads.len() as u64);
        let needed = (blocks + sites) * ENTRY_BYTES
            + (frames + threads + summary.phase_marks) * MARK_BYTES
            + symbols.text_bytes as u64;
        match self.memory_bytes {
            Some(free) if needed > free => Err(invalid!(
                "needs more than the {} MiB of memory that is free: so far it has {blocks} live \
                 blocks, {sites} sites and names, {frames} frames and {threads} threads; check \
                 that frees are logged, or use a larger machine",
                free >> 20
            )),
            _ => Ok(()),
        }
    }
}
