//! The recorded process's own memory, and how much of it a trace explains.

use serde::{Deserialize, Serialize};
use unheap_report::units::{bytes, percent};

/// Both are `None` unless `unheap record` followed the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecordedProcess {
    pub process_peak_bytes: Option<u64>,
    pub process_memory: Option<MemoryParts>,
}

/// At the largest moment that was looked at closely, which may be below the peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MemoryParts {
    pub total_bytes: u64,
    pub heap_bytes: u64,
    pub heap_share: f64,
    /// The sum of the next four.
    pub outside_heap_bytes: u64,
    pub static_bytes: u64,
    pub stack_bytes: u64,
    pub driver_and_jit_bytes: u64,
    pub unexplained_bytes: u64,
}

/// One use of memory outside the heap.
pub(crate) struct MemoryPart {
    pub(crate) name: &'static str,
    pub(crate) bytes: u64,
}

impl MemoryParts {
    pub(crate) fn outside_heap(&self) -> [MemoryPart; 4] {
        [
            MemoryPart { name: "static data", bytes: self.static_bytes },
            MemoryPart { name: "stacks", bytes: self.stack_bytes },
            MemoryPart { name: "drivers and JITs", bytes: self.driver_and_jit_bytes },
            MemoryPart { name: "unexplained", bytes: self.unexplained_bytes },
        ]
    }
}

impl RecordedProcess {
    /// How much of the memory the trace explains, with no capital and no full stop.
    pub(crate) fn describe(&self) -> Option<String> {
        let peak = self.process_peak_bytes?;
        let Some(parts) = &self.process_memory else {
            return Some(format!("the process held {}, but for what is not known", bytes(peak)));
        };
        let [heap, total] = [parts.heap_bytes, parts.total_bytes].map(bytes);
        let share = percent(parts.heap_share);
        let mut words = format!("the trace explains {heap} ({share}) of the process's {total}");
        let rest = parts.outside_heap().into_iter().filter(|part| part.bytes > 0);
        let rest = Vec::from_iter(rest.map(|part| format!("{} {}", part.name, bytes(part.bytes))));
        if !rest.is_empty() {
            words += &format!("; the rest is {}", rest.join(", "));
        }
        // The total must not pass for a peak that it is well below.
        if peak.saturating_sub(parts.total_bytes) > peak / 20 {
            words += &format!("; at its peak the process held {}", bytes(peak));
        }
        Some(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_is_named_where_the_parts_do_not_stand_for_it() {
        let parts = MemoryParts {
            total_bytes: 100,
            heap_bytes: 100,
            heap_share: 1.0,
            ..MemoryParts::default()
        };
        let words = |peak, process_memory| {
            RecordedProcess { process_peak_bytes: Some(peak), process_memory }.describe().unwrap()
        };
        let whole = "the trace explains 100 B (100%) of the process's 100 B";
        assert_eq!(words(104, Some(parts)), whole);
        assert_eq!(words(200, Some(parts)), format!("{whole}; at its peak the process held 200 B"));
        assert_eq!(words(200, None), "the process held 200 B, but for what is not known");
    }
}
