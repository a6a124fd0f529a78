//! A heap can have enough bytes free, and still fail. An arena cannot come to that, since its
//! blocks end together.

use std::fmt;

use unheap_arenas::collections::Box;
use unheap_arenas::{Arena, Buffer, Heap, HeapUsage};

const UNIT: usize = 8 << 10;
/// Four units, and the heap's tables.
const REGION: usize = 4 * UNIT + 2560;

pub(crate) struct Fragmented {
    /// With only the second unit in use.
    pub(crate) usage: HeapUsage,
    pub(crate) heap_had_room: bool,
    pub(crate) arena_had_room: bool,
}

pub(crate) fn fragment() -> Fragmented {
    let mut region = Buffer::<REGION>::new();
    let heap = Heap::fixed(&mut region);
    let first = Box::new_in([0u8; UNIT], &heap);
    let second = Box::new_in([0u8; UNIT], &heap);
    drop(first);
    let (usage, heap_had_room) = (heap.usage(), Box::try_new_in([0u8; 3 * UNIT], &heap).is_ok());
    drop(second);

    let mut buffer = Buffer::<{ 4 * UNIT }>::new();
    let arena = Arena::new(&mut buffer);
    arena.scope(|scope| _ = [scope.alloc([0u8; UNIT]), scope.alloc([0u8; UNIT])]);
    Fragmented { usage, heap_had_room, arena_had_room: arena.try_alloc([0u8; 3 * UNIT]).is_ok() }
}

impl fmt::Display for Fragmented {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let HeapUsage { free, largest_hole, .. } = self.usage;
        let verb = |had_room: bool| if had_room { "serves" } else { "refuses" };
        write!(f, "  With {free} bytes free, {largest_hole} of them in one piece, ")?;
        writeln!(f, "the heap {} {}.", verb(self.heap_had_room), 3 * UNIT)?;
        let served = verb(self.arena_had_room);
        write!(f, "  An arena, whose scope has ended both blocks, {served} them.")
    }
}
