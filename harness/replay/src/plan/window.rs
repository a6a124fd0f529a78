//! One turn's work, in 8 bytes an op. A game asks for the same few blocks again and again, so all of
//! an op but its cell is kept once, as a *shape*.

use super::mixing::Mixing;
use crate::protocol::{Call, Op, Run, WINDOW, Work};
use crate::selection::Part;

const RECALLED_BITS: u32 = 12;

/// An op, with what only the parent and some passes need to know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Planned {
    pub(crate) op: Op,
    pub(crate) touched: u64,
    /// The event's number, from 1.
    pub(crate) event: u64,
}

/// A [`Planned`], as part of one window.
#[derive(Clone, Copy)]
pub(super) struct Packed {
    cell: u32,
    shape: u16,
    /// Counted from the window's first.
    event: u16,
}

const _: () = assert!(WINDOW <= 1 << u16::BITS);

/// Ops of different frames are never out of order.
#[derive(Clone, Default)]
pub(crate) struct Window {
    pub(super) packed: Vec<Packed>,
    /// Ops whose cell is 0, with their touched bytes.
    pub(super) shapes: Vec<(Op, u64)>,
    pub(crate) runs: Vec<Run>,
    /// For each op, the game's own nanoseconds before it. Empty unless threads run at once.
    pub(crate) pauses: Vec<u32>,
    pub(crate) header: Header,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub(super) first_event: u64,
    pub(crate) part: Part,
    pub(crate) mixing: Mixing,
}

impl Planned {
    /// Brings a count of the live touched bytes up to date.
    #[inline]
    pub(crate) fn count_touched(&self, touched_bytes: &mut u64) {
        match self.op.call.is_some_and(Call::writes) {
            true => *touched_bytes += self.touched,
            false => *touched_bytes -= self.touched,
        }
    }
}

impl Window {
    pub(crate) fn ops(&self) -> impl ExactSizeIterator<Item = Planned> {
        self.packed.iter().map(|&packed| self.unpack(packed))
    }

    /// Those of one run, with their places in the window.
    pub(crate) fn ops_of(
        &self,
        run: &Run,
    ) -> impl Iterator<Item = (usize, Planned)> + Clone + use<'_> {
        run.ops().map(|index| (index, self.unpack(self.packed[index])))
    }

    pub(crate) fn op(&self, index: u64) -> Option<Planned> {
        self.packed.get(index as usize).map(|&packed| self.unpack(packed))
    }

    /// That of its last op, or 0.
    pub(crate) fn last_event(&self) -> u64 {
        self.packed.last().map_or(0, |&packed| self.unpack(packed).event)
    }

    /// Adds a step in which the main thread does something other than calls.
    pub(super) fn push_chore(&mut self, work: Work) {
        self.runs.push(Run {
            lane: 0,
            is_probed: false,
            work,
            step_end: self.runs.len() as u32 + 1,
        });
    }

    pub(super) fn restart(&mut self, first_event: u64) {
        self.packed.clear();
        self.shapes.clear();
        self.runs.clear();
        self.header.first_event = first_event;
    }

    #[inline(always)]
    pub(super) fn unpack(&self, Packed { cell, shape, event }: Packed) -> Planned {
        let (op, touched) = self.shapes[usize::from(shape)];
        Planned {
            op: Op { cell, ..op },
            touched,
            event: self.header.first_event + u64::from(event),
        }
    }
}

/// Recalls where a shape may be, by its hash. A shape that it has forgotten is merely kept twice.
pub(super) struct Packer(Box<[u16; 1 << RECALLED_BITS]>);

impl Packer {
    pub(super) fn new() -> Self {
        Self(Box::new([0; 1 << RECALLED_BITS]))
    }

    #[inline(always)]
    pub(super) fn pack(
        &mut self,
        Planned { op, touched, event }: Planned,
        window: &mut Window,
    ) -> Packed {
        let call = op.call.map_or(0, |call| call as u64 + 1);
        let key = op.size ^ touched << 20 ^ u64::from(op.lifetime) << 40 ^ call << 56;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECALLED_BITS);
        let (recalled, shape) = (&mut self.0[hash as usize], (Op { cell: 0, ..op }, touched));
        if window.shapes.get(usize::from(*recalled)) != Some(&shape) {
            *recalled = window.shapes.len() as u16;
            window.shapes.push(shape);
        }
        Packed {
            cell: op.cell,
            shape: *recalled,
            event: (event - window.header.first_event) as u16,
        }
    }
}
