/* A plug-in whose behaviour is known. Macros choose its faults; see `plugin` in main.rs. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef THREAD_SAFE
const int unheap_plugin_thread_safe = 1;
#endif

/* Statements to run at load, in each allocation (`call` counts from 1), and out of memory. */
#ifndef ON_LOAD
#define ON_LOAD
#endif
#ifndef ON_ALLOC
#define ON_ALLOC
#endif
#ifndef ON_EXHAUSTION
#define ON_EXHAUSTION
#endif

static atomic_long calls;

__attribute__((constructor)) static void load(void) { ON_LOAD; }

/* The count of threads that have called this. */
static int threads_seen(void) {
    static atomic_int count;
    static _Thread_local int is_counted;
    if (!is_counted++) count++;
    return count;
}

static void spin(long ns) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < ns);
}

#ifdef FIXED_HEAP
/* Bumps through its heap, and never reuses anything. */
static size_t cursor, end;

int unheap_plugin_init(void *heap, size_t length) {
    cursor = (size_t)heap;
    end = cursor + length;
    return cursor % (2 << 20) != 0 || length < 4096;
}

static void *take(size_t size, size_t align) {
    size_t start = (cursor + align - 1) & -align;
    if (start + size > end) return NULL;
    cursor = start + size;
    return (void *)start;
}

void unheap_plugin_free(void *block, size_t size, size_t align) {}
#else
/* Keeps each block's request in front of it, and aborts if a free does not repeat it. */
static void *take(size_t size, size_t align) {
    size_t front = align < 16 ? 16 : align;
    void *memory;
    if (posix_memalign(&memory, front, front + size) != 0) return NULL;
    size_t *block = (size_t *)((char *)memory + front);
    block[-1] = size;
    block[-2] = align;
    return block;
}

void unheap_plugin_free(void *block, size_t size, size_t align) {
    size_t *request = block;
    if (request[-1] != size || request[-2] != align) abort();
    request[-1] = 0;
    free((char *)block - (align < 16 ? 16 : align));
}
#endif

void *unheap_plugin_alloc(size_t size, size_t align) {
    long call = ++calls;
    if (size == 0) abort();
    ON_ALLOC;
    void *block = take(size, align);
    if (!block) {
        ON_EXHAUSTION;
    }
    return block;
}
