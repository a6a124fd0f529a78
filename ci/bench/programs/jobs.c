/* Usage: jobs PATTERN WORK, or jobs short THREADS
 * Two threads allocate at once, with WORK multiplications after each allocation. Prints the
 * nanoseconds for a call, that work included, summed over threads as unheap counts them.
 *   small  replaces blocks of 16 to 500 bytes among 200
 *   trees  builds and drops 50,000 blocks
 *   paths  grows vectors by realloc, and drops them
 * With `short`, so many threads each make 40 calls, one after the other. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "patterns.h"

enum { THREADS = 2 };

static long calls_each;
static long (*pattern)(void **held, unsigned long *seed);
static pthread_barrier_t start;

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
