//! One turn's work, in 8 bytes an op.

use super::concurrency::Concurrency;
use crate::protocol::{Call, Op, OpShape, PackedOp, Run, Work};
use crate::selection::Part;

const SHAPE_CACHE_BITS: u32 = 12;

/// An op, with what only the parent and some passes need to know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlannedOp {
    pub(crate) op: Op,
    pub(crate) touched: u64,
    /// The event's number, from 1.
    pub(crate) event: u64,
}

/// Ops of different frames are never out of order.
#[derive(Clone, Default)]
pub(crate) struct Window {
    pub(crate) packed: Vec<PackedOp>,
    pub(crate) shapes: Vec<OpShape>,
    pub(crate) runs: Vec<Run>,
    /// For each op, the game's own nanoseconds before it. Empty unless threads run at once.
    pub(crate) pauses: Vec<u32>,
    pub(crate) header: WindowHeader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WindowHeader {
    pub(super) first_event: u64,
    pub(crate) part: Part,
    pub(crate) concurrency: Concurrency,
}

impl PlannedOp {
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
    pub(crate) fn ops(&self) -> impl ExactSizeIterator<Item = PlannedOp> {
        self.packed.iter().map(|&packed| self.unpack(packed))
    }

    pub(crate) fn op(&self, index: u64) -> Option<PlannedOp> {
        self.packed.get(index as usize).map(|&packed| self.unpack(packed))
    }

    /// That of its last op, or 0.
    pub(crate) fn last_event(&self) -> u64 {
        self.packed.last().map_or(0, |&packed| self.unpack(packed).event)
    }

    /// Adds a step in which the main thread does something other than calls.
    pub(super) fn push_control_op(&mut self, work: Work) {
        let step_end = self.runs.len() as u32 + 1;
        self.runs.push(Run { lane: 0, is_probed: false, work, step_end });
    }

    pub(super) fn restart(&mut self, first_event: u64) {
        self.packed.clear();
        self.shapes.clear();
        self.runs.clear();
        self.header.first_event = first_event;
    }

    #[inline(always)]
    pub(super) fn unpack(&self, packed: PackedOp) -> PlannedOp {
        let OpShape { op, touched } = packed.unpack(&self.shapes);
        PlannedOp { op, touched, event: self.header.first_event + u64::from(packed.event) }
    }
}

/// Recalls where a shape may be, by its hash. A shape that it has forgotten is merely kept twice.
pub(super) struct Packer(Box<[u16; 1 << SHAPE_CACHE_BITS]>);

impl Default for Packer {
    fn default() -> Self {
        Self(Box::new([0; 1 << SHAPE_CACHE_BITS]))
    }
}

impl Packer {
    #[inline(always)]
    pub(super) fn pack(&mut self, planned: PlannedOp, window: &mut Window) -> PackedOp {
        let PlannedOp { op, touched, event } = planned;
        let call = op.call.map_or(0, |call| call as u64 + 1);
        let key = op.size ^ touched << 20 ^ u64::from(op.lifetime) << 40 ^ call << 56;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHAPE_CACHE_BITS);
        let (cached, shape) =
            (&mut self.0[hash as usize], OpShape { op: Op { cell: 0, ..op }, touched });
        if window.shapes.get(usize::from(*cached)) != Some(&shape) {
            *cached = window.shapes.len() as u16;
            window.shapes.push(shape);
        }
        let event = (event - window.header.first_event) as u16;
        PackedOp { cell: op.cell, shape: *cached, event }
    }
}
