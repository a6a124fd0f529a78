/* Lets a C or C++ engine tell `unheap record` of its frames, scopes, subsystems and allocators.
 *
 * Define UNHEAP_ENABLE to turn the macros on. Without it they compile to nothing, and their
 * arguments are not evaluated. With it there is nothing to link, and unless the program runs under
 * `unheap record`, each costs a branch.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_H
#define UNHEAP_H

/* Ends a frame. From the first one on, present calls no longer do. */
#define UNHEAP_FRAME() UNHEAP_REPORT_(1, 0, 0, 0)

/* Say which part of the run begins. A level's name is a C string, and it has its own loading and play. */
#define UNHEAP_LOADING() UNHEAP_REPORT_(15, 0, 0, 0)
#define UNHEAP_PLAY() UNHEAP_REPORT_(16, 0, 0, 0)
#define UNHEAP_LEVEL(name) UNHEAP_REPORT_NAME_(17, name, 0)

/* Scopes nest, on each thread. */
#define UNHEAP_SCOPE_BEGIN() UNHEAP_REPORT_(2, 0, 0, 0)
#define UNHEAP_SCOPE_END() UNHEAP_REPORT_(3, 0, 0, 0)

/* Gives this thread's new blocks a subsystem's name, which is a C string. Tags nest. */
#define UNHEAP_TAG_PUSH(name) UNHEAP_REPORT_NAME_(4, name, 0)
#define UNHEAP_TAG_POP() UNHEAP_REPORT_(5, 0, 0, 0)

/* Leaves out this thread's calls to malloc. Put these around those that get memory for an allocator
 * whose blocks you report. */
#define UNHEAP_IGNORE_BEGIN() UNHEAP_REPORT_(6, 0, 0, 0)
#define UNHEAP_IGNORE_END() UNHEAP_REPORT_(7, 0, 0, 0)

/* Your own allocator's calls. Report a new block after the call, and a free before it. A null block
 * is a failure. An alignment of 0 is unknown. */
#define UNHEAP_ALLOC(block, size, align) UNHEAP_REPORT_(8, block, size, align)
#define UNHEAP_ALLOC_ZEROED(block, size, align) UNHEAP_REPORT_(9, block, size, align)
#define UNHEAP_FREE(block) UNHEAP_REPORT_(10, block, 0, 0)
#define UNHEAP_REALLOC_BEGIN(old_block) UNHEAP_REPORT_(11, old_block, 0, 0)
#define UNHEAP_REALLOC_END(new_block, size) UNHEAP_REPORT_(12, new_block, size, 0)

/* As UNHEAP_ALLOC, for a block of an arena or a pool. The allocator's name is a C string. */
#define UNHEAP_ALLOC_IN(allocator, block, size, align, lifetime) \
    (UNHEAP_REPORT_NAME_(13, allocator, lifetime), UNHEAP_ALLOC(block, size, align))

/* Lifetimes: no promise, dead before this many frame marks (1 to 65535), or before its scope ends. */
#define UNHEAP_ANY_LIFETIME 0U
#define UNHEAP_FRAMES(count) (count)
#define UNHEAP_THIS_SCOPE 0xffffffffU

/* Frees every block that the named allocator has served. */
#define UNHEAP_RESET(allocator) UNHEAP_REPORT_NAME_(14, allocator, 0)

#if defined(UNHEAP_ENABLE) && defined(__linux__)

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

typedef void (*unheap_reporter_)(unsigned, const void *, size_t, size_t);

/* Looked up by name, since a weak reference is null for good in a program that is not PIE. */
static inline void unheap_report_(unsigned kind, const void *pointer, size_t size, size_t align) {
    static char unknown;
    static void *cached = &unknown;
    void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    unheap_reporter_ report;
    if (found == &unknown) {
        found = dlsym(NULL, "unheap_record_report");
        __atomic_store_n(&cached, found, __ATOMIC_RELAXED);
    }
    memcpy(&report, &found, sizeof report);
    if (report) report(kind, pointer, size, align);
}

static inline void unheap_report_name_(unsigned kind, const char *name, size_t value) {
    unheap_report_(kind, name, strlen(name), value);
}

#define UNHEAP_REPORT_(kind, pointer, size, align) unheap_report_(kind, pointer, size, align)
#define UNHEAP_REPORT_NAME_(kind, name, value) unheap_report_name_(kind, name, value)

#else

#define UNHEAP_REPORT_(kind, pointer, size, align) \
    ((void)sizeof(pointer), (void)sizeof(size), (void)sizeof(align))
#define UNHEAP_REPORT_NAME_(kind, name, value) ((void)sizeof(name), (void)sizeof(value))

#endif
#endif
