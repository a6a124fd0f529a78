//! Safe code cannot make the oracle race on an allocator, by checking it from several threads.

use std::alloc::{GlobalAlloc, System};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use unheap_backends::{Backend, Request, Traits};
use unheap_check::{Case, Subject};

/// Counts the threads that are between their first call and their last.
#[derive(Default)]
struct NotThreadSafe {
    callers: AtomicU32,
    most_callers: AtomicU32,
}

struct Caller<'a>(&'a AtomicU32);

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

// SAFETY: every block is `System`'s.
unsafe impl Backend for NotThreadSafe {
    type Local<'a> = Caller<'a>;

    fn traits(&self) -> Traits {
        let mut traits = Traits::new("test");
        traits.thread_safe = false;
        traits
    }

    fn local(&self) -> Caller<'_> {
        self.most_callers.fetch_max(self.callers.fetch_add(1, SeqCst) + 1, SeqCst);
        // Gives any other thread the chance to come in.
        thread::sleep(std::time::Duration::from_millis(2));
        Caller(&self.callers)
    }

    unsafe fn alloc(&self, _: &mut Caller<'_>, request: Request) -> Option<NonNull<u8>> {
        // SAFETY: a request's size is never 0.
        NonNull::new(unsafe { System.alloc(request.layout) })
    }

    unsafe fn free(&self, _: &mut Caller<'_>, block: NonNull<u8>, request: Request) {
        // SAFETY: the block is live, and `System` made it with this layout.
        unsafe { System.dealloc(block.as_ptr(), request.layout) }
    }
}

fn case() -> Case {
    Case::from_bytes(&Vec::from_iter(0..100))
}

#[test]
fn cases_on_one_back_end_take_turns() {
    let backend = NotThreadSafe::default();
    let shared = Subject::backend(&backend);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| Subject::backend(&backend).assert(&case()));
            scope.spawn(|| shared.assert(&case()));
        }
    });
    assert_eq!(backend.most_callers.load(SeqCst), 1);
}

#[test]
fn an_allocator_that_may_not_be_sync_stays_on_its_thread() {
    let subject = Subject::allocator(&allocator_api2::alloc::Global);
    let panic = thread::scope(|scope| scope.spawn(|| subject.check(&case())).join()).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("not Sync"));
    subject.assert(&case());
}

#[test]
fn a_panic_on_any_thread_is_a_crash() {
    struct Panics;
    // SAFETY: it serves no block.
    unsafe impl GlobalAlloc for Panics {
        unsafe fn alloc(&self, _: std::alloc::Layout) -> *mut u8 {
            panic!("no room")
        }
        unsafe fn dealloc(&self, _: *mut u8, _: std::alloc::Layout) {}
    }

    // With no probe of its capacity first, the first call may be on any thread.
    let subject = Subject::global(&Panics).without(unheap_check::Rule::Capacity);
    for first in 0..24 {
        let bytes = Vec::from_iter([first, first].into_iter().chain(0..=255));
        let violation = subject.check(&Case::from_bytes(&bytes)).unwrap_err();
        assert_eq!(violation.detail, r#"it panicked with "no room""#);
    }
}
