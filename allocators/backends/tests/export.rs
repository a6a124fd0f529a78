//! A `Backend` that is exported as a plug-in gets what the C functions were given.
#![cfg(test)]

use std::alloc::Layout;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Mutex;

use unheap_backends::{Backend, Lifetime, Request, Traits, export_plugin};

/// Its blocks are only addresses: their sizes.
struct Logger(Mutex<Vec<String>>);

/// Counts a thread's calls.
struct Calls<'a>(&'a Logger, u32);

impl Calls<'_> {
    fn log(&mut self, call: String) {
        self.1 += 1;
        self.0.0.lock().unwrap().push(format!("{}: {call}", self.1));
    }
}

impl Drop for Calls<'_> {
    fn drop(&mut self) {
        self.log("end".into());
    }
}

fn words(Request { layout, lifetime, .. }: Request) -> String {
    format!("{} {} {lifetime:?}", layout.size(), layout.align())
}

fn block_for(layout: Layout) -> Option<NonNull<u8>> {
    NonNull::new(std::ptr::without_provenance_mut(layout.size()))
}

// SAFETY: its traits say that it has no memory.
unsafe impl Backend for Logger {
    type Local<'a> = Calls<'a>;

    fn traits(&self) -> Traits {
        let mut traits = Traits::new("a log");
        traits.has_memory = false;
        traits
    }

    fn local(&self) -> Calls<'_> {
        Calls(self, 0)
    }

    unsafe fn alloc(&self, calls: &mut Calls<'_>, request: Request) -> Option<NonNull<u8>> {
        calls.log(format!("alloc {}", words(request)));
        block_for(request.layout)
    }

    unsafe fn alloc_zeroed(&self, calls: &mut Calls<'_>, request: Request) -> Option<NonNull<u8>> {
        calls.log(format!("zeroed {}", words(request)));
        None
    }

    unsafe fn realloc(
        &self,
        calls: &mut Calls<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        calls.log(format!("realloc #{} {}, {}", block.addr(), words(old), words(new)));
        block_for(new.layout)
    }

    unsafe fn free(&self, calls: &mut Calls<'_>, block: NonNull<u8>, request: Request) {
        calls.log(format!("free #{} {}", block.addr(), words(request)));
    }

    unsafe fn usable_size(&self, _: &Calls<'_>, _: NonNull<u8>, request: Request) -> Option<usize> {
        (request.lifetime == Lifetime::Heap).then_some(request.layout.size() + 1)
    }

    unsafe fn end_frame(&self) {
        self.0.lock().unwrap().push("frame".into());
    }

    fn begin_scope(&self, calls: &mut Calls<'_>) {
        calls.log("begin_scope".into());
    }

    fn end_scope(&self, calls: &mut Calls<'_>) {
        calls.log("end_scope".into());
    }

    fn purge(&self) -> bool {
        true
    }
}

static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
export_plugin!(backend = LOGGER, init = |_, length| length > 0, thread_safe = false);

type Pointer = *mut c_void;

unsafe extern "C" {
    safe static unheap_plugin_thread_safe: c_int;
    fn unheap_plugin_init(heap: Pointer, length: usize) -> c_int;
    fn unheap_plugin_thread_start() -> Pointer;
    fn unheap_plugin_thread_end(thread: Pointer);
    fn unheap_plugin_thread_alloc(thread: Pointer, _: usize, _: usize, _: c_int) -> Pointer;
    fn unheap_plugin_thread_alloc_zeroed(thread: Pointer, _: usize, _: usize, _: c_int) -> Pointer;
    fn unheap_plugin_thread_realloc(
        thread: Pointer,
        block: Pointer,
        old_size: usize,
        align: usize,
        old_lifetime: c_int,
        new_size: usize,
        new_lifetime: c_int,
    ) -> Pointer;
    fn unheap_plugin_thread_free(thread: Pointer, block: Pointer, _: usize, _: usize, _: c_int);
    fn unheap_plugin_usable_size(_: Pointer, _: Pointer, _: usize, _: usize, _: c_int) -> usize;
    fn unheap_plugin_scope_begin(thread: Pointer);
    fn unheap_plugin_scope_end(thread: Pointer);
    fn unheap_plugin_frame();
    fn unheap_plugin_purge() -> c_int;
}

#[test]
fn each_function_reaches_its_method() {
    // SAFETY: the calls keep to the header's rules, and the back end touches no memory.
    unsafe {
        let no_heap = std::ptr::null_mut();
        assert_eq!([unheap_plugin_init(no_heap, 0), unheap_plugin_init(no_heap, 1)], [1, 0]);
        let thread = unheap_plugin_thread_start();
        unheap_plugin_scope_begin(thread);
        assert!(unheap_plugin_thread_alloc_zeroed(thread, 10, 2, 3).is_null());
        let block = unheap_plugin_thread_alloc(thread, 20, 4, -1);
        assert_eq!(unheap_plugin_usable_size(thread, block, 20, 4, -1), 0);
        let block = unheap_plugin_thread_realloc(thread, block, 20, 4, -1, 30, 0);
        assert_eq!(unheap_plugin_usable_size(thread, block, 30, 4, 0), 31);
        unheap_plugin_thread_free(thread, block, 30, 4, 0);
        unheap_plugin_scope_end(thread);
        unheap_plugin_frame();
        unheap_plugin_thread_end(thread);
        assert_eq!([unheap_plugin_purge(), unheap_plugin_thread_safe], [0, 0]);
    }
    let expected = [
        "1: begin_scope",
        "2: zeroed 10 2 Frames(3)",
        "3: alloc 20 4 Scope",
        "4: realloc #20 20 4 Scope, 30 4 Heap",
        "5: free #30 30 4 Heap",
        "6: end_scope",
        "frame",
        "7: end",
    ];
    assert_eq!(*LOGGER.0.lock().unwrap(), expected);
}
