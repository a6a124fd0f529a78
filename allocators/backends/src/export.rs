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
#[macro_export]
macro_rules! export_plugin {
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
    };
}
