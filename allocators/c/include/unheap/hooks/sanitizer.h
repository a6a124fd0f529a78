/* A part of unheap_guard_hooks.h. A sanitizer owns malloc and new, and tells of each call.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_HOOKS_SANITIZER_H
#define UNHEAP_HOOKS_SANITIZER_H

#include "../../unheap_arenas.h"

/* GCC has the function, but not its header. */
#ifdef __cplusplus
extern "C"
#endif
int __sanitizer_install_malloc_and_free_hooks( /* NOLINT(bugprone-reserved-identifier) */
    void (*on_alloc)(const volatile void *, size_t), void (*on_free)(const volatile void *));

static void unheap_on_alloc_(const volatile void *block, size_t size) {
    (void)block;
    unheap_guard_count_alloc(size);
}

static void unheap_on_free_(const volatile void *block) {
    (void)block;
    unheap_guard_count_free();
}

__attribute__((constructor(101))) static void unheap_install_hooks_(void) {
    __sanitizer_install_malloc_and_free_hooks(unheap_on_alloc_, unheap_on_free_);
}

#endif
