/* Arenas, pools, a heap, budgets and a no-allocation guard, for C99 and later. Link unheap_arenas.
 * unheap_arenas.hpp is the same for C++.
 *
 * - A call that cannot give a block returns NULL. It sets errno to EINVAL if the alignment is not a
 *   power of 2, and otherwise to ENOMEM. A failed realloc leaves the block as it was.
 * - To resize or free a block, give the size and alignment that you asked for. NULL is no block.
 * - Do not copy or move a struct after its init. Its buffer and its parent must outlive it.
 * - Heaps and budgets are thread-safe. Use each arena, ring and pool on one thread at a time.
 * - A name that ends in an underscore is private. Use the headers and the library of one version.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_ARENAS_H
#define UNHEAP_ARENAS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define UNHEAP_MAX_FRAMES 8
#define UNHEAP_MAX_BUDGETS 64
#define UNHEAP_SCRATCH_KIB 256

/* The library reads these as it compiles, and checks that its own types fit. */
#define UNHEAP_ARENA_WORDS_ 24
#define UNHEAP_RING_WORDS_ 200
#define UNHEAP_POOL_WORDS_ 288
#define UNHEAP_BUDGETS_WORDS_ 1600
#define UNHEAP_BUDGET_WORDS_ 10
#define UNHEAP_GUARD_WORDS_ 24
#define UNHEAP_PRIVATE_(words) uint64_t private_[(words) * sizeof(void *) / sizeof(uint64_t)]

#ifdef __GNUC__
#define UNHEAP_LIKELY_(condition) __builtin_expect(!!(condition), 1)
#define UNHEAP_COLD_ __attribute__((cold))
#else
#define UNHEAP_LIKELY_(condition) (condition)
#define UNHEAP_COLD_
#endif

#ifdef __cplusplus
#include <new>
#define UNHEAP_INLINE_ inline
extern "C" {
#else
#define UNHEAP_INLINE_ static inline
#endif

UNHEAP_INLINE_ bool unheap_is_power_of_2_(size_t value) { return (value ^ (value - 1)) > value - 1; }

UNHEAP_INLINE_ void *unheap_or_errno_(void *block, size_t align) {
    if (!block) errno = unheap_is_power_of_2_(align) ? ENOMEM : EINVAL;
    return block;
}

/* ---- Parents ---------------------------------------------------------------------------------- */

/* Where an arena, a ring or a pool gets more memory when its buffer is full, which is called a spill.
 * Each unheap_*_as_parent makes one, or fill one in for an allocator of your own. `alloc` returns NULL
 * to refuse, and is never asked for 0 bytes. `free` may be NULL. Neither may throw or longjmp. */
typedef struct unheap_parent {
    void *(*alloc)(void *context, size_t size, size_t align);
    void (*free)(void *context, void *block, size_t size, size_t align);
    void *context;
} unheap_parent;

/* The program's malloc. */
unheap_parent unheap_system(void);

/* The parent that has nothing, so a full buffer refuses. */
UNHEAP_INLINE_ unheap_parent unheap_refuse(void) {
    const unheap_parent none = {NULL, NULL, NULL};
    return none;
}

/* How well a buffer has served since its init, in bytes. */
typedef struct unheap_usage {
    size_t capacity;   /* the buffer's length */
    size_t used;       /* in use now, with padding and with what has spilled */
    size_t needed;     /* the length that would have had no spill, in a buffer that is aligned to 16 */
    uint64_t spills;   /* how often the parent gave more memory */
    uint64_t refusals; /* how often there was no memory for a block */
} unheap_usage;

/* ---- Arenas ----------------------------------------------------------------------------------- */

/* An address, in a type that a game seldom writes. The compiler can then keep one in a register while
 * the game writes to its blocks. */
#if UINTPTR_MAX > UINT32_MAX
typedef unsigned long long unheap_address_;
#else
typedef unsigned long unheap_address_;
#endif

/* Hands out a buffer from one end to the other, and takes it all back at once. A scope is one too. */
typedef struct unheap_arena {
    /* The last byte in use, and the last that may be. */
    unheap_address_ last_, limit_;
    UNHEAP_PRIVATE_(UNHEAP_ARENA_WORDS_ - 2);
} unheap_arena;

/* It allocates nothing. The buffer may be NULL, for an arena that only spills. */
void unheap_arena_init(unheap_arena *arena, void *buffer, size_t size, unheap_parent parent);

/* Takes back every block, and returns what has spilled. If this is a scope, or has one open, it does
 * nothing and returns false. */
bool unheap_arena_reset(unheap_arena *arena);

/* Returns what has spilled. If a scope is open, it does nothing and returns false. */
bool unheap_arena_destroy(unheap_arena *arena);

/* A scope gives the figures of its whole arena. */
unheap_usage unheap_arena_usage(const unheap_arena *arena);
unheap_parent unheap_arena_as_parent(unheap_arena *arena);

UNHEAP_COLD_ void *unheap_arena_alloc_(unheap_arena *arena, size_t size, size_t align);
void *unheap_arena_realloc_(unheap_arena *arena, void *block, size_t old_size, size_t size, size_t align);

/* The fast path. The tests on the size and the alignment fold away where those are constants. */
UNHEAP_INLINE_ void *unheap_arena_bump_(unheap_arena *arena, size_t size, size_t align,
                                        void *(*slow_path)(unheap_arena *, size_t, size_t)) {
    const size_t mask = align - 1;
    const uintptr_t before = (uintptr_t)arena->last_ | mask;
    /* Padding can pass the limit, but by less than an alignment, so the sign is right. */
    const ptrdiff_t room = (ptrdiff_t)((uintptr_t)arena->limit_ - before);
    void *block = (void *)(before + 1);
    unheap_address_ last = before + size;
    if (!UNHEAP_LIKELY_(mask < 16 && (mask & align) == 0 && (ptrdiff_t)size >= 0 && (ptrdiff_t)size <= room)) {
        block = slow_path(arena, size, align);
        last = *(volatile unheap_address_ *)&arena->last_;
    }
    /* With one store for both paths, the next call can take the cursor from a register. */
    arena->last_ = last;
    return block;
}

UNHEAP_INLINE_ void *unheap_arena_alloc_or_errno_(unheap_arena *arena, size_t size, size_t align) {
    return unheap_or_errno_(unheap_arena_alloc_(arena, size, align), align);
}

UNHEAP_INLINE_ void *unheap_arena_alloc(unheap_arena *arena, size_t size, size_t align) {
    return unheap_arena_bump_(arena, size, align, unheap_arena_alloc_or_errno_);
}

/* Refuses a count whose bytes overflow. */
UNHEAP_INLINE_ void *unheap_arena_alloc_array(unheap_arena *arena, size_t count, size_t size, size_t align) {
    return unheap_arena_alloc(arena, size && count > SIZE_MAX / size ? SIZE_MAX : count * size, align);
}

/* So many values of a type, not initialised. */
#define UNHEAP_ARENA_NEW(arena, type, count) \
    ((type *)unheap_arena_alloc_array(arena, count, sizeof(type), __alignof(type)))

/* The last block grows, shrinks and is freed where it lies. Any other block's bytes come back when
 * its scope ends, or at a reset. After that it is no block, and must not be passed here. */
UNHEAP_INLINE_ void *unheap_arena_realloc(unheap_arena *arena, void *block, size_t old_size, size_t size, size_t align) {
    return unheap_or_errno_(unheap_arena_realloc_(arena, block, old_size, size, align), align);
}
void unheap_arena_free(unheap_arena *arena, void *block, size_t size, size_t align);

/* ---- Scopes and scratch ----------------------------------------------------------------------- */

/* Lends the rest of an arena to a scope. The outer arena still works meanwhile, so a result can be
 * built in it. A block that it gives then also keeps what the scope holds at that moment. */
void unheap_scope_begin(unheap_arena *scope, unheap_arena *outer);

/* Opens a scope in this thread's own arena, for a function's temporaries. That arena spills to malloc.
 * Its first use allocates UNHEAP_SCRATCH_KIB. End the scope on the same thread. */
void unheap_scratch_begin(unheap_arena *scope);

/* Takes back the scope's blocks. If a later scope is still open, it does nothing and returns false. */
UNHEAP_INLINE_ bool unheap_scope_end(unheap_arena *scope) { return unheap_arena_destroy(scope); }

/* Gives this thread a new scratch arena. Call it as a thread starts, to keep that allocation out of
 * its frames. It returns false if the old one is in use, or if there is no memory. */
bool unheap_scratch_set_capacity(size_t size);

/* ---- Frame rings ------------------------------------------------------------------------------ */

/* Arenas that take turns, so that a block which is made in one frame lasts for several. */
typedef struct unheap_ring {
    unheap_arena *current_;
    UNHEAP_PRIVATE_(UNHEAP_RING_WORDS_);
} unheap_ring;

/* Splits the buffer evenly. It returns false unless `frames` is from 1 to UNHEAP_MAX_FRAMES. */
bool unheap_ring_init(unheap_ring *ring, size_t frames, void *buffer, size_t size, unheap_parent parent);

/* The current frame's arena. Allocate from it, but leave its reset and its end to the ring. */
UNHEAP_INLINE_ unheap_arena *unheap_ring_arena(unheap_ring *ring) { return ring->current_; }

/* Begins the next frame, which ends the blocks that were made `frames` before it. While a scope is
 * open in the ring, these two do nothing and return false. */
bool unheap_ring_end_frame(unheap_ring *ring);
bool unheap_ring_destroy(unheap_ring *ring);

/* One frame's capacity, the current frame's `used`, the worst frame's `needed`, and all frames' counts. */
unheap_usage unheap_ring_usage(const unheap_ring *ring);

/* ---- Pools ------------------------------------------------------------------------------------ */

/* Uses each freed block again for the next of about its size, in constant time. Sizes are rounded up
 * to 16 bytes, and by at most a quarter. What it spills stays until it is destroyed. */
typedef struct unheap_pool {
    UNHEAP_PRIVATE_(UNHEAP_POOL_WORDS_);
} unheap_pool;

void unheap_pool_init(unheap_pool *pool, void *buffer, size_t size, unheap_parent parent);
void unheap_pool_destroy(unheap_pool *pool);
unheap_usage unheap_pool_usage(const unheap_pool *pool);
unheap_parent unheap_pool_as_parent(unheap_pool *pool);

void *unheap_pool_alloc_(unheap_pool *pool, size_t size, size_t align);
void *unheap_pool_realloc_(unheap_pool *pool, void *block, size_t old_size, size_t size, size_t align);

UNHEAP_INLINE_ void *unheap_pool_alloc(unheap_pool *pool, size_t size, size_t align) {
    return unheap_or_errno_(unheap_pool_alloc_(pool, size, align), align);
}
UNHEAP_INLINE_ void *unheap_pool_realloc(unheap_pool *pool, void *block, size_t old_size, size_t size, size_t align) {
    return unheap_or_errno_(unheap_pool_realloc_(pool, block, old_size, size, align), align);
}
void unheap_pool_free(unheap_pool *pool, void *block, size_t size, size_t align);

/* ---- Heaps ------------------------------------------------------------------------------------ */

/* For blocks of any size and lifetime, on any thread, in bounded time. */
typedef struct unheap_heap unheap_heap;

/* In bytes. */
typedef struct unheap_heap_stats {
    size_t used;
    size_t peak;
    size_t free;         /* the rest of a fixed region, or of a growing heap's address space */
    size_t largest_hole; /* far below `free`, it shows fragmentation */
    size_t retained;     /* free, but not given back to the system */
} unheap_heap_stats;

unheap_heap *unheap_heap_create_(void);
unheap_heap *unheap_heap_create_in_(void *region, size_t size);

/* A heap that takes pages from the system as it needs them. */
UNHEAP_INLINE_ unheap_heap *unheap_heap_create(void) {
    return (unheap_heap *)unheap_or_errno_(unheap_heap_create_(), 1);
}

/* A heap that stays inside a region, with its tables. It is NULL if those do not fit. */
UNHEAP_INLINE_ unheap_heap *unheap_heap_create_in(void *region, size_t size) {
    return (unheap_heap *)unheap_or_errno_(unheap_heap_create_in_(region, size), 1);
}

/* Ends all its blocks too. */
void unheap_heap_destroy(unheap_heap *heap);

/* A growing heap gives back long-unused pages at the end of a frame, and all free pages at a purge. */
void unheap_heap_end_frame(unheap_heap *heap);
void unheap_heap_purge(unheap_heap *heap);

unheap_heap_stats unheap_heap_usage(const unheap_heap *heap);
unheap_parent unheap_heap_as_parent(unheap_heap *heap);

void *unheap_heap_alloc_(unheap_heap *heap, size_t size, size_t align);
void *unheap_heap_realloc_(unheap_heap *heap, void *block, size_t old_size, size_t size, size_t align);

UNHEAP_INLINE_ void *unheap_heap_alloc(unheap_heap *heap, size_t size, size_t align) {
    return unheap_or_errno_(unheap_heap_alloc_(heap, size, align), align);
}
UNHEAP_INLINE_ void *unheap_heap_realloc(unheap_heap *heap, void *block, size_t old_size, size_t size, size_t align) {
    return unheap_or_errno_(unheap_heap_realloc_(heap, block, old_size, size, align), align);
}
void unheap_heap_free(unheap_heap *heap, void *block, size_t size, size_t align);

/* ---- Budgets ---------------------------------------------------------------------------------- */

/* One budget's name, place and limits, in bytes. The names and the context must outlive the budgets. */
typedef struct unheap_quota {
    const char *name;
    const char *within; /* NULL, or a budget that comes earlier in the list */
    size_t hard;        /* it never holds more, together with the budgets within it */
    size_t soft;        /* so much is set aside for it. Beyond that it borrows, and is first to evict */
    /* NULL, or a hook that frees some of this budget's blocks. `bytes` would be enough. It runs inside
     * the request that did not fit, on that thread, and may not throw or longjmp. */
    void (*on_pressure)(void *context, size_t bytes);
    void *context;
} unheap_quota;

/* A tree of nested limits. It needs no destroying. */
typedef struct unheap_budgets {
    UNHEAP_PRIVATE_(UNHEAP_BUDGETS_WORDS_);
} unheap_budgets;

/* Takes from 1 to UNHEAP_MAX_BUDGETS quotas. If they make no sense, it returns false, and says why in
 * `error`, which may be NULL. */
bool unheap_budgets_init(unheap_budgets *budgets, const unheap_quota *quotas, size_t count, char *error, size_t error_size);

/* Asks each budget that is over its soft limit to evict down to it. */
void unheap_budgets_trim(unheap_budgets *budgets);

/* Writes a line for each budget. As snprintf does, it returns the length of the whole text. */
size_t unheap_budgets_print(const unheap_budgets *budgets, char *buffer, size_t size);

/* Takes blocks from a parent, and counts them against one budget. Each call takes the tree's lock, so
 * on a hot path make it the parent of an arena or a pool. It is as thread-safe as its own parent. */
typedef struct unheap_budget {
    UNHEAP_PRIVATE_(UNHEAP_BUDGET_WORDS_);
} unheap_budget;

/* Bytes are as requested, and include those of the budgets within. */
typedef struct unheap_budget_stats {
    size_t used;
    size_t peak;
    size_t soft;
    size_t hard;
    uint64_t refusals;  /* how many of its own requests failed */
    uint64_t evictions; /* how often its hook was called */
} unheap_budget_stats;

/* Returns false if no budget has that name. */
bool unheap_budget_init(unheap_budget *budget, unheap_budgets *budgets, const char *name, unheap_parent parent);
unheap_budget_stats unheap_budget_usage(const unheap_budget *budget);
unheap_parent unheap_budget_as_parent(unheap_budget *budget);

void *unheap_budget_alloc_(unheap_budget *budget, size_t size, size_t align);
void *unheap_budget_realloc_(unheap_budget *budget, void *block, size_t old_size, size_t size, size_t align);

UNHEAP_INLINE_ void *unheap_budget_alloc(unheap_budget *budget, size_t size, size_t align) {
    return unheap_or_errno_(unheap_budget_alloc_(budget, size, align), align);
}
UNHEAP_INLINE_ void *unheap_budget_realloc(unheap_budget *budget, void *block, size_t old_size, size_t size, size_t align) {
    return unheap_or_errno_(unheap_budget_realloc_(budget, block, old_size, size, align), align);
}
void unheap_budget_free(unheap_budget *budget, void *block, size_t size, size_t align);

/* ---- Guards ----------------------------------------------------------------------------------- */

/* Counts this thread's calls to malloc and new, in release builds too. So that it can see them, include
 * unheap_guard_hooks.h in one source file of the executable. Guards nest. */
typedef struct unheap_guard {
    UNHEAP_PRIVATE_(UNHEAP_GUARD_WORDS_);
} unheap_guard;

typedef enum unheap_verdict {
    UNHEAP_GUARD_BLIND,    /* it could not see malloc or new, or it began on another thread */
    UNHEAP_GUARD_EXCEEDED, /* more was allocated than it allows */
    UNHEAP_GUARD_PASSED
} unheap_verdict;

typedef struct unheap_guard_result {
    unheap_verdict verdict;
    uint64_t allocations; /* a realloc is one */
    uint64_t bytes;
    uint64_t frees;
} unheap_guard_result;

void unheap_guard_begin_(unheap_guard *guard, uint64_t allocations, uint64_t bytes, uint32_t (*probe)(void));

/* Allocates in each way that a guard must see. The calls are volatile, or the compiler would drop them. */
UNHEAP_INLINE_ uint32_t unheap_guard_probe_(void) {
    uint32_t made = 0;
#if !defined(UNHEAP_GUARD_ONLY_NEW) || !defined(__cplusplus)
    void *(*volatile const by_malloc)(size_t) = malloc;
    free(by_malloc(1));
    made++;
#endif
#ifdef __cplusplus
    void *(*volatile const by_new)(size_t) = ::operator new;
    ::operator delete(by_new(1));
    made++;
#endif
    return made;
}

/* Allows so many allocations, of so many bytes in all. 0 and 0 allow none, and UINT64_MAX only counts.
 * An allocation that is not allowed still succeeds: the verdict comes at the end. */
UNHEAP_INLINE_ void unheap_guard_begin(unheap_guard *guard, uint64_t allocations, uint64_t bytes) {
    unheap_guard_begin_(guard, allocations, bytes, unheap_guard_probe_);
}
unheap_guard_result unheap_guard_end(unheap_guard *guard);

/* While this thread is paused, no guard counts its calls. Put back the setting that this returns. */
bool unheap_guard_pause(bool is_paused);

/* Sets a hook for all threads, or NULL. It is called inside each allocation that breaks a guard, where
 * a backtrace shows the culprit. It may allocate, but may not throw or longjmp. */
void unheap_guard_on_breach(void (*hook)(size_t size));

/* An allocator that the hooks do not cover, such as an engine's own, reports its calls with these. */
void unheap_guard_count_alloc(size_t size);
void unheap_guard_count_free(void);

#ifdef __cplusplus
}
#endif
#endif
