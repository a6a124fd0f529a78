//! Runs a back end out of memory, frees everything, and runs it out again with another size.

use std::alloc::Layout;
use std::convert::Infallible;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::{Backend, Request};

use super::link::Link;
use crate::os::mapping::Mapping;
use crate::protocol::status;

/// Objects, strings and small arrays, in turn.
const SMALL: [usize; 16] =
    [32, 1024, 64, 256, 48, 2048, 96, 512, 32, 768, 128, 4096, 64, 384, 192, 1536];
/// Only memory that has left the small blocks' pools can serve these.
const LARGE: [usize; 1] = [64 << 10];

pub(super) fn run<B: Backend>(backend: &B, link: &Link, limit: u64) -> io::Result<Infallible> {
    let most_blocks = (limit as usize / SMALL.iter().sum::<usize>() + 2) * SMALL.len();
    let table = Mapping::zeros(most_blocks * size_of::<NonNull<u8>>())?;
    let cells = table.start::<NonNull<u8>>();
    let local = &mut backend.local();
    let board = link.board();
    let beat = || board.beats.fetch_add(1, Relaxed);
    link.exchange();
    for (sizes, obtained) in [&SMALL[..], &LARGE].into_iter().zip(&board.obtained) {
        let requests =
            sizes.iter().cycle().map_while(|&size| Layout::from_size_align(size, 16).ok());
        let requests = requests.map(Request::new).take(most_blocks);
        let mut count = 0;
        // SAFETY: sizes are not 0, the table has a cell for each request, and each block is written
        // within its size and freed once, as it was asked for.
        unsafe {
            for request in requests.clone().take_while(|_| obtained.load(Relaxed) < limit) {
                let Some(block) = backend.alloc(local, request) else { break };
                // A block made from a failed mapping faults here, as it would in a game.
                block.write_volatile(1);
                block.add(request.layout.size() - 1).write_volatile(1);
                cells.add(count).write(block);
                count += 1;
                obtained.fetch_add(request.layout.size() as u64, Relaxed);
                beat();
            }
            for (index, request) in requests.take(count).enumerate() {
                backend.free(local, cells.add(index).read(), request);
                beat();
            }
        }
    }
    link.stop(status::DONE, |_| {})
}
