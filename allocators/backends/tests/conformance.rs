//! One suite for every built-in back end: blocks are aligned, apart, and keep their content.
#![cfg(test)]

use std::alloc::Layout;
use std::num::NonZeroU16;
use std::ptr::NonNull;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use unheap_backends::{Backend, Global, HeapSize, Lifetime, Request, Spec, Visitor, kinds};

#[derive(Clone, Copy, Debug)]
enum Step {
    Alloc { size: usize, align: usize, zeroed: bool, lifetime: u16 },
    Realloc { which: usize, size: usize },
    Free { which: usize },
    BeginScope,
    EndScope,
    Frame,
}

fn any_step() -> impl Strategy<Value = Step> {
    let size = || prop_oneof![6 => 1..130usize, 3 => 1..1100usize, 1 => 1..300_000usize];
    let align = prop_oneof![4 => 0..5u32, 1 => 5..14u32].prop_map(|log2| 1 << log2);
    prop_oneof![
        8 => (size(), align, any::<bool>(), 0..24u16)
            .prop_map(|(size, align, zeroed, lifetime)| Step::Alloc { size, align, zeroed, lifetime }),
        3 => (0..8usize, size()).prop_map(|(which, size)| Step::Realloc { which, size }),
        4 => any::<usize>().prop_map(|which| Step::Free { which }),
        1 => prop_oneof![Just(Step::BeginScope), Just(Step::EndScope), Just(Step::Frame)],
    ]
}

struct Live {
    block: NonNull<u8>,
    request: Request,
    fill: u8,
    scope: Option<usize>,
    last_frame: Option<u16>,
}

impl Live {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block is live, and is ours if the back end is right.
        unsafe { std::slice::from_raw_parts_mut(self.block.as_ptr(), self.request.layout.size()) }
    }

    fn assert_holds(&mut self, value: u8, length: usize) {
        assert_eq!(self.block.addr().get() % self.request.layout.align(), 0);
        assert!(self.bytes().iter().take(length).all(|&byte| byte == value));
    }
}

struct Exercise<'a>(&'a [Step]);

impl Visitor for Exercise<'_> {
    type Output = ();

    fn visit<B: Backend>(self, backend: &B) {
        let local = &mut backend.local();
        let free = |local: &mut B::Local<'_>, mut live: Live| {
            live.assert_holds(live.fill, usize::MAX);
            // SAFETY: the block is live, and comes with its last request.
            unsafe {
                let usable = backend.usable_size(local, live.block, live.request);
                assert!(usable.is_none_or(|usable| usable >= live.request.layout.size()));
                backend.free(local, live.block, live.request);
            }
        };
        let (mut all, mut depth, mut frame) = (Vec::<Live>::new(), 0, 0);
        for (&step, fill) in self.0.iter().zip((1..=255).cycle()) {
            match step {
                Step::Alloc { size, align, zeroed, lifetime } => {
                    let scope = (lifetime > 18 && depth > 0).then_some(depth);
                    let last_frame = (lifetime < 10).then_some(frame + lifetime);
                    let request = Request::new(Layout::from_size_align(size, align).unwrap())
                        .living(declared(scope, last_frame, depth, frame));
                    let alloc = if zeroed { B::alloc_zeroed } else { B::alloc };
                    // SAFETY: the size is not 0.
                    let block = unsafe { alloc(backend, local, request) }.unwrap();
                    let mut live = Live { block, request, fill, scope, last_frame };
                    live.assert_holds(0, if zeroed { size } else { 0 });
                    live.bytes().fill(fill);
                    all.push(live);
                }
                Step::Realloc { which, size } => {
                    let Some(live) = all.iter_mut().nth_back(which) else { continue };
                    let old = live.request;
                    let layout = Layout::from_size_align(size, old.layout.align()).unwrap();
                    live.request = Request::new(layout).living(declared(
                        live.scope,
                        live.last_frame,
                        depth,
                        frame,
                    ));
                    // SAFETY: the block is live, and comes with its last request.
                    live.block =
                        unsafe { backend.realloc(local, live.block, old, live.request) }.unwrap();
                    live.assert_holds(live.fill, old.layout.size());
                    live.fill = fill;
                    live.bytes().fill(fill);
                }
                Step::Free { which } if !all.is_empty() => {
                    free(local, all.remove(which % all.len()))
                }
                Step::BeginScope => {
                    backend.begin_scope(local);
                    depth += 1;
                }
                Step::EndScope if depth > 0 => {
                    all.extract_if(.., |live| live.scope == Some(depth))
                        .for_each(|live| free(local, live));
                    backend.end_scope(local);
                    depth -= 1;
                }
                Step::Frame => {
                    let due = all.extract_if(.., |live| live.last_frame == Some(frame));
                    due.for_each(|live| free(local, live));
                    // SAFETY: the blocks that end with this frame are freed.
                    unsafe { backend.end_frame() };
                    frame += 1;
                }
                Step::Free { .. } | Step::EndScope => {}
            }
        }
        all.into_iter().for_each(|live| free(local, live));
    }
}

fn declared(scope: Option<usize>, last_frame: Option<u16>, depth: usize, frame: u16) -> Lifetime {
    match last_frame {
        Some(last) => Lifetime::Frames(NonZeroU16::new(last - frame + 1).unwrap()),
        None if scope == Some(depth) => Lifetime::Scope,
        None => Lifetime::Heap,
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_back_end_keeps_the_contract(steps in prop::collection::vec(any_step(), 0..1500)) {
        for kind in kinds().iter().filter(|kind| !["null", "preload", "plugin"].contains(&kind.name)) {
            let spec: Spec = kind.name.parse().unwrap();
            spec.open(HeapSize::Default(256 << 20), Exercise(&steps)).unwrap();
        }
        for typed in ["arena:heap=256MiB", "arena:huge_pages=off"] {
            typed.parse::<Spec>().unwrap().open(HeapSize::Default(0), Exercise(&steps)).unwrap();
        }
        Exercise(&steps).visit(&Global(std::alloc::System));
    }
}

#[test]
fn options_become_the_allocators_own_variables() {
    let variables = |typed: &str| {
        let spec: Spec = typed.parse().unwrap();
        spec.environment().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    let tunables = "glibc.malloc.arena_max=1:glibc.malloc.top_pad=65536";
    assert!(variables("system:arena_max=1,top_pad=64k")[0].ends_with(tunables));
    assert_eq!(variables("preload:libx.so,X_MODE=a:b"), ["LD_PRELOAD=libx.so", "X_MODE=a:b"]);
    if cfg!(feature = "mimalloc") {
        let expected = ["MIMALLOC_PURGE_DELAY=0", "MIMALLOC_ARENA_RESERVE=1048576"];
        assert_eq!(variables("mimalloc:purge_delay=0,arena_reserve=1MiB"), expected);
    }
}
