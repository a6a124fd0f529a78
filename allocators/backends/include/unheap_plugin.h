/* Makes an allocator a back end for every command of unheap: `-b plugin:LIB`.
 *
 * Include this in one file of a shared library, and define the first two functions and any of the
 * rest. The declarations give them C linkage and export them.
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

/* Returns null when there is no memory for it. */
void *unheap_plugin_alloc(size_t size, size_t align);
void unheap_plugin_free(void *block, size_t size, size_t align);

/* Called once, first, with a fixed heap that is aligned to 2 MiB. Every block must lie inside it.
 * Returns 0, or anything else to refuse a heap of that length. */
int unheap_plugin_init(void *heap, size_t length);

/* Without this, a block is allocated and then cleared. */
void *unheap_plugin_alloc_zeroed(size_t size, size_t align);

/* Keeps the alignment. After a null the old block lives on. Without this, a block is allocated,
 * copied to and the old one freed. */
void *unheap_plugin_realloc(void *block, size_t old_size, size_t align, size_t new_size);

/* A frame has ended. Blocks live on until they are freed. */
void unheap_plugin_frame(void);

/* Define it as 1 if several threads may call at once. Otherwise one thread makes every call. */
extern const int unheap_plugin_thread_safe;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
