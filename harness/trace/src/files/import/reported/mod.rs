//! Makes a trace from what a program reported of its own allocators. That takes two readings, since
//! only later reports show that a block was a pool's memory, or outlived its declared lifetime.

mod addresses;
mod events;
mod report;
mod survey;

use addresses::Addresses;
use events::EventMaker;
pub(super) use report::{Address, Report, ReportKind, Reports};
use survey::{Declaration, Survey};

use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::source::Source;
use crate::{Lifetime, Symbols};

const REPORTS_AT_ONCE: usize = 1024;
/// A few blocks are always older than a capture.
const HARMLESS_MISMATCHES: u64 = 50;
const DECLARATIONS_NAMED: usize = 10;

/// Keeps what is read twice in memory up to this size, and beyond that in a temporary file.
pub(super) fn scratch_file() -> tempfile::SpooledTempFile {
    tempfile::spooled_tempfile(32 << 20)
}

/// Windows paths get the separator that all others have.
pub(super) fn with_forward_slashes(path: &[u8]) -> String {
    String::from_utf8_lossy(path).replace('\\', "/")
}

pub(super) struct Reported<R> {
    reports: R,
    /// In this reading.
    count: u64,
    addresses: Addresses,
    survey: Survey,
    /// `None` in the first reading.
    events: Option<EventMaker>,
}

impl<R: Reports> Reported<R> {
    pub(super) fn source(reports: R) -> Box<dyn Source> {
        let (addresses, survey) = Default::default();
        Box::new(Self { reports, count: 0, addresses, survey, events: None })
    }

    fn take(&mut self, report: &Report, builder: &mut TraceBuilder) -> Result<()> {
        let Self { reports, count, addresses, survey, events } = self;
        *count += 1;
        let Some(events) = events else {
            survey.note(*count, report);
            return addresses.apply(report, &mut |change| {
                survey.note_change(report.thread, change);
                Ok(())
            });
        };
        builder.set_time(report.time_ms);
        if !events.knows(report.thread) {
            events.start_thread(
                report.thread,
                reports.thread_name(report.thread),
                survey,
                builder,
            )?;
        }
        let thread = events.mark(*count, report, builder)?;
        addresses.apply(report, &mut |change| events.change(thread, change, survey, builder))
    }

    fn finish(&mut self, builder: &mut TraceBuilder) {
        self.reports.finish(builder);
        builder.pool_bytes = Some(self.addresses.pools.peak_bytes());
        let Survey { backing_blocks, backing_bytes, broken, .. } = &self.survey;
        if *backing_blocks > 0 {
            builder.warnings.push(format!(
                "{backing_blocks} block(s), {backing_bytes} bytes in all, held another allocator's \
                 blocks, and were left out so that no memory counts twice"
            ));
        }
        let mut broken = Vec::from_iter(broken.iter().map(|it| it.why_dropped(&builder.symbols)));
        broken.sort_unstable();
        builder.warnings.extend(broken.into_iter().take(DECLARATIONS_NAMED));
        for (count, what, remedy) in [
            (
                self.addresses.unknown_frees,
                "block(s) were freed that were never reported as allocated",
                "start the capture earlier, and report every allocation",
            ),
            (
                self.addresses.unseen_frees,
                "block(s) had their address used again, with no free reported",
                "report every free before it happens, and every reset of an arena",
            ),
        ] {
            let is_material = count > HARMLESS_MISMATCHES.max(builder.summary.allocations / 100);
            let messages =
                if is_material { &mut builder.partial_reasons } else { &mut builder.warnings };
            messages.extend((count > 0).then(|| format!("{count} {what}; {remedy}")));
        }
    }
}

impl<R: Reports> Source for Reported<R> {
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        for _ in 0..REPORTS_AT_ONCE {
            match self.reports.next(&mut builder.symbols)? {
                Some(report) => self.take(&report, builder)?,
                None if self.events.is_some() => {
                    self.finish(builder);
                    return Ok(false);
                }
                None => {
                    self.survey.finish();
                    self.reports.rewind()?;
                    (self.count, self.addresses) = Default::default();
                    self.events = Some(EventMaker::default());
                }
            }
        }
        Ok(true)
    }

    fn progress(&self) -> f64 {
        (f64::from(u8::from(self.events.is_some())) + self.reports.progress()) / 2.0
    }

    fn held_blocks(&self) -> u64 {
        (self.addresses.entries() + self.survey.entries()) as u64
    }
}

impl Declaration {
    fn why_dropped(self, symbols: &Symbols) -> String {
        let allocator = self.allocator.map_or("", |name| symbols.text(name));
        let lifetime = match self.lifetime {
            Lifetime::Frames(count) => format!("{count} frame(s)"),
            _ => "scope".to_owned(),
        };
        format!(
            "blocks of '{allocator}' outlived their declared {lifetime}, so that lifetime was left \
             out; free or reset them before the mark that ends it"
        )
    }
}
