//! The second reading, which makes the events.

use rustc_hash::FxHashMap;

use super::addresses::Change;
use super::report::{Report, ReportKind};
use super::survey::{Declaration, Survey};
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Lifetime, Slot, ThreadId};

struct LiveThread {
    id: ThreadId,
    last_report: u64,
    open_scopes: usize,
}

#[derive(Default)]
pub(super) struct EventMaker {
    /// By index of a live block. One that backs a pool has none.
    slots: Vec<Option<Slot>>,
    threads: FxHashMap<u64, LiveThread>,
    /// The threads that have made their last report. These sources do not say when a thread ends,
    /// so it is taken to live until another starts: a pool of workers stays, and short threads go.
    finished: Vec<ThreadId>,
}

impl EventMaker {
    pub(super) fn knows(&self, thread: u64) -> bool {
        self.threads.contains_key(&thread)
    }

    pub(super) fn start_thread(
        &mut self,
        thread: u64,
        name: Option<&str>,
        survey: &Survey,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        self.finished.drain(..).try_for_each(|id| builder.end_thread(id))?;
        let id = builder.start_thread()?;
        if let Some(name) = name.map(|name| builder.symbols.intern(name)) {
            builder.symbols.name_thread(id, name);
        }
        let last_report = survey.threads[&thread].last_report;
        self.threads.insert(thread, LiveThread { id, last_report, open_scopes: 0 });
        Ok(())
    }

    /// Adds the event of a report that is about no block, and returns the report's thread.
    pub(super) fn mark(
        &mut self,
        number: u64,
        report: &Report,
        builder: &mut TraceBuilder,
    ) -> Result<ThreadId> {
        let thread = self.threads.get_mut(&report.thread).expect("it has been started");
        match report.kind {
            ReportKind::Frame => builder.frame(thread.id)?,
            ReportKind::Phase(phase) => builder.begin_phase(thread.id, phase)?,
            ReportKind::ScopeBegin => {
                thread.open_scopes += 1;
                builder.begin_scope(thread.id)?;
            }
            ReportKind::ScopeEnd if thread.open_scopes > 0 => {
                thread.open_scopes -= 1;
                builder.end_scope(thread.id)?;
            }
            _ => {}
        }
        let may_end = thread.open_scopes == 0 && thread.id.index() > 0;
        self.finished.extend((may_end && number == thread.last_report).then_some(thread.id));
        Ok(thread.id)
    }

    pub(super) fn change(
        &mut self,
        thread: ThreadId,
        change: Change,
        survey: &Survey,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        match change {
            Change::Alloc { index, number, mut block } => {
                let declaration =
                    Declaration { allocator: block.allocator, lifetime: block.lifetime };
                if block.lifetime != Lifetime::Heap && survey.broken.contains(&declaration) {
                    block.lifetime = Lifetime::Heap;
                }
                let slot = (!survey.is_backing(number)).then(|| builder.alloc(thread, block));
                self.slots.resize(self.slots.len().max(index + 1), None);
                self.slots[index] = slot.transpose()?;
                Ok(())
            }
            Change::Realloc { index, block } => self.slots[index].map_or(Ok(()), |slot| {
                builder.realloc(thread, slot, block.size, block.size, block.site)
            }),
            Change::Free { index } => {
                self.slots[index].map_or(Ok(()), |it| builder.free(thread, it))
            }
            Change::Backs { .. } => Ok(()),
        }
    }
}
