//! `unheap run`.

use crate::Sandbox;

const SOURCE: &str = include_str!("programs/live.c");

pub(crate) fn with_game() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(SOURCE, "-O1 -ldl -o game");
    sandbox
}

/// Writes `own.so`, which only passes calls on, and so takes any variable.
pub(crate) fn add_library(sandbox: &Sandbox) {
    let source = "#include <stddef.h>
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
            *__libc_memalign(size_t, size_t), __libc_free(void *);
        void *malloc(size_t size) { return __libc_malloc(size); }
        void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
        void *realloc(void *block, size_t size) { return __libc_realloc(block, size); }
        void free(void *block) { __libc_free(block); }
        int posix_memalign(void **out, size_t align, size_t size) { return !(*out = __libc_memalign(align, size)); }";
    sandbox.compile(source, "-shared -fPIC -O1 -o own.so");
}

#[test]
fn each_back_end_serves_malloc_with_its_settings() {
    let sandbox = with_game();
    add_library(&sandbox);
    sandbox.write("launch.sh", "game=$PWD/game; mkdir -p elsewhere; cd elsewhere; $game; exit 7");
    for (backend, seen, version) in [
        ("system:arena_max=1,mxfast=0", "libc.so.6", "glibc 2."),
        ("mimalloc:allow_thp=0", "libunheap_mimalloc.so no-huge-pages", "mimalloc 3."),
        ("jemalloc:narenas=3", "libunheap_jemalloc.so 3", "jemalloc 5."),
        ("arena:huge_pages=off", "libunheap_malloc.so", "unheap-arenas"),
        ("preload:own.so,X=1,X=2", "own.so", "own.so"),
    ] {
        let (out, errors) = sandbox.run(&format!("run -b {backend} -- sh launch.sh"), 7);
        assert_eq!(out.trim(), seen);
        assert!(errors.contains(version) && errors.contains("served malloc in game"), "{errors}");
    }
}

#[test]
fn a_game_that_would_bypass_the_back_end_does_not_start() {
    let sandbox = with_game();
    add_library(&sandbox);
    let pool = "static char pool[1 << 20], *next = pool;\n#define TAKE(size) ((next += (size + 15) & ~15UL) - ((size + 15) & ~15UL))\n";
    let own = |functions: &str, flags: &str| {
        sandbox.compile(&format!("{SOURCE}{pool}{functions}"), flags)
    };
    own(
        "void *malloc(size_t size) { return TAKE(size); } void free(void *block) {}",
        "-O1 -s -o exported",
    );
    own(
        "void *mi_malloc(size_t size) { return TAKE(size); } void mi_free(void *block) {}",
        "-O1 -o prefixed",
    );
    own("void *_Znwm(size_t size) { return TAKE(size); }", "-O1 -o operator");
    own("const char *message = \"mimalloc: warning: \";", "-O1 -s -o stripped");
    own("", "-Wl,--no-as-needed ./own.so -o linked");
    sandbox.compile("int main(void) {}", "-static -o static");
    for (arguments, cause) in [
        ("-b arena -- ./exported", "exported has an allocator of its own, with malloc"),
        ("-b arena -- ./prefixed", "with mi_malloc"),
        ("-b arena -- ./operator", "an operator new of its own"),
        ("-b arena -- ./stripped", "a mimalloc of its own"),
        ("-b arena -- ./static", "is statically linked"),
        ("-b system -- ./linked", "gets its malloc from own.so"),
        ("-b arena -- env -i ./game", "game did not load the back end"),
        (
            "-b system:mxfast=0 -- env -u GLIBC_TUNABLES ./game",
            "did not get the settings in GLIBC_TUNABLES",
        ),
        ("-b tlsf -- ./game", "it cannot replace malloc"),
        ("-b arena:heap=1MiB -- ./game", "it cannot replace malloc"),
        ("-b jemalloc:fast=1 -- ./game", "Invalid conf pair"),
        ("-b arena -- ./missing", "cannot be run"),
    ] {
        let (out, errors) = sandbox.run(&format!("run {arguments}"), 2);
        assert!(out.is_empty() && errors.contains(cause), "{arguments}: {out}{errors}");
    }
    // A preloaded library comes before one that is linked.
    sandbox.run("run -b arena -- ./linked", 0);
    for (game, cause) in [("exported", "an allocator of its own"), ("static", "statically linked")]
    {
        sandbox.write("launch.sh", format!("./{game}; true"));
        assert!(sandbox.run("run -b arena -- sh launch.sh", 2).1.contains(cause));
    }
    sandbox.write("launch.sh", "./exported; ./game; true");
    sandbox.run("run -b arena --process game -- sh launch.sh", 0);
}

#[test]
fn a_rust_game_with_its_own_global_allocator_is_refused() {
    let sandbox = Sandbox::new();
    let source = "use std::alloc::*; use std::sync::atomic::*;
        static mut POOL: [u128; 4 << 20] = [0; 4 << 20]; static USED: AtomicUsize = AtomicUsize::new(0);
        struct Bump; #[global_allocator] static BUMP: Bump = Bump;
        unsafe impl GlobalAlloc for Bump {
            unsafe fn alloc(&self, it: Layout) -> *mut u8 {
                (&raw mut POOL).cast::<u128>().add(USED.fetch_add(it.size() / 16 + 1, Ordering::Relaxed)).cast()
            }
            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }
        fn main() { std::hint::black_box(vec![1_u8; 30 << 20]); }";
    sandbox.write("game.rs", source);
    for level in ["-Copt-level=0", "-Copt-level=2"] {
        let mut rustc = assert_cmd::Command::new("rustc");
        rustc.current_dir(&sandbox.0).args(["--edition=2021", level, "game.rs"]).assert().success();
        assert!(
            sandbox.run("run -b arena -- ./game", 2).1.contains("a global allocator of its own")
        );
    }
}

#[test]
fn memory_that_the_game_maps_itself_gets_a_warning() {
    let sandbox = with_game();
    let errors =
        |map| sandbox.run(&format!("run -b mimalloc -- env MIB=40 MAP={map} FRAMES=9 ./game"), 0).1;
    assert!(errors(1).contains("game did not get") && !errors(0).contains("warning"));
}

#[test]
fn a_game_that_its_launcher_leaves_behind_is_waited_for() {
    let sandbox = with_game();
    sandbox.write("launch.sh", "(sleep 2.5; FRAMES=9 ./game; echo over) &");
    assert_eq!(sandbox.run("run -b arena -- sh launch.sh", 0).0, "libunheap_malloc.so\nover\n");
}
