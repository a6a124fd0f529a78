//! The functions that are detoured wherever they are found.

use crate::detour::signature;
use crate::hook::{GRAPHICS, Hook, PAGE_ALIGNED, Role};
use crate::protocol::flag;

/// What a function does with blocks.
#[derive(Clone, Copy)]
enum Does {
    Alloc,
    AllocZeroed,
    AllocPages,
    Realloc,
    Free,
}

use Does::{Alloc, AllocPages, AllocZeroed, Free, Realloc};

/// Names, apart by spaces, that share one meaning and one list of parameters.
type Row = (Does, &'static str, &'static str);

/// What allocators put before the names in [`MALLOC`]. A jemalloc may also have any other prefix.
pub(super) const PREFIXES: [&str; 9] =
    ["", "mi_", "je_", "_rjem_", "tc_", "rp", "scalable_", "sn_", "dl"];

/// The C library's functions, and those that jemalloc, tcmalloc, rpmalloc and mimalloc add to them.
const MALLOC: &[Row] = &[
    (Alloc, "size", "malloc malloc_small malloc_skip_new_handler new new_nothrow"),
    (Alloc, "size", "newarray newarray_nothrow"),
    (Alloc, "size, align", "malloc_aligned new_aligned new_aligned_nothrow"),
    (Alloc, "size, align", "newarray_aligned newarray_aligned_nothrow"),
    (Alloc, "count, size", "mallocn new_n"),
    (Alloc, "align, size", "aligned_alloc memalign"),
    (Alloc, "block, align, size", "posix_memalign"),
    (Alloc, "size, jemalloc_flags", "mallocx"),
    (AllocPages, "size", "valloc pvalloc"),
    (AllocZeroed, "count, size", "calloc"),
    (AllocZeroed, "size", "zalloc zalloc_small"),
    (AllocZeroed, "size, align", "zalloc_aligned"),
    (AllocZeroed, "count, size, align", "calloc_aligned"),
    (Realloc, "block, size", "realloc reallocf rezalloc new_realloc rallocx"),
    (Realloc, "block, size", "realloc_aligned rezalloc_aligned"),
    (Realloc, "block, count, size", "reallocn recalloc new_reallocn recalloc_aligned"),
    (Free, "block", "free cfree free_sized free_aligned_sized dallocx sdallocx"),
    (Free, "block", "free_small free_size free_aligned free_size_aligned"),
    (Free, "block", "delete delete_sized delete_nothrow delete_aligned delete_sized_aligned"),
    (Free, "block", "deletearray deletearray_sized deletearray_nothrow deletearray_aligned"),
    (Free, "block", "deletearray_sized_aligned delete_aligned_nothrow deletearray_aligned_nothrow"),
];

/// Functions of one allocator alone.
const VENDOR: &[Row] = &[
    (Alloc, "", "mi_strdup mi_strndup mi_heap_strdup mi_heap_strndup"),
    (Alloc, "size", "mi_malloc_aligned_at"),
    (Alloc, "_, size", "mi_heap_malloc mi_heap_malloc_small mi_heap_alloc_new"),
    (Alloc, "_, size", "mi_theap_malloc mi_theap_malloc_small rpmalloc_heap_alloc"),
    (Alloc, "_, size, align", "mi_heap_malloc_aligned mi_theap_malloc_aligned"),
    (Alloc, "_, count, size", "mi_heap_mallocn mi_heap_alloc_new_n"),
    (Alloc, "size, align", "scalable_aligned_malloc"),
    (Alloc, "_, align, size", "rpmalloc_heap_aligned_alloc"),
    (AllocZeroed, "size", "mi_zalloc_aligned_at"),
    (AllocZeroed, "_, size", "mi_heap_zalloc mi_theap_zalloc"),
    (AllocZeroed, "_, size, align", "mi_heap_zalloc_aligned"),
    (AllocZeroed, "_, count, size", "mi_heap_calloc mi_theap_calloc rpmalloc_heap_calloc"),
    (AllocZeroed, "_, count, size, align", "mi_heap_calloc_aligned"),
    (AllocZeroed, "align, count, size", "rpaligned_calloc"),
    (AllocZeroed, "align, size", "rpaligned_zalloc"),
    (Realloc, "block, size", "mi_realloc_aligned_at scalable_aligned_realloc"),
    (Realloc, "block, _, size", "rpaligned_realloc"),
    (Realloc, "_, block, size", "mi_heap_realloc mi_heap_realloc_aligned mi_heap_rezalloc"),
    (Realloc, "_, block, size", "mi_theap_realloc rpmalloc_heap_realloc"),
    (Free, "block", "scalable_aligned_free"),
    (Free, "_, block", "rpmalloc_heap_free"),
];

/// C++'s global `operator new` and `operator delete`.
const OPERATORS: &[Row] = &[
    (Alloc, "size", "_Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t"),
    (Alloc, "size, align", "_ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t"),
    (Alloc, "size, align", "_ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t"),
    (Free, "block", "_ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t"),
    (Free, "block", "_ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t"),
    (Free, "block", "_ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t"),
    (Free, "block", "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPvSt11align_val_tRKSt9nothrow_t"),
];

/// What a `#[global_allocator]` defines.
const RUST: &[Row] = &[
    (Alloc, "size, align", "__rust_alloc"),
    (AllocZeroed, "size, align", "__rust_alloc_zeroed"),
    (Realloc, "block, _, _, size", "__rust_realloc"),
    (Free, "block", "__rust_dealloc"),
];

/// A name, and what to do at its calls.
pub(super) type Known = (&'static str, Hook);

/// To go after one of the [`PREFIXES`].
pub(super) fn malloc_family() -> impl Iterator<Item = Known> {
    hooks(MALLOC, 0)
}

pub(super) fn vendor_functions() -> impl Iterator<Item = Known> {
    hooks(VENDOR, 0)
}

pub(super) fn operators() -> impl Iterator<Item = Known> {
    hooks(OPERATORS, flag::LANGUAGE)
}

pub(super) fn rust_allocator() -> impl Iterator<Item = Known> {
    hooks(RUST, flag::LANGUAGE).map(|(name, hook)| (name, Hook { is_rust: true, ..hook }))
}

pub(super) fn graphics() -> impl Iterator<Item = Known> {
    GRAPHICS.into_iter().map(|(name, role)| (name, Hook::new(role)))
}

pub(super) fn c_library() -> impl Iterator<Item = Known> {
    let roles = [
        ("execve", Role::Execve),
        ("execveat", Role::Execveat),
        ("mmap", Role::Mmap),
        ("mlockall", Role::Mlockall),
    ];
    roles.into_iter().map(|(name, role)| (name, Hook::new(role)))
}

fn hooks(rows: &'static [Row], flags: u8) -> impl Iterator<Item = Known> {
    rows.iter().flat_map(move |&(does, parameters, names)| {
        let role = match does {
            Alloc | AllocZeroed | AllocPages => Role::Alloc,
            Realloc => Role::Realloc,
            Free => Role::Free,
        };
        let mut hook = signature::hook(role, parameters).expect("the tables are well formed");
        hook.flags = flags;
        match does {
            AllocZeroed => hook.flags |= flag::ZEROED,
            AllocPages => hook.align = PAGE_ALIGNED,
            _ => {}
        }
        // A copy of a string comes with its content, so its pages must stay.
        if !parameters.is_empty() {
            hook.flags |= flag::TRACKED;
        }
        names.split(' ').map(move |name| (name, hook))
    })
}
