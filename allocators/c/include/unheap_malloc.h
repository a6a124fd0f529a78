/* What libunheap_malloc has besides malloc's own family. A game that only replaces malloc needs
 * none of it.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_MALLOC_H
#define UNHEAP_MALLOC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define UNHEAP_MALLOC_NOEXCEPT noexcept
extern "C" {
#else
#define UNHEAP_MALLOC_NOEXCEPT
#endif

/* Ends a frame. From the first call on, idle pages go back to the system here, a few MiB at a time,
 * and no longer inside free. */
void unheap_malloc_end_frame(void);

typedef struct unheap_malloc_counts {
    size_t used;            /* Bytes in use now. Slabs and threads' caches count whole. */
    size_t peak;            /* The most that were ever in use. */
    size_t retained;        /* Free, but not given back to the system. */
    uint64_t shared_locks;  /* Times that a lock was taken which all threads share. */
    uint64_t shard_locks;   /* Times that a busy thread's own part of the heap was locked. */
    uint64_t shared_writes; /* Atomic writes that passed freed blocks between threads. */
} unheap_malloc_counts;

/* It visits every thread's part of the heap, so call it at most once a frame. */
unheap_malloc_counts unheap_malloc_stats(void);

/* C23's sized frees, which an older C library does not declare. */
void free_sized(void *block, size_t size) UNHEAP_MALLOC_NOEXCEPT;
void free_aligned_sized(void *block, size_t align, size_t size) UNHEAP_MALLOC_NOEXCEPT;

#ifdef __cplusplus
}
#endif

#endif
