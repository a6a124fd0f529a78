/* Usage: jobs PATTERN WORK, or jobs short THREADS
 * Two threads allocate at once, with WORK multiplications after each allocation. Prints the
 * nanoseconds for a call, that work included, summed over threads as unheap counts them.
 *   small  replaces blocks of 16 to 500 bytes among 200
 *   trees  builds and drops 50,000 blocks
 *   paths  grows vectors by realloc, and drops them
 * With `short`, so many threads each make 40 calls, one after the other. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { THREADS = 2, TREE = 50000 };

static long work, calls_each;
static long (*pattern)(void **held, unsigned long *seed);
static pthread_barrier_t start;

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

static void *run(void *number) {
    unsigned long seed = (unsigned long)number;
    void *held[TREE] = {0};
    pthread_barrier_wait(&start);
    long began = now_ns();
    for (long calls = 0; calls < calls_each;) calls += pattern(held, &seed);
    return (void *)(now_ns() - began);
}

static void *run_briefly(void *unused) {
    for (int call = 0; call < 20; call++) free(used(malloc(64)));
    return unused;
}

int main(int count, char **words) {
    pthread_t threads[THREADS];
    if (count != 3) return 2;
    if (!strcmp(words[1], "short")) {
        for (long left = atol(words[2]); left > 0; left--)
            if (pthread_create(threads, NULL, run_briefly, NULL) || pthread_join(threads[0], NULL)) return 1;
        return 0;
    }
    pattern = !strcmp(words[1], "small") ? small : !strcmp(words[1], "trees") ? trees : paths;
    work = atol(words[2]);
    calls_each = work ? 600000 : 3000000;
    pthread_barrier_init(&start, NULL, THREADS);
    for (long it = 0; it < THREADS; it++) pthread_create(threads + it, NULL, run, (void *)it);
    long total_ns = 0;
    for (int it = 0; it < THREADS; it++) {
        void *ns;
        pthread_join(threads[it], &ns);
        total_ns += (long)ns;
    }
    printf("%.2f\n", (double)total_ns / THREADS / (double)calls_each);
}
