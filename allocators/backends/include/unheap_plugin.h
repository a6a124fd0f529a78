/* Makes an allocator a back end for every command of unheap: `-b plugin:LIB`.
 *
 * Include this in one file of a shared library. Define the first two functions of either the basic
 * set or the per-thread set, and any of the rest. The declarations give them C linkage and export them.
 *
 * A size is never 0. An alignment is a power of two, which may be more or less than the size. The
 * size, rounded up to the alignment, is at most PTRDIFF_MAX. A block is freed and resized with the
 * size and the alignment that it has. No function may throw.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_PLUGIN_H
#define UNHEAP_PLUGIN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The basic set, for a general heap. */

/* Returns null when there is no memory for it. */
void *unheap_plugin_alloc(size_t size, size_t align);
void unheap_plugin_free(void *block, size_t size, size_t align);

/* Without this, a block is allocated and then cleared. */
void *unheap_plugin_alloc_zeroed(size_t size, size_t align);

/* Keeps the alignment. After a null the old block lives on. Without this, a block is allocated,
 * copied to and the old one freed. */
void *unheap_plugin_realloc(void *block, size_t old_size, size_t align, size_t new_size);

/* The per-thread set, for an engine's allocators. With it, the basic set is not called. Each call
 * also gets the calling thread's state, and the block's declared lifetime.
 *
 * A lifetime is one of these, or else a number of frames, where 1 is the current frame alone. Every
 * block is freed before its lifetime runs out, maybe by another thread, with the lifetime that it
 * was last given. */
enum {
    UNHEAP_PLUGIN_HEAP = 0,  /* until it is freed */
    UNHEAP_PLUGIN_SCOPE = -1 /* until the thread leaves the scope that is now its innermost */
};

void *unheap_plugin_thread_alloc(void *thread, size_t size, size_t align, int lifetime);
void unheap_plugin_thread_free(void *thread, void *block, size_t size, size_t align, int lifetime);
void *unheap_plugin_thread_alloc_zeroed(void *thread, size_t size, size_t align, int lifetime);

/* The new lifetime is what remains of the declaration. For a scope's block it is
 * UNHEAP_PLUGIN_HEAP, unless that scope is this thread's innermost. */
void *unheap_plugin_thread_realloc(void *thread, void *block, size_t old_size, size_t align,
                                   int old_lifetime, size_t new_size, int new_lifetime);

/* Both or neither. The first returns the state of a thread that is about to make calls. Without
 * them, the state is null. A thread's end also ends its scopes, but not its other blocks. */
void *unheap_plugin_thread_start(void);
void unheap_plugin_thread_end(void *thread);

/* Both or neither. A thread's scopes nest. */
void unheap_plugin_scope_begin(void *thread);
void unheap_plugin_scope_end(void *thread);

/* With either set. */

/* Called once, first, with a fixed heap that is aligned to 2 MiB. Every block must lie inside it.
 * Returns 0, or anything else to refuse a heap of that length. */
int unheap_plugin_init(void *heap, size_t length);

/* A frame has ended, for all threads. */
void unheap_plugin_frame(void);

/* Gives free memory back to the system. Returns 0, or anything else if it has no way to. */
int unheap_plugin_purge(void);

/* The bytes that a new block really has, all of which may be written, or 0 if that is unknown. With
 * the basic set, `thread` is null and `lifetime` is UNHEAP_PLUGIN_HEAP. */
size_t unheap_plugin_usable_size(void *thread, void *block, size_t size, size_t align, int lifetime);

/* Define it as 1 if several threads may call at once. Otherwise one thread makes every call. */
extern const int unheap_plugin_thread_safe;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
