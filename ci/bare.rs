//! A program with no `std` and no `alloc`. It fails to build if the arenas' core needs either.
#![no_std]

use unheap_arenas::{Arena, Buffer, Heap};

#[unsafe(no_mangle)]
extern "C" fn frame() -> bool {
    let mut region = Buffer::<16384>::new();
    let heap = Heap::fixed(&mut region);
    Arena::new(&mut []).spill_to(heap.thread()).try_alloc(1).is_ok()
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
