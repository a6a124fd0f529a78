//! Sites and cures, as people read them.

use super::{Advice, Advised, Cures, Kind, Location, Subject};
use crate::units::{bytes, count, counted, percent};

/// A name is cut to this many characters. The JSON has all of it.
const LONGEST_NAME: usize = 72;
/// A block so small is better held by value.
const TINY: u64 = 32;

impl Location {
    /// Without its parameters, which the line makes needless.
    pub(super) fn name(&self) -> String {
        let name = self.function.replace("(anonymous namespace)::", "");
        let name = match name.split_once('(') {
            Some((start, _)) if !start.is_empty() && !start.ends_with("operator") => start,
            _ => &name,
        };
        match name.char_indices().nth(LONGEST_NAME) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name.to_owned(),
        }
    }

    pub(super) fn words(&self) -> String {
        let last = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let place = match (&self.file, self.line, &self.module, self.offset) {
            (Some(file), Some(line), ..) => format!("{}:{line}", last(file)),
            (.., Some(module), Some(offset)) => format!("{}+{offset:#x}", last(module)),
            _ => return self.name(),
        };
        if place == self.function { place } else { format!("{} at {place}", self.name()) }
    }

    pub(super) fn is_unnamed(&self) -> bool {
        self.offset.is_some_and(|offset| self.function.ends_with(&format!("+{offset:#x}")))
    }
}

impl Subject {
    pub(super) fn name(&self) -> String {
        match self.kind {
            Kind::Tag => format!("tag {}", self.location.name()),
            _ => self.location.name(),
        }
    }

    pub(super) fn words(&self) -> String {
        if self.kind == Kind::Site { self.location.words() } else { self.name() }
    }
}

impl Advised {
    /// The size of its cure.
    pub(super) fn measure(&self) -> String {
        let Cures { frame_arena, inline, pool, reserve, leak } = self.cures;
        let measure = match self.advice {
            Advice::FrameArena => frame_arena.map(|it| bytes(it.worst_bytes)),
            Advice::Inline => inline.map(|it| bytes(it.buffer_bytes)),
            Advice::Pool => {
                pool.map(|it| format!("{} × {}", count(it.capacity), bytes(it.block_bytes)))
            }
            Advice::Reserve => reserve.map(|it| bytes(it.capacity_bytes)),
            Advice::Leak => leak.map(|it| format!("+{}", bytes(it.grown_bytes))),
            Advice::Keep => None,
        };
        measure.unwrap_or_default()
    }

    /// Where it is, what it does, and what to do about it.
    pub(super) fn prescription(&self) -> String {
        let mut text = self.subject.words();
        if let Some(caller) = self.subject.callers.first() {
            text += &format!(", mostly from {}", caller.words());
        }
        text += &format!(". {}", self.cure().unwrap_or_default());
        if let Some(place) = self.grown_at.as_ref().filter(|_| self.advice == Advice::Reserve) {
            text += &format!(" They grow in {}.", place.words());
        }
        let next_step = match self.cures {
            _ if self.advice != Advice::Reserve => None,
            Cures { inline: Some(it), .. } => {
                Some(format!("{} on the stack", bytes(it.buffer_bytes)))
            }
            Cures { frame_arena: Some(_), .. } => Some("a frame arena".to_owned()),
            _ => None,
        };
        text + &next_step.map_or(String::new(), |it| format!(" Then {it} would spare the rest."))
    }

    fn cure(&self) -> Option<String> {
        let blocks = counted(self.buffers, "block");
        Some(match self.advice {
            Advice::FrameArena => {
                let it = self.cures.frame_arena?;
                let [usual, worst] = [it.p99_bytes, it.worst_bytes].map(bytes);
                let escapes = exceptions(it.escape_share, "outlive their frame, and need the heap");
                format!(
                    "Its {blocks} die in their frame. Take them from a frame arena: {usual} holds \
                     99% of the frames that use it, and {worst} the worst.{escapes}"
                )
            }
            Advice::Inline => {
                let it = self.cures.inline?;
                format!(
                    "Its {blocks} die soon, in stack order. Use a buffer of {} on the stack.{}{}",
                    bytes(it.buffer_bytes),
                    exceptions(it.spill_rate, "are larger, and would spill"),
                    exceptions(it.escape_share, "live longer, and need the heap"),
                )
            }
            Advice::Pool if self.cures.pool?.capacity == 1 => format!(
                "Its {blocks} are of one size, and live one at a time. Keep one of {}, and use it again.",
                bytes(self.cures.pool?.block_bytes),
            ),
            Advice::Pool => {
                let it = self.cures.pool?;
                format!(
                    "Its {blocks} are of one size, and come and go. Use a pool of {} × {}{}.{}{}",
                    count(it.capacity),
                    bytes(it.block_bytes),
                    if it.block_bytes <= TINY {
                        ", or hold each by value in its owner"
                    } else {
                        ""
                    },
                    exceptions(it.spill_rate, "are larger, and would spill"),
                    if it.is_shared {
                        " Other threads free them, so it must be shared."
                    } else {
                        ""
                    },
                )
            }
            Advice::Reserve => {
                let it = self.cures.reserve?;
                format!(
                    "It grows {} {}. Reserve {} at the start, which spares {} of that.",
                    counted(self.buffers, "buffer"),
                    counted(it.growths, "time"),
                    bytes(it.capacity_bytes),
                    percent(it.spared_share),
                )
            }
            Advice::Leak => {
                let it = self.cures.leak?;
                let rate = it
                    .bytes_per_frame
                    .map(|rate| format!(", or {} a frame", bytes(rate.ceil() as u64)));
                format!(
                    "Its live bytes rise all along: by {}{}. Free them or bound them, unless the \
                     world was still being built.",
                    bytes(it.grown_bytes),
                    rate.unwrap_or_default(),
                )
            }
            Advice::Keep => return None,
        })
    }
}

fn exceptions(share: f64, what: &str) -> String {
    match share {
        ..=0.0 => String::new(),
        ..0.001 => format!(" Under 0.1% {what}."),
        _ => format!(" {} {what}.", percent(share)),
    }
}
