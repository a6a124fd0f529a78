/* What the threads of jobs.c and threads.c do. */
#include <stdlib.h>
#include <time.h>

enum { TREE = 50000 };

/* The multiplications after each allocation. */
static long work;

static long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static unsigned next(unsigned long *seed) {
    *seed = *seed * 6364136223846793005UL + 1442695040888963407UL;
    return *seed >> 33;
}

static void *used(void *block) {
    unsigned long value = (unsigned long)block;
    for (long step = 0; step < work; step++) next(&value);
    *(volatile char *)block = (char)value;
    return block;
}

/* Each pattern returns its count of calls. */
static long small(void **held, unsigned long *seed) {
    void **place = held + next(seed) % 200;
    free(*place);
    *place = used(malloc(16 + next(seed) % 484));
    return 2;
}

static long trees(void **held, unsigned long *seed) {
    for (int node = 0; node < TREE; node++) held[node] = used(malloc(16 + next(seed) % 200));
    for (int node = 0; node < TREE; node++) free(held[node]);
    return 2 * TREE;
}

static long paths(void **held, unsigned long *seed) {
    long calls = 1;
    *held = NULL;
    for (unsigned size = 32, end = 512U << next(seed) % 6; size <= end; size *= 2, calls++)
        *held = used(realloc(*held, size));
    free(*held);
    return calls;
}
