//! Makes a plug-in of a Rust allocator.

/// Exports a [`GlobalAlloc`](std::alloc::GlobalAlloc) as a plug-in, for `unheap -b plugin:LIB`.
///
/// Use it once, in a crate with `crate-type = ["cdylib"]`, and name a unit struct or a `static`,
/// which may be a `LazyLock`.
///
/// ```
/// static ALLOCATOR: std::alloc::System = std::alloc::System;
/// unheap_backends::export_plugin!(ALLOCATOR);
/// ```
///
/// An allocator that needs a fixed heap takes it in `init`, which gets the heap's start and length,
/// and says whether that will do. One that is not really thread-safe says so. The options come in
/// this order:
///
/// ```
/// # use std::alloc::{GlobalAlloc, Layout};
/// # struct Mine;
/// # impl Mine { unsafe fn add(&self, _: *mut u8, _: usize) -> bool { true } }
/// # unsafe impl GlobalAlloc for Mine {
/// #     unsafe fn alloc(&self, _: Layout) -> *mut u8 { std::ptr::null_mut() }
/// #     unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
/// # }
/// static HEAP: Mine = Mine;
/// unheap_backends::export_plugin!(
///     HEAP,
///     // SAFETY: the memory is the allocator's alone, for good.
///     init = |start, length| unsafe { HEAP.add(start, length) },
///     thread_safe = false,
/// );
/// ```
///
/// A whole [`Backend`](crate::Backend) also gets lifetimes, scopes, frames, purges and a state for
/// each thread. Name a `static`, with the same options:
///
/// ```
/// use unheap_backends::Global;
///
/// static BACKEND: Global<std::alloc::System> = Global(std::alloc::System);
/// unheap_backends::export_plugin!(backend = BACKEND);
/// ```
#[macro_export]
macro_rules! export_plugin {
    (@options $(init = $init:expr,)? $(thread_safe = $thread_safe:expr,)?) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn unheap_plugin_init(heap: *mut u8, length: usize) -> ::core::ffi::c_int {
                let init: fn(*mut u8, usize) -> bool = $init;
                (!init(heap, length)).into()
            }
        )?

        #[unsafe(export_name = "unheap_plugin_thread_safe")]
        static UNHEAP_PLUGIN_THREAD_SAFE: ::core::ffi::c_int =
            (true $(&& $thread_safe)?) as ::core::ffi::c_int;
    };

    (backend = $backend:path $(, init = $init:expr)? $(, thread_safe = $thread_safe:expr)? $(,)?) => {
        const _: () = {
            use ::core::ffi::{c_int, c_void};
            use ::core::ptr::NonNull;
            use $crate::{Backend, Lifetime, Request};

            // A method call looks through a `LazyLock`.
            trait Exported: Backend + Sized {
                fn exported(&self) -> &Self {
                    self
                }

                /// # Safety
                /// `thread` must be the calling thread's live state.
                unsafe fn local_at<'a>(&'static self, thread: *mut c_void) -> &'a mut Self::Local<'static> {
                    // SAFETY: the state is a boxed `Local`, which only this thread uses.
                    unsafe { &mut *thread.cast() }
                }
            }
            impl<B: Backend> Exported for B {}

            /// # Safety
            /// The size and the alignment must make a layout.
            unsafe fn request(size: usize, align: usize, lifetime: c_int) -> Request {
                // SAFETY: they make a layout.
                let layout = unsafe { ::core::alloc::Layout::from_size_align_unchecked(size, align) };
                Request::new(layout).living(match u16::try_from(lifetime) {
                    Ok(frames) => frames.try_into().map_or(Lifetime::Heap, Lifetime::Frames),
                    Err(_) => Lifetime::Scope,
                })
            }

            // The caller of each function must keep to the rules in `unheap_plugin.h`, which are
            // those of the method that it calls.
            #[unsafe(no_mangle)]
            extern "C" fn unheap_plugin_thread_start() -> *mut c_void {
                let backend = $backend.exported();
                assert!(
                    Backend::traits(backend).thread_safe || UNHEAP_PLUGIN_THREAD_SAFE == 0,
                    "the back end is not thread-safe; export it with `thread_safe = false`"
                );
                ::std::boxed::Box::into_raw(::std::boxed::Box::new(Backend::local(backend))).cast()
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_thread_end(thread: *mut c_void) {
                // SAFETY: by the ABI, the state is the box that was made for this thread.
                drop(unsafe { ::std::boxed::Box::from_raw($backend.exported().local_at(thread)) });
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_thread_alloc(
                thread: *mut c_void,
                size: usize,
                align: usize,
                lifetime: c_int,
            ) -> Option<NonNull<u8>> {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the state is this thread's, and the request is valid.
                unsafe { Backend::alloc(backend, backend.local_at(thread), request(size, align, lifetime)) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_thread_alloc_zeroed(
                thread: *mut c_void,
                size: usize,
                align: usize,
                lifetime: c_int,
            ) -> Option<NonNull<u8>> {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the state is this thread's, and the request is valid.
                unsafe {
                    Backend::alloc_zeroed(backend, backend.local_at(thread), request(size, align, lifetime))
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_thread_realloc(
                thread: *mut c_void,
                block: NonNull<u8>,
                old_size: usize,
                align: usize,
                old_lifetime: c_int,
                new_size: usize,
                new_lifetime: c_int,
            ) -> Option<NonNull<u8>> {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the block is live with the old request, and the new one is valid.
                unsafe {
                    let old = request(old_size, align, old_lifetime);
                    let new = request(new_size, align, new_lifetime);
                    Backend::realloc(backend, backend.local_at(thread), block, old, new)
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_thread_free(
                thread: *mut c_void,
                block: NonNull<u8>,
                size: usize,
                align: usize,
                lifetime: c_int,
            ) {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the block is live, and comes with its last request.
                unsafe {
                    Backend::free(backend, backend.local_at(thread), block, request(size, align, lifetime));
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_usable_size(
                thread: *mut c_void,
                block: NonNull<u8>,
                size: usize,
                align: usize,
                lifetime: c_int,
            ) -> usize {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the block is live, and comes with its last request.
                unsafe {
                    let request = request(size, align, lifetime);
                    Backend::usable_size(backend, backend.local_at(thread), block, request).unwrap_or(0)
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_scope_begin(thread: *mut c_void) {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the state is this thread's.
                Backend::begin_scope(backend, unsafe { backend.local_at(thread) });
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_scope_end(thread: *mut c_void) {
                let backend = $backend.exported();
                // SAFETY: by the ABI, the state is this thread's.
                Backend::end_scope(backend, unsafe { backend.local_at(thread) });
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_frame() {
                // SAFETY: by the ABI, every block whose lifetime ends here has been freed.
                unsafe { Backend::end_frame($backend.exported()) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn unheap_plugin_purge() -> c_int {
                (!Backend::purge($backend.exported())).into()
            }

            $crate::export_plugin!(@options $(init = $init,)? $(thread_safe = $thread_safe,)?);
        };
    };

    ($allocator:path $(, init = $init:expr)? $(, thread_safe = $thread_safe:expr)? $(,)?) => {
        const _: () = {
            use ::core::alloc::{GlobalAlloc, Layout};

            // A method call looks through a `LazyLock`, and this one meets no inherent `alloc`.
            trait Exported: GlobalAlloc {
                fn exported(&self) -> &Self {
                    self
                }
            }
            impl<A: GlobalAlloc> Exported for A {}

            // The caller of each function must keep to the rules in `unheap_plugin.h`.
            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_alloc(size: usize, align: usize) -> *mut u8 {
                // SAFETY: by the ABI, the layout is valid and its size is not 0.
                unsafe {
                    GlobalAlloc::alloc($allocator.exported(), Layout::from_size_align_unchecked(size, align))
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_alloc_zeroed(size: usize, align: usize) -> *mut u8 {
                // SAFETY: by the ABI, the layout is valid and its size is not 0.
                unsafe {
                    let layout = Layout::from_size_align_unchecked(size, align);
                    GlobalAlloc::alloc_zeroed($allocator.exported(), layout)
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_realloc(
                block: *mut u8,
                old_size: usize,
                align: usize,
                new_size: usize,
            ) -> *mut u8 {
                // SAFETY: by the ABI, the block is live with this layout, and the size is valid.
                unsafe {
                    let layout = Layout::from_size_align_unchecked(old_size, align);
                    GlobalAlloc::realloc($allocator.exported(), block, layout, new_size)
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn unheap_plugin_free(block: *mut u8, size: usize, align: usize) {
                // SAFETY: by the ABI, the block is live and has this layout.
                unsafe {
                    let layout = Layout::from_size_align_unchecked(size, align);
                    GlobalAlloc::dealloc($allocator.exported(), block, layout);
                }
            }

            $crate::export_plugin!(@options $(init = $init,)? $(thread_safe = $thread_safe,)?);
        };
    };
}
