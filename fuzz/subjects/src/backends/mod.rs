//! Allocators under the oracle. All take the same inputs, which `unheap` reads as traces.

mod arenas;
mod glibc;
mod library;

use unheap_backends::{Backend, HeapSize, Spec, Visitor};
use unheap_check::{Case, Subject};

pub use arenas::{heap, pools};
pub use library::LibraryTarget;

/// glibc's own `malloc`, even where a sanitizer has replaced it.
pub fn system(input: &[u8]) {
    Subject::backend(glibc::get()).fuzz(input);
}

/// The `mimalloc` back end.
pub fn mimalloc(input: &[u8]) {
    check_each(&["mimalloc"], input);
}

/// The `jemalloc` back end.
pub fn jemalloc(input: &[u8]) {
    check_each(&["jemalloc"], input);
}

/// The `arena` back end, fixed and growing.
pub fn arena(input: &[u8]) {
    check_each(&["arena:heap=1", "arena"], input);
}

/// The `tlsf` back end.
pub fn tlsf(input: &[u8]) {
    check_each(&["tlsf"], input);
}

/// Opens each afresh, for each of its APIs. A fixed heap gets the length that the case asks for,
/// whatever the spec says.
fn check_each(specs: &[&str], input: &[u8]) {
    struct CaseVisitor<'a> {
        name: &'a str,
        case: &'a Case,
    }
    impl Visitor for CaseVisitor<'_> {
        type Output = ();
        fn visit<B: Backend>(self, backend: &B) {
            assert_sound(self.name, &Subject::backend(backend), self.case);
        }
    }

    let Some(case) = Case::from_fuzzer(input) else { return };
    for name in specs {
        let heap = HeapSize::Exactly(case.heap_bytes());
        let spec: Spec = name.parse().unwrap_or_else(|error| panic!("{name}: {error}"));
        for &api in spec.apis() {
            let name = &format!("{name}, through {}", api.name());
            let opened = spec.with_api(api).open(heap, CaseVisitor { name, case: &case });
            opened.unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}

#[track_caller]
fn assert_sound(name: &str, subject: &Subject<'_>, case: &Case) {
    if let Err(violation) = subject.check(case) {
        panic!("{name}: {violation}, in {case:?}");
    }
}
