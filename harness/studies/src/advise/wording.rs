//! Sites and cures, as people read them.

use unheap_report::Cell;
use unheap_report::units::{bytes, capacity, count, counted, percent};

use super::result::{Advice, AdviceTarget, Cures, RuledOut, SiteAdvice};
use crate::shared::result::{HolderKind, Location};

/// A block so small is better held by value.
const TINY: u64 = 32;

impl AdviceTarget {
    pub(super) fn name(&self) -> String {
        match self.kind {
            HolderKind::Tag => format!("tag {}", self.location.name()),
            _ => match self.path().last() {
                Some(caller) => format!("{} from {}", self.location.name(), caller.name()),
                None if self.is_remainder => format!("{} from other callers", self.location.name()),
                None => self.location.name(),
            },
        }
    }

    /// The same with its line, for a table.
    pub(super) fn name_and_line(&self) -> String {
        self.name().replacen(&self.location.name(), &self.location.words(), 1)
    }

    /// The callers that the advice is limited to, from the innermost.
    fn path(&self) -> &[Location] {
        &self.callers[..self.callers.len().min(self.required_callers as usize)]
    }

    pub(super) fn words(&self) -> String {
        let path: Vec<_> = self.path().iter().map(Location::words).collect();
        match self.location.words() {
            _ if self.kind != HolderKind::Site => self.name(),
            site if self.is_remainder => format!("{site}, from its other callers"),
            site if path.is_empty() => site,
            site => format!("{site}, only when called from {}", path.join(", called from ")),
        }
    }
}

impl SiteAdvice {
    /// The size of its cure.
    pub(super) fn measure(&self) -> Cell {
        let Cures { frame_arena, inline, pool, reserve, leak } = self.cures;
        let measure = match self.advice {
            Advice::FrameArena => frame_arena.map(|it| Cell::capacity(it.worst_bytes)),
            Advice::Inline => inline.map(|it| Cell::capacity(it.buffer_bytes)),
            Advice::Pool => pool.map(|it| {
                let text = format!("{} × {}", count(it.capacity), capacity(it.block_bytes));
                Cell::figure(text, it.capacity as f64 * it.block_bytes as f64)
            }),
            Advice::Reserve => reserve.map(|it| Cell::capacity(it.capacity_bytes)),
            Advice::Leak => {
                leak.map(|it| Cell::signed(it.grown_bytes as f64, |it| Cell::bytes(it as u64)))
            }
            Advice::Keep => None,
        };
        measure.unwrap_or_default()
    }

    /// Where it is, what it does, and what to do about it.
    pub(super) fn advice_in_words(&self) -> String {
        let (mut text, has_path) = (self.subject.words(), !self.subject.path().is_empty());
        if let Some(caller) = self.subject.callers.first().filter(|_| !has_path) {
            text += &format!(", mostly from {}", caller.words());
        }
        text += &format!(". {}", self.cure().unwrap_or_default());
        text.extend(self.code().map(|code| format!(" {code}")));
        if has_path && self.advice.is_a_move() {
            text += " That is not safe for the site's other callers.";
        }
        if let Some(place) = self.grown_at.as_ref().filter(|_| self.advice == Advice::Reserve) {
            text += &format!(" They grow in {}.", place.words());
        }
        let next_step = match self.cures {
            _ if self.advice != Advice::Reserve => None,
            Cures { inline: Some(it), .. } => {
                Some(format!("{} on the stack", capacity(it.buffer_bytes)))
            }
            Cures { frame_arena: Some(_), .. } => Some("a frame arena".to_owned()),
            _ => None,
        };
        text.extend(next_step.map(|it| format!(" Then {it} would spare the rest.")));
        let ruled_out = self.ruled_out.filter(|_| self.advice != Advice::Leak);
        text.extend(ruled_out.map(|it| format!(" {}", it.words())));
        text
    }

    pub(super) fn cure(&self) -> Option<String> {
        let blocks = counted(self.buffers, "block");
        Some(match self.advice {
            Advice::FrameArena => {
                let it = self.cures.frame_arena?;
                let [usual, worst] = [it.p99_bytes, it.worst_bytes].map(capacity);
                let escapes = exceptions(it.escape_share, "outlive their frame, and need the heap");
                format!(
                    "Its {blocks} die in their frame. Take them from a frame arena: {usual} holds \
                     99% of the frames that use it, and {worst} the worst.{escapes}"
                )
            }
            Advice::Inline => {
                let it = self.cures.inline?;
                let at_once = match self.peak_live_blocks {
                    most @ 2.. if it.escape_share == 0.0 => {
                        format!(" Up to {} live at once, and each needs its own.", count(most))
                    }
                    _ => String::new(),
                };
                format!(
                    "Its {blocks} die soon, in stack order. Use a buffer of {}, on the stack of the \
                     function that frees them.{at_once}{}{}",
                    capacity(it.buffer_bytes),
                    exceptions(it.spill_rate, "are larger, and must still go to the heap"),
                    exceptions(it.escape_share, "live longer, and need the heap"),
                )
            }
            Advice::Pool => {
                let it = self.cures.pool?;
                let (most, size) = (count(it.capacity), capacity(it.block_bytes));
                let cure = match (it.capacity, it.block_bytes) {
                    (1, _) => format!("live one at a time. Keep one of {size}, and use it again"),
                    (_, ..=TINY) => format!(
                        "come and go. Use a pool of {most} × {size}, or hold each by value in its owner"
                    ),
                    _ => format!("come and go. Use a pool of {most} × {size}"),
                };
                format!(
                    "Its {blocks} are of one size, and {cure}.{}{}",
                    exceptions(it.spill_rate, "are larger, and would spill"),
                    if it.is_shared { " Several threads would share it." } else { "" },
                )
            }
            Advice::Reserve => {
                let it = self.cures.reserve?;
                format!(
                    "It grows {} {}. Reserve {} at the start, which spares {} of that.",
                    counted(self.buffers, "buffer"),
                    counted(it.growths, "time"),
                    capacity(it.capacity_bytes),
                    percent(it.spared_share),
                )
            }
            Advice::Leak => {
                let it = self.cures.leak?;
                let rate = it.bytes_per_frame.map(|rate| bytes(rate.ceil() as u64));
                let rate = rate.map(|rate| format!(", or {rate} a frame"));
                format!(
                    "It leaks: play gains {} here{}. Free those blocks, or set a limit on them.",
                    bytes(it.grown_bytes),
                    rate.unwrap_or_default(),
                )
            }
            Advice::Keep if self.buffers == 0 => {
                "Play only frees or resizes its blocks.".to_owned()
            }
            Advice::Keep => format!("No arena, pool or buffer suits its {blocks}."),
        })
    }
}

impl RuledOut {
    fn words(self) -> String {
        let (cure, fault, harm) = match self.advice {
            Advice::FrameArena => ("A frame arena", "outlive their frame", "a use after free"),
            Advice::Inline => ("A stack buffer", "do not die in stack order", "a use after free"),
            _ => ("A pool", "are larger than the rest", "an overflow"),
        };
        let (escapes, buffers) = (count(self.escapes), counted(self.buffers, "block"));
        format!("{cure} would be {harm}: {escapes} of its {buffers} in the whole run {fault}.")
    }
}

fn exceptions(share: f64, what: &str) -> String {
    match share {
        ..=0.0 => String::new(),
        ..0.001 => format!(" Under 0.1% {what}."),
        _ => format!(" {} {what}.", percent(share)),
    }
}
