//! Allocators other than the system's `malloc`: each is seen into, or else the trace is partial.

use std::process::Command;

use super::Recorded;
use crate::{MIB, Sandbox, assert_within};

const NEW: &str = "-DALLOC=_Znwm -DFREE=_ZdlPv";
const LIVE_BYTES: u64 = 8000 * 10_001;

fn own_allocator(macros: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = format!("-O2 -w -fno-builtin -fexceptions -pthread {macros} -o game");
    sandbox.compile(include_str!("../programs/own_allocator.c"), &flags);
    sandbox
}

#[track_caller]
fn assert_each_block_once(game: &Recorded) {
    let summary = game.trace.summary();
    assert_eq!(game.trace.partial_reasons(), [""; 0]);
    assert_eq!([10_001, 4_000_001, 64].map(|size| game.blocks(size).len()), [8000, 1, 1]);
    assert!((1000..=1001).contains(&game.blocks(700).len()) && summary.allocations < 9020);
    assert!((LIVE_BYTES..LIVE_BYTES + 9000).contains(&summary.live_bytes), "{summary:?}");
    assert!(summary.peak_live_bytes < LIVE_BYTES + 4_010_000);
}

#[test]
fn a_known_allocator_is_seen_into_under_each_of_its_names() {
    let families = [
        NEW,
        "-DALLOC=_Znam -DFREE=_ZdaPvm -DPOOL=static_pool -no-pie",
        "-DALLOC=mi_malloc -DFREE=mi_free -DREALLOC=mi_realloc",
        "-DALLOC=je_malloc -DFREE=je_free",
        "-DALLOC=tc_malloc -DFREE=tc_free",
        "-DALLOC=rpmalloc -DFREE=rpfree",
        "-DALLOC=scalable_malloc -DFREE=scalable_free",
        "-DALLOC=malloc -DFREE=free -DREALLOC=realloc -DCALLOC=calloc -s",
    ];
    for macros in families {
        let game = own_allocator(macros).record("-- ./game", 0);
        assert_each_block_once(&game);
        assert_eq!(game.trace.warnings(), [""; 0], "{macros}");
        assert_eq!(game.trace.summary().reallocs, u64::from(macros.contains("REALLOC")));
        // A prefix alone does not prove which allocator it is, so no page is dropped.
        let is_tracked = macros.contains("-DALLOC=_Z") || macros.contains("-DALLOC=malloc");
        let touched = if is_tracked { 100_000..120_000 } else { 4_000_001..4_000_002 };
        assert!(touched.contains(&game.blocks(4_000_001)[0].touched), "{macros}");
    }
}

#[test]
fn a_block_counts_once_whatever_it_is_wrapped_in_or_carved_from() {
    let wrapped = own_allocator(&format!("{NEW} -DWRAPS")).record("-- ./game", 0);
    assert_each_block_once(&wrapped);
    assert_eq!([801, 802, 10_017].map(|size| wrapped.blocks(size).len()), [1, 1, 0]);
    assert_eq!(wrapped.trace.summary().live_bytes, LIVE_BYTES);

    let carved = own_allocator(&format!("{NEW} -DPOOL=malloc(POOL_BYTES)")).record("-- ./game", 0);
    assert_each_block_once(&carved);
    assert!(carved.messages.contains("1 block(s), 256 MiB in all, are left out"));
}

#[test]
fn an_allocator_may_be_left_by_unwinding_or_by_longjmp() {
    assert_each_block_once(&own_allocator(NEW).record("-- ./game leaves", 0));
}

#[test]
fn an_engines_own_functions_are_recorded_once_they_are_named() {
    let names = "-DALLOC=_ZN4Heap4takeEm -DFREE=_ZN4Heap4giveEPv -DREALLOC=resize";
    let sandbox = own_allocator(&format!("{names} -DTHIS=void*self, -DSELF=0,"));
    let blind = sandbox.record("-- ./game", 0);
    assert!(blind.trace.partial_reasons()[0].contains("game mapped that memory itself"));

    let alloc = "--alloc-symbol Heap::take(_,size)";
    let others = "--free-symbol Heap::give(_,block) --realloc-symbol resize(_,block,size)";
    let game = sandbox.record(&format!("{alloc} {others} -- ./game"), 0);
    assert_each_block_once(&game);
    assert_eq!((game.trace.summary().reallocs, game.blocks(900).len()), (1, 1));

    let causes = [
        (alloc, "blocks were made or freed out of sight"),
        ("--alloc-symbol take", "the calls of take were not recorded: no symbol"),
    ];
    for (options, cause) in causes {
        let game = sandbox.record(&format!("{options} -- ./game"), 0);
        assert!(game.trace.partial_reasons()[0].contains(cause), "{}", game.messages);
    }
}

#[test]
fn a_stripped_allocator_makes_the_trace_partial() {
    for pool in ["", " -DPOOL=static_pool"] {
        let sandbox = own_allocator(&format!("-DALLOC=mi_malloc -DFREE=mi_free -s{pool}"));
        let game = sandbox.record("-- ./game", 0);
        assert!(game.trace.partial_reasons()[0].contains("unheap.h"), "{}", game.messages);
    }
}

#[test]
fn a_rust_allocator_is_seen_into_unless_it_is_inlined() {
    let sandbox = Sandbox::new();
    sandbox.write("game.rs", include_str!("../programs/own_allocator.rs"));
    let record = |options: &str| {
        let mut rustc = Command::new("rustc");
        rustc.arg("game.rs").args(options.split(' '));
        assert!(rustc.current_dir(&sandbox.0).status().unwrap().success());
        sandbox.record("--stacks -- ./game", 0)
    };
    let plain = record("-g");
    assert_eq!((plain.blocks(701).len(), plain.trace.partial_reasons().len()), (3000, 0));
    let stack = plain.stack(701);
    assert!(
        stack[0].starts_with("alloc::boxed::") && stack.contains(&"game::main".into()),
        "{stack:?}"
    );

    for options in ["-O", "-O -Clto", "-O -Cstrip=symbols"] {
        let game = record(options);
        let is_refused = game.trace.partial_reasons().iter().any(|it| it.contains("Recorded"));
        assert_ne!(is_refused, game.blocks(701).len() == 3000, "{options}: {}", game.messages);
    }
}

#[test]
fn an_inlined_operator_new_is_refused_however_little_memory_it_has() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>
        void *volatile kept, *spare = (char[99]){0};
        inline __attribute__((always_inline)) void *_Znwm(size_t size) { return BLOCK; }
        extern void *_Znwm(size_t);
        int main(void) { free(kept = malloc(1)); for (int n = 0; n < 500; n++) kept = _Znwm(33); }";
    sandbox.compile(source, "-O2 -DBLOCK=spare -o game");
    let game = sandbox.record("-- ./game", 0);
    assert!(game.trace.partial_reasons()[0].contains("operator new of its own, which is inlined"));
    sandbox.compile(source, "-O2 -DBLOCK=malloc(size) -o game");
    let game = sandbox.record("-- ./game", 0);
    assert_eq!((game.blocks(33).len(), game.trace.partial_reasons().len()), (500, 0));
}

#[test]
fn a_library_with_symbols_of_its_own_is_recorded() {
    let sandbox = Sandbox::with_host();
    for way in ["deep", "apart"] {
        sandbox.compile(include_str!("../programs/logic.c"), "-O1 -shared -fPIC -o a.so");
        let game = sandbox.record(&format!("-- ./host {way} a.so"), 0);
        assert_eq!((game.blocks(9001).len(), game.trace.warnings().len()), (500, 0), "{way}");
    }
}

#[test]
fn memory_that_no_block_explains_passes_no_budget() {
    let sandbox = Sandbox::with_quirks();
    for scene in ["own_pool", "shared_pool", "beside_unwritten", "pool_after_main"] {
        let game = sandbox.record(&format!("-- ./game {scene}"), 0);
        assert!(game.messages.contains("partial: 100 MiB of the process's memory lie outside"));
        let stat = sandbox.json("stat t.uht", 0);
        assert_eq!(stat["is_partial"], true);
        assert_within(&stat["process_peak_bytes"], 104.0 * MIB..=107.0 * MIB);
    }
    assert!(sandbox.run("fit t.uht -b system --budget 1GiB", 2).1.contains("partial"));
}

#[test]
fn stacks_static_data_and_jit_code_are_named_and_leave_the_trace_whole() {
    let sandbox = Sandbox::with_quirks();
    let game = sandbox.record("--stacks -- ./game ordinary", 0);
    assert!(
        game.messages.contains("the trace explains") && game.trace.partial_reasons().is_empty()
    );
    let parts = &sandbox.json("stat t.uht", 0)["process_memory"];
    let sizes = [("heap", 4.7), ("static", 40.0), ("driver_and_jit", 50.0), ("stack", 60.0)];
    for (part, mib) in sizes.into_iter().chain([("unexplained", 0.0)]) {
        assert_within(&parts[format!("{part}_bytes")], (mib - 0.2) * MIB..=(mib + 0.6) * MIB);
    }
    for scene in ["late_jit", "reused_addresses"] {
        assert_eq!(
            sandbox.record(&format!("-- ./game {scene}"), 0).trace.partial_reasons(),
            [""; 0]
        );
    }
}

#[test]
fn a_few_blocks_in_sight_do_not_vouch_for_their_neighbours() {
    let source = "#include <string.h>
        #include <sys/mman.h>
        #include \"unheap.h\"
        int main(void) {
            char *pool = memset(mmap(0, 80 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 80 << 20);
            for (int at = 0; at < 80 << 20; at += 10000) UNHEAP_ALLOC(pool + at, 50, 1);
        }";
    let game = Sandbox::with_marks(source).record("-- ./game", 0);
    assert!(game.trace.partial_reasons()[0].contains("lie outside the trace"));
}

#[test]
fn functions_that_only_sound_like_an_allocators_are_left_alone() {
    let source = "#include <stdlib.h>
        #include <string.h>
        __attribute__((noipa)) char *tc_new(size_t size) { return memset(malloc(size), 7, size); }
        __attribute__((noipa)) void tc_free(char *tiles) { free(tiles); }
        __attribute__((noipa)) char *dlmalloc(size_t size) { return memset(malloc(size), 7, size); }
        __attribute__((noipa)) void dlfree(char *tiles) { free(tiles); }
        int main(void) { return tc_new(99999)[50000] + dlmalloc(99999)[50000]; }";
    assert_eq!(Sandbox::with_marks(source).record("-- ./game", 14).blocks(99_999).len(), 2);
}

#[test]
fn named_functions_keep_their_arguments_and_may_carve_from_one_another() {
    let source = "#include <setjmp.h>
        #include <stddef.h>
        struct where { long words[20]; };
        char memory[1 << 20], *top = memory, *slab;
        jmp_buf failed;
        __attribute__((noipa)) void *take(size_t size, struct where where) {
            if (where.words[19] != 5) longjmp(failed, 1);
            return (top += size) - size;
        }
        __attribute__((noipa)) void *carve(size_t size) { return (slab += size) - size; }
        __attribute__((noipa)) void deeper(void) {
            volatile char padding[9999];
            slab = take(100000, (struct where){.words[19] = 5});
            for (int n = 0; n < 100; n++) padding[n] = !carve(999);
        }
        int main(void) { if (!setjmp(failed)) take(1, (struct where){0}); deeper(); return !slab; }";
    let options = "--alloc-symbol take --alloc-symbol carve";
    let game = Sandbox::with_marks(source).record(&format!("{options} -- ./game"), 0);
    assert_eq!((game.trace.summary().allocations, game.trace.summary().live_bytes), (100, 99_900));
}

#[test]
fn a_detour_reads_nothing_above_a_fibers_stack() {
    let source = "#include <stdlib.h>
        #include <sys/mman.h>
        #include <ucontext.h>
        __attribute__((noipa)) void _ZdlPv(void *block) { free(block); }
        int main(void) {
            static ucontext_t outer, fiber;
            char *stack = mmap(0, 1 << 17, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(stack + (1 << 16), 1 << 16, PROT_NONE), getcontext(&fiber);
            fiber.uc_stack = (stack_t){stack, 0, 1 << 16}, fiber.uc_link = &outer;
            makecontext(&fiber, (void (*)(void))_ZdlPv, 1, malloc(5));
            return swapcontext(&outer, &fiber);
        }";
    let sandbox = Sandbox::with_marks(source);
    for options in ["", "--free-symbol _ZdlPv"] {
        assert_eq!(sandbox.record(&format!("{options} -- ./game"), 0).trace.summary().frees, 1);
    }
}
