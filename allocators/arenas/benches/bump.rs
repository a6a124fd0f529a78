//! Times [`Arena`] against three other bump allocators: `cargo bench --bench bump [CASE]...`
//!
//! Each has a warm buffer, which only the last case outgrows. Each call goes through `black_box`,
//! so that the cursor lives in memory, as it does in a game.

mod timing;

use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

use unheap_arenas::{Allocator, Arena, Global};

const CAPACITY: usize = 256 << 10;
const CALLS: usize = 1024;

trait BumpAllocator {
    fn new() -> Self;
    fn value<T>(&self, value: T) -> NonNull<T>;
    fn text(&self, text: &str) -> NonNull<str>;
    fn block(&self, layout: Layout) -> Option<NonNull<[u8]>>;
    /// # Safety
    /// The block must be live and this allocator's, with the old layout. The new one is no smaller.
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<[u8]>>;
    fn reset(&mut self);

    /// Those that have no scopes reset in their place.
    #[inline(always)]
    fn value_in_scope(&mut self, value: u64) {
        black_box(self.value(value));
        self.reset();
    }
}

type Ours = Arena<'static, Global>;
type Blink = blink_alloc::Blink<blink_alloc::BlinkAlloc>;

/// The methods that three of them have in common.
macro_rules! through_allocator_api2 {
    () => {
        #[inline(always)]
        fn block(&self, layout: Layout) -> Option<NonNull<[u8]>> {
            Allocator::allocate(&self, layout).ok()
        }

        #[inline(always)]
        unsafe fn grow(
            &self,
            block: NonNull<u8>,
            old: Layout,
            new: Layout,
        ) -> Option<NonNull<[u8]>> {
            // SAFETY: the block is live and this allocator's, and the new layout is no smaller.
            unsafe { Allocator::grow(&self, block, old, new).ok() }
        }

        #[inline(always)]
        fn reset(&mut self) {
            self.reset();
        }
    };
}

impl BumpAllocator for Ours {
    through_allocator_api2!();

    fn new() -> Self {
        Arena::with_capacity(CAPACITY).spill_to(Global)
    }

    #[inline(always)]
    fn value_in_scope(&mut self, value: u64) {
        self.scope(|scope| _ = black_box(scope.alloc(value)));
    }

    #[inline(always)]
    fn value<T>(&self, value: T) -> NonNull<T> {
        self.alloc(value).into()
    }

    #[inline(always)]
    fn text(&self, text: &str) -> NonNull<str> {
        self.alloc_str(text).into()
    }
}

impl BumpAllocator for bumpalo::Bump {
    through_allocator_api2!();

    fn new() -> Self {
        Self::with_capacity(CAPACITY)
    }

    #[inline(always)]
    fn value<T>(&self, value: T) -> NonNull<T> {
        self.alloc(value).into()
    }

    #[inline(always)]
    fn text(&self, text: &str) -> NonNull<str> {
        self.alloc_str(text).into()
    }
}

impl BumpAllocator for bump_scope::Bump {
    through_allocator_api2!();

    fn new() -> Self {
        Self::with_size(CAPACITY)
    }

    #[inline(always)]
    fn value_in_scope(&mut self, value: u64) {
        self.scoped(|scope| _ = black_box(scope.alloc(value).into_raw()));
    }

    #[inline(always)]
    fn value<T>(&self, value: T) -> NonNull<T> {
        self.alloc(value).into_raw()
    }

    #[inline(always)]
    fn text(&self, text: &str) -> NonNull<str> {
        self.alloc_str(text).into_raw()
    }
}

impl BumpAllocator for Blink {
    fn new() -> Self {
        Self::new_in(blink_alloc::BlinkAlloc::with_chunk_size(CAPACITY))
    }

    #[inline(always)]
    fn value<T>(&self, value: T) -> NonNull<T> {
        self.put_no_drop(value).into()
    }

    #[inline(always)]
    fn text(&self, text: &str) -> NonNull<str> {
        self.copy_str(text).into()
    }

    #[inline(always)]
    fn block(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        self.allocator().allocate(layout).ok()
    }

    #[inline(always)]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<[u8]>> {
        // SAFETY: the block is live and this allocator's, and the new layout is no smaller.
        unsafe { self.allocator().resize(block, old, new).ok() }
    }

    #[inline(always)]
    fn reset(&mut self) {
        self.reset();
    }
}

#[inline(never)]
fn one_type(arena: &mut impl BumpAllocator) {
    for index in 0..CALLS as u64 {
        black_box(black_box(&*arena).value(index));
    }
    arena.reset();
}

#[inline(never)]
fn mixed_types(arena: &mut impl BumpAllocator) {
    for index in 0..CALLS / 4 {
        black_box(black_box(&*arena).value(index as u8));
        black_box(black_box(&*arena).value([index as f32; 3]));
        black_box(black_box(&*arena).value(index as u16));
        black_box(black_box(&*arena).value([index; 2]));
    }
    arena.reset();
}

#[inline(never)]
fn strings(arena: &mut impl BumpAllocator) {
    let texts = black_box(&["imp", "cacodemon", "a baron of hell, asleep", "key"]);
    for index in 0..CALLS {
        black_box(black_box(&*arena).text(texts[index % 4]));
    }
    arena.reset();
}

#[inline(never)]
fn unknown_layouts(arena: &mut impl BumpAllocator) {
    const LAYOUTS: [Layout; 4] = [
        Layout::new::<[u8; 5]>(),
        Layout::new::<[u64; 6]>(),
        Layout::new::<[u32; 3]>(),
        Layout::new::<u128>(),
    ];
    let layouts = black_box(&LAYOUTS);
    for index in 0..CALLS {
        black_box(black_box(&*arena).block(layouts[index % 4]).expect("memory").cast::<u8>());
    }
    arena.reset();
}

/// Doubles `VECTORS` vectors in turn, from 4 elements to 64. One alone is always the last block.
#[inline(never)]
fn growth<const VECTORS: usize>(arena: &mut impl BumpAllocator) {
    // SAFETY: these sizes are small.
    let layout = |length: usize| unsafe { Layout::from_size_align_unchecked(length * 4, 4) };
    for _ in 0..CALLS / 4 / VECTORS {
        let mut length = black_box(4);
        let mut blocks =
            [(); VECTORS].map(|()| black_box(&*arena).block(layout(length)).expect("memory"));
        for _ in 0..black_box(4) {
            for block in &mut blocks {
                // SAFETY: the block is live, and has that length.
                let grown = unsafe {
                    black_box(&*arena).grow(block.cast(), layout(length), layout(2 * length))
                };
                *block = grown.expect("memory");
            }
            length *= 2;
        }
        black_box(blocks);
    }
    arena.reset();
}

#[inline(never)]
fn resets(arena: &mut impl BumpAllocator) {
    for index in 0..CALLS as u64 {
        black_box(black_box(&*arena).value(index));
        black_box(&mut *arena).reset();
    }
}

/// The others keep their largest chunk at a reset. `Arena` gives back what it spilled to.
#[inline(never)]
fn spills(arena: &mut impl BumpAllocator) {
    for _ in 0..CALLS {
        black_box(black_box(&*arena).block(Layout::new::<[u8; 2 * CAPACITY / CALLS]>()));
    }
    arena.reset();
}

#[inline(never)]
fn scopes(arena: &mut impl BumpAllocator) {
    for index in 0..CALLS as u64 {
        black_box(&mut *arena).value_in_scope(index);
    }
}

macro_rules! measure {
    ($name:literal, $case:expr) => {
        measure!($name, $case, Ours, bumpalo::Bump, bump_scope::Bump, Blink)
    };
    ($name:literal, $case:expr, $($allocator:ty),*) => {
        if timing::is_wanted($name) {
            let results = timing::measure(&mut [$(&mut {
                let mut arena = <$allocator as BumpAllocator>::new();
                move |repeats: usize| (0..repeats).for_each(|_| $case(&mut arena))
            }),*]);
            print!("{:<28}", $name);
            for result in &results {
                print!("{:>13.2}", result.nanoseconds / CALLS as f64);
            }
            let ratios = results[1..].iter().map(|it| it.ratio_to_first);
            let best = ratios.fold(f64::INFINITY, f64::min);
            println!("{best:>13.2}×");
        }
    };
}

fn main() {
    print!("{:<28}", "ns per call");
    let names = ["Arena", "bumpalo", "bump-scope", "blink-alloc", "best ÷ Arena"];
    names.iter().for_each(|name| print!("{name:>13}"));
    println!();
    measure!("allocate one type", one_type);
    measure!("allocate mixed types", mixed_types);
    measure!("allocate strings", strings);
    measure!("allocate unknown layouts", unknown_layouts);
    measure!("grow the last block", growth::<1>);
    measure!("grow another block", growth::<2>);
    measure!("allocate one and reset", resets);
    measure!("allocate one in a scope", scopes);
    measure!("outgrow the buffer", spills);
}
