//! Flaws that are normal in real logs: each kind is counted, and warned of once.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Oddity {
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
pub(super) struct Oddities {
    /// The line being read.
    pub(super) line: u64,
    /// The first line and the count of each kind.
    seen: BTreeMap<Oddity, (u64, u64)>,
}

impl Oddities {
    #[cold]
    pub(super) fn note(&mut self, oddity: Oddity) {
        self.note_at(oddity, self.line);
    }

    /// Notes what only now turns out to be wrong with an earlier line.
    #[cold]
    pub(super) fn note_at(&mut self, oddity: Oddity, line: u64) {
        self.seen.entry(oddity).or_insert((line, 0)).1 += 1;
    }

    /// The calls that the log has, but that the trace lacks or may have wrong.
    pub(super) fn lost_calls(&self) -> u64 {
        use Oddity::{
            CallWithoutResult, MixedLine, ResultWithoutCall, RowAboveHeader, UnknownCall,
        };
        let kinds = [UnknownCall, CallWithoutResult, ResultWithoutCall, MixedLine, RowAboveHeader];
        kinds.iter().filter_map(|kind| self.seen.get(kind)).map(|&(_, count)| count).sum()
    }

    /// Whether the log is known to stop short of its end.
    pub(super) fn is_cut(&self) -> bool {
        self.seen.contains_key(&Oddity::CutLine) || self.seen.contains_key(&Oddity::CutStream)
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        self.seen.iter().map(|(oddity, &(line, count))| {
            let [one, many] = match oddity {
                Oddity::UnknownFree => [
                    "free of an unknown block was skipped",
                    "frees of unknown blocks were skipped",
                ],
                Oddity::UnknownRealloc => [
                    "realloc of an unknown block was read as an allocation",
                    "reallocs of unknown blocks were read as allocations",
                ],
                Oddity::UnknownTouch => [
                    "touch of an unknown block was skipped",
                    "touches of unknown blocks were skipped",
                ],
                Oddity::AllocatedWhileLive => [
                    "allocation named a block that was still live, and replaced it",
                    "allocations named blocks that were still live, and replaced them",
                ],
                Oddity::RealignedRealloc => [
                    "realloc raised its block's alignment, and was read as a free and an allocation",
                    "reallocs raised their block's alignment, and were read as a free and an \
                     allocation",
                ],
                Oddity::UnknownCall => [
                    "call was not understood, and was skipped",
                    "calls were not understood, and were skipped",
                ],
                Oddity::CallWithoutResult => {
                    ["call has no result, and was skipped", "calls have no result, and were skipped"]
                }
                Oddity::ResultWithoutCall => [
                    "block has an address but no call to give its size, and was skipped",
                    "blocks have an address but no call to give their size, and were skipped",
                ],
                Oddity::OtherProcess => [
                    "line of another process was skipped",
                    "lines of other processes were skipped",
                ],
                Oddity::MixedLine => [
                    "call shares its line with another process, and may have the wrong address",
                    "calls share their lines with other processes, and may have the wrong addresses",
                ],
                Oddity::RowAboveHeader => [
                    "call is above the header, and was skipped",
                    "calls are above the header, and were skipped",
                ],
                Oddity::TimeRunsBackwards => {
                    return format!(
                        "time_ns runs backwards in {count} row(s), the first at line {line}; rows \
                         are replayed in the file's order, so sort them by time if that is wrong"
                    );
                }
                Oddity::EmptyTimes => {
                    return "the time_ns column is empty, so the replay has no clock".to_owned();
                }
                Oddity::UnendedRow => {
                    return format!(
                        "line {line} has no line end, and was read; check that its last cell is whole"
                    );
                }
                Oddity::CutLine => {
                    return format!(
                        "the log is cut off at line {line}, which was skipped; if that line is \
                         whole, end it with a newline"
                    );
                }
                Oddity::CutStream => {
                    return format!("the log is cut off at line {line}; the lines before were read");
                }
            };
            match count {
                1 => format!("1 {one} (line {line})"),
                _ => format!("{count} {many} (the first at line {line})"),
            }
        })
    }
}
