//! The functions that are detoured wherever they are found.

use crate::detour::signature;
use crate::hook::{Hook, NONE, PAGE_ALIGNED, Role};
use crate::protocol::flag;

/// What a function does with blocks.
#[derive(Clone, Copy)]
enum AllocatorOp {
    Alloc,
    AllocZeroed,
    AllocPages,
    Realloc,
    Free,
}

use AllocatorOp::{Alloc, AllocPages, AllocZeroed, Free, Realloc};

/// Functions that do the same thing, with the same parameters.
pub(super) struct FunctionGroup {
    op: AllocatorOp,
    parameters: &'static str,
    /// Separated by spaces.
    names: &'static str,
}

const fn group(op: AllocatorOp, parameters: &'static str, names: &'static str) -> FunctionGroup {
    FunctionGroup { op, parameters, names }
}

/// What allocators put before the names in [`MALLOC`]. A jemalloc may also have any other prefix.
pub(super) const PREFIXES: [&str; 9] =
    ["", "mi_", "je_", "_rjem_", "tc_", "rp", "scalable_", "sn_", "dl"];

/// Parts of names that only the real allocators have.
pub(super) const TELLTALE_SYMBOLS: [&str; 8] = [
    "mi_option_",
    "mallctl",
    "mallocx",
    "tc_version",
    "N8tcmalloc",
    "rpmalloc_",
    "scalable_msize",
    "N3rml8internal",
];

/// The C library's functions, and those that jemalloc adds. Each goes after one of the [`PREFIXES`].
pub(super) const MALLOC: &[FunctionGroup] = &[
    group(Alloc, "size", "malloc"),
    group(Alloc, "align, size", "aligned_alloc memalign"),
    group(Alloc, "block, align, size", "posix_memalign"),
    group(Alloc, "size, jemalloc_flags", "mallocx"),
    group(AllocPages, "size", "valloc pvalloc"),
    group(AllocZeroed, "count, size", "calloc"),
    group(Realloc, "block, size", "realloc reallocf rallocx"),
    group(Free, "block", "free cfree free_sized free_aligned_sized dallocx sdallocx"),
];

/// Functions of TBB, rpmalloc or snmalloc alone.
pub(super) const VENDOR: &[FunctionGroup] = &[
    group(Alloc, "size, align", "scalable_aligned_malloc"),
    group(Realloc, "block, size", "scalable_aligned_realloc __TBB_malloc_safer_realloc"),
    group(Free, "block", "scalable_aligned_free __TBB_malloc_safer_free"),
    group(Alloc, "_, size", "rpmalloc_heap_alloc"),
    group(Alloc, "_, align, size", "rpmalloc_heap_aligned_alloc"),
    group(AllocZeroed, "size", "rpzalloc"),
    group(AllocZeroed, "align, size", "rpaligned_zalloc"),
    group(AllocZeroed, "_, count, size", "rpmalloc_heap_calloc"),
    group(AllocZeroed, "align, count, size", "rpaligned_calloc"),
    group(AllocZeroed, "_, align, count, size", "rpmalloc_heap_aligned_calloc"),
    group(Realloc, "block, _, size", "rpaligned_realloc"),
    group(Realloc, "_, block, size", "rpmalloc_heap_realloc"),
    group(Realloc, "_, block, _, size", "rpmalloc_heap_aligned_realloc"),
    group(Free, "_, block", "rpmalloc_heap_free"),
    group(Alloc, "align, size", "sn_rust_alloc"),
    group(AllocZeroed, "align, size", "sn_rust_alloc_zeroed"),
    group(Realloc, "block, _, _, size", "sn_rust_realloc"),
    group(Free, "block", "sn_rust_dealloc"),
];

/// mimalloc and tcmalloc have over a hundred names, each made of one of these and some [`SUFFIXES`].
const STEMS: &[FunctionGroup] = &[
    group(Alloc, "size", "malloc umalloc new newarray alloc_new"),
    group(Alloc, "words", "wmalloc"),
    group(Alloc, "count, size", "mallocn new_n alloc_new_n"),
    group(Alloc, "", "strdup strndup"),
    group(AllocZeroed, "size", "zalloc uzalloc"),
    group(AllocZeroed, "words", "wzalloc"),
    group(AllocZeroed, "count, size", "calloc ucalloc"),
    group(Realloc, "block, size", "realloc reallocf urealloc rezalloc new_realloc"),
    group(Realloc, "block, count, size", "reallocn reallocarray new_reallocn"),
    group(Realloc, "block, count, size", "recalloc aligned_recalloc"),
    group(Free, "block", "free ufree delete deletearray"),
];
const SUFFIXES: &str = "aligned at local nonnull nothrow reserve size sized small skip new handler";

/// C++'s global `operator new` and `operator delete`.
pub(super) const OPERATORS: &[FunctionGroup] = &[
    group(Alloc, "size", "_Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t"),
    group(Alloc, "size, align", "_ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t"),
    group(Alloc, "size, align", "_ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t"),
    group(Free, "block", "_ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t"),
    group(Free, "block", "_ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t"),
    group(Free, "block", "_ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t"),
    group(Free, "block", "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPvSt11align_val_tRKSt9nothrow_t"),
];

/// What a `#[global_allocator]` defines.
const RUST: &[FunctionGroup] = &[
    group(Alloc, "size, align", "__rust_alloc"),
    group(AllocZeroed, "size, align", "__rust_alloc_zeroed"),
    group(Realloc, "block, _, _, size", "__rust_realloc"),
    group(Free, "block", "__rust_dealloc"),
];

pub(super) const C_LIBRARY: &[(&str, Role)] = &[
    ("execve", Role::Execve),
    ("execveat", Role::Execveat),
    ("mmap", Role::Mmap),
    ("munmap", Role::Munmap),
    ("_exit", Role::Exit),
    ("mprotect", Role::Mprotect),
    ("madvise", Role::Madvise),
    ("mlockall", Role::Mlockall),
    ("pthread_setname_np", Role::NameThread),
    ("prctl", Role::Prctl),
    ("longjmp", Role::Longjmp),
    ("__longjmp_chk", Role::Longjmp),
];

/// A name, and what to do at its calls.
pub(super) type NamedHook = (&'static str, Hook);

/// The hook for a function of mimalloc or tcmalloc, by the words in its name.
pub(super) fn by_words(name: &str) -> Option<Hook> {
    let name = name.strip_prefix("mi_").or(name.strip_prefix("tc_"))?;
    let in_heap = name.strip_prefix("heap_").or(name.strip_prefix("theap_"));
    let name = in_heap.unwrap_or(name);
    let is_suffix = |word| SUFFIXES.split(' ').any(|suffix| suffix == word);
    let mut stems = STEMS.iter().flat_map(|it| it.names.split(' ').map(move |stem| (it, stem)));
    let (&FunctionGroup { op, parameters, .. }, stem, words) =
        stems.find_map(|(group, stem)| {
            let mut words = name.strip_prefix(stem)?.split('_');
            let is_match = words.next() == Some("") && words.clone().all(is_suffix);
            is_match.then(|| (group, stem, Vec::from_iter(words)))
        })?;
    let mut parameters = Vec::from_iter(parameters.split(", "));
    match op {
        // These make and free a heap itself.
        _ if in_heap.is_some() && ["new", "free", "delete"].contains(&stem) => return None,
        // This tells a block's size.
        Alloc if words.contains(&"size") => return None,
        Realloc if words.contains(&"sized") => parameters.insert(1, "_"),
        Alloc | AllocZeroed if words.contains(&"aligned") && !words.contains(&"at") => {
            parameters.push("align");
        }
        _ => {}
    }
    parameters.splice(..0, in_heap.map(|_| "_"));
    Some(hook(op, &parameters.join(", ")))
}

pub(super) fn rust_allocator() -> impl Iterator<Item = NamedHook> {
    hooks(RUST, flag::LANGUAGE).map(|(name, hook)| (name, Hook { is_rust: true, ..hook }))
}

pub(super) fn by_role(roles: &'static [(&'static str, Role)]) -> impl Iterator<Item = NamedHook> {
    roles.iter().map(|&(name, role)| (name, Hook::new(role)))
}

pub(super) fn hooks(groups: &[FunctionGroup], flags: u8) -> impl Iterator<Item = NamedHook> {
    groups.iter().flat_map(move |&FunctionGroup { op, parameters, names }| {
        let hook = hook(op, parameters);
        names.split(' ').map(move |name| (name, Hook { flags: hook.flags | flags, ..hook }))
    })
}

fn hook(op: AllocatorOp, parameters: &str) -> Hook {
    let role = match op {
        Alloc | AllocZeroed | AllocPages => Role::Alloc,
        Realloc => Role::Realloc,
        Free => Role::Free,
    };
    let mut hook = signature::hook(role, parameters).expect("the tables are well formed");
    match op {
        AllocZeroed => hook.flags |= flag::ZEROED,
        AllocPages => hook.align = PAGE_ALIGNED,
        _ => {}
    }
    // A copy of a string comes with its content, so its pages must stay.
    if hook.size != NONE {
        hook.flags |= flag::TRACKED;
    }
    hook
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_names_words_give_its_parameters() {
        let cases = [
            ("mi_malloc_aligned", Alloc, "size, align"),
            ("mi_heap_calloc_aligned_at", AllocZeroed, "_, count, size"),
            ("mi_theap_wmalloc_small", Alloc, "_, words"),
            ("mi_heap_rezalloc_aligned_sized", Realloc, "_, block, _, size"),
            ("mi_new_n", Alloc, "count, size"),
            ("mi_free_small_nonnull", Free, "block"),
            ("tc_newarray_aligned_nothrow", Alloc, "size, align"),
            ("tc_delete_sized_aligned", Free, "block"),
        ];
        for (name, op, parameters) in cases {
            assert_eq!(by_words(name), Some(hook(op, parameters)), "{name}");
        }
    }

    #[test]
    fn other_functions_of_an_allocator_are_left_alone() {
        let names = "mi_heap_new mi_heap_delete mi_malloc_size tc_malloc_size mi_malloc_usable_size \
            mi_free_generic_local tc_malloc_stats mi_reallocarr tc_set_new_mode malloc_aligned";
        names.split(' ').for_each(|name| assert_eq!(by_words(name), None, "{name}"));
    }
}
