/* A part of unheap_guard_hooks.h: the malloc family, counted and passed on.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_HOOKS_MALLOC_H
#define UNHEAP_HOOKS_MALLOC_H

#include <dlfcn.h>

#include "../../unheap_arenas.h"

#ifdef __cplusplus
extern "C" {
#endif

/* UNHEAP_HOOK_ declares the next allocator's function, and begins the definition of ours. That has the
 * standard name only in the object file, so it clashes with no declaration and no built-in. */
#ifdef UNHEAP_GUARD_WRAP

#define UNHEAP_HOOK_(result, name, parameters)                              \
    result unheap_next_##name parameters __asm__("__real_" #name);          \
    result unheap_hook_##name parameters __asm__("__wrap_" #name);          \
    __attribute__((used)) result unheap_hook_##name parameters
#define UNHEAP_NEXT_(name) unheap_next_##name

#else

/* Before glibc 2.34, dlsym calls calloc, and copes if that fails. */
static __thread volatile bool unheap_is_looking_up_;

#define UNHEAP_EACH_(action) \
    action(malloc) action(calloc) action(realloc) action(free) action(aligned_alloc) action(memalign) action(posix_memalign) action(valloc) action(pvalloc)
#define UNHEAP_DECLARE_(name) static void *unheap_cache_##name;
/* The -1 is RTLD_NEXT, which would need _GNU_SOURCE. */
#define UNHEAP_LOOK_UP_(name) __atomic_store_n(&unheap_cache_##name, dlsym((void *)-1L, #name), __ATOMIC_RELAXED);
UNHEAP_EACH_(UNHEAP_DECLARE_)

/* The first call finds them all. Later, dlsym might have an old error message to free, or be the caller. */
static void *unheap_look_up_(void **cache) {
    if (!__atomic_load_n(cache, __ATOMIC_RELAXED)) {
        unheap_is_looking_up_ = true;
        UNHEAP_EACH_(UNHEAP_LOOK_UP_)
        unheap_is_looking_up_ = false;
    }
    return __atomic_load_n(cache, __ATOMIC_RELAXED);
}

/* libunheap_malloc.a gives each of its functions a second name, since the first is now ours. */
#define UNHEAP_HOOK_(result, name, parameters)                              \
    __attribute__((weak)) result unheap_static_##name parameters;           \
    result unheap_hook_##name parameters __asm__(#name);                    \
    __attribute__((used, visibility("default"))) result unheap_hook_##name parameters
#define UNHEAP_NEXT_(name)                                                  \
    (unheap_static_##name ? unheap_static_##name                            \
                          : __extension__(__typeof__(&unheap_static_##name)) unheap_look_up_(&unheap_cache_##name))

#endif

static size_t unheap_product_(size_t count, size_t size) {
    size_t product = 0;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

static void unheap_count_realloc_(const void *block, size_t size) {
    if (block && size == 0) {
        unheap_guard_count_free();
    } else {
        unheap_guard_count_alloc(size);
    }
}

UNHEAP_HOOK_(void *, malloc, (size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(malloc)(size);
}

UNHEAP_HOOK_(void *, calloc, (size_t count, size_t size)) {
#ifndef UNHEAP_GUARD_WRAP
    if (unheap_is_looking_up_) return NULL;
#endif
    unheap_guard_count_alloc(unheap_product_(count, size));
    return UNHEAP_NEXT_(calloc)(count, size);
}

UNHEAP_HOOK_(void *, realloc, (void *block, size_t size)) {
    unheap_count_realloc_(block, size);
    return UNHEAP_NEXT_(realloc)(block, size);
}

/* glibc's own calls realloc, which would count it twice. */
UNHEAP_HOOK_(void *, reallocarray, (void *block, size_t count, size_t size)) {
    return unheap_hook_realloc(block, unheap_product_(count, size));
}

UNHEAP_HOOK_(void, free, (void *block)) {
    if (!block) return;
    unheap_guard_count_free();
    UNHEAP_NEXT_(free)(block);
}

UNHEAP_HOOK_(void *, aligned_alloc, (size_t align, size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(aligned_alloc)(align, size);
}

UNHEAP_HOOK_(void *, memalign, (size_t align, size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(memalign)(align, size);
}

UNHEAP_HOOK_(int, posix_memalign, (void **block, size_t align, size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(posix_memalign)(block, align, size);
}

UNHEAP_HOOK_(void *, valloc, (size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(valloc)(size);
}

UNHEAP_HOOK_(void *, pvalloc, (size_t size)) {
    unheap_guard_count_alloc(size);
    return UNHEAP_NEXT_(pvalloc)(size);
}

#ifdef __cplusplus
}
#endif
#endif
