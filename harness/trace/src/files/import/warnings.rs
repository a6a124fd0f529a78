//! Flaws that are normal in real logs: each kind is counted, and warned of once.

use std::collections::BTreeMap;

use ImportWarning::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ImportWarning {
    UnknownFree,
    UnknownRealloc,
    UnknownTouch,
    AllocatedWhileLive,
    RealignedRealloc,
    UnknownCall,
    CallWithoutResult,
    ResultWithoutCall,
    OtherProcess,
    MixedLine,
    RowAboveHeader,
    TimeRunsBackwards,
    EmptyTimes,
    UnendedRow,
    CutLine,
    CutStream,
}

#[derive(Default)]
pub(super) struct ImportWarnings {
    /// The line being read.
    pub(super) line: u64,
    seen: BTreeMap<ImportWarning, Occurrences>,
}

struct Occurrences {
    first_line: u64,
    count: u64,
}

impl ImportWarnings {
    #[cold]
    pub(super) fn note(&mut self, warning: ImportWarning) {
        self.note_at(warning, self.line);
    }

    /// Notes what only now turns out to be wrong with an earlier line.
    #[cold]
    pub(super) fn note_at(&mut self, warning: ImportWarning, line: u64) {
        self.seen.entry(warning).or_insert(Occurrences { first_line: line, count: 0 }).count += 1;
    }

    /// The calls that the log has, but that the trace lacks or may have wrong.
    pub(super) fn lost_calls(&self) -> u64 {
        let kinds = [UnknownCall, CallWithoutResult, ResultWithoutCall, MixedLine, RowAboveHeader];
        kinds.iter().filter_map(|kind| self.seen.get(kind)).map(|seen| seen.count).sum()
    }

    /// Whether the log is known to stop short of its end.
    pub(super) fn is_cut(&self) -> bool {
        self.seen.contains_key(&CutLine) || self.seen.contains_key(&CutStream)
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = String> {
        self.seen.iter().map(|(warning, &Occurrences { first_line: line, count })| {
            let counted = |one: &str, many: &str| match count {
                1 => format!("1 {one} (line {line})"),
                _ => format!("{count} {many} (the first at line {line})"),
            };
            match warning {
                UnknownFree => counted(
                    "free of an unknown block was skipped",
                    "frees of unknown blocks were skipped",
                ),
                UnknownRealloc => counted(
                    "realloc of an unknown block was read as an allocation",
                    "reallocs of unknown blocks were read as allocations",
                ),
                UnknownTouch => counted(
                    "touch of an unknown block was skipped",
                    "touches of unknown blocks were skipped",
                ),
                AllocatedWhileLive => counted(
                    "allocation named a block that was still live, and replaced it",
                    "allocations named blocks that were still live, and replaced them",
                ),
                RealignedRealloc => counted(
                    "realloc raised its block's alignment, and was read as a free and an allocation",
                    "reallocs raised their block's alignment, and were read as a free and an \
                     allocation",
                ),
                UnknownCall => counted(
                    "call was not understood, and was skipped",
                    "calls were not understood, and were skipped",
                ),
                CallWithoutResult => counted(
                    "call has no result, and was skipped",
                    "calls have no result, and were skipped",
                ),
                ResultWithoutCall => counted(
                    "block has an address but no call to give its size, and was skipped",
                    "blocks have an address but no call to give their size, and were skipped",
                ),
                OtherProcess => counted(
                    "line of another process was skipped",
                    "lines of other processes were skipped",
                ),
                MixedLine => counted(
                    "call shares its line with another process, and may have the wrong address",
                    "calls share their lines with other processes, and may have the wrong addresses",
                ),
                RowAboveHeader => counted(
                    "call is above the header, and was skipped",
                    "calls are above the header, and were skipped",
                ),
                TimeRunsBackwards => format!(
                    "time_ns runs backwards in {count} row(s), the first at line {line}; rows are \
                     replayed in the file's order, so sort them by time if that is wrong"
                ),
                EmptyTimes => "the time_ns column is empty, so the replay has no clock".to_owned(),
                UnendedRow => format!(
                    "line {line} has no line end, and was read; check that its last cell is whole"
                ),
                CutLine => format!(
                    "the log is cut off at line {line}, which was skipped; if that line is whole, \
                     end it with a newline"
                ),
                CutStream => {
                    format!("the log is cut off at line {line}; the lines before were read")
                }
            }
        })
    }
}
