/* Usage: threads PATTERN THREADS CALLS
 * The threads share so many calls, and prints the nanoseconds from their start to their end, for
 * each call. On libunheap_malloc they then do as much again, and it also prints that second lap's
 * shared locks, shard locks and shared writes, for each 1,000 calls.
 * The patterns are those of jobs.c, and:
 *   search    builds a search tree of 50,000 random keys, and drops it in the order of its keys
 *   buffers   replaces buffers of 40 to 400 KiB among 16, and writes each one's first byte
 *   written   the same, and writes to each of its pages
 *   pairs     producers each pass blocks of 16 to 500 bytes to a consumer, which frees them
 *   fan       one producer passes such blocks to all the other threads
 * A lone thread is both producer and consumer. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "patterns.h"
#include "unheap_malloc.h"

#pragma weak unheap_malloc_stats

enum { MOST_THREADS = 64, BATCH = 256, BATCHES = 16 };

static long threads, calls_each, laps;
static long (*pattern)(void **held, unsigned long *seed);
static pthread_barrier_t barrier;
static _Thread_local long thread;

struct node {
    struct node *children[2];
    unsigned key;
};

static void drop(struct node *node) {
    if (!node) return;
    drop(node->children[0]);
    drop(node->children[1]);
    free(node);
}

static long search(void **held, unsigned long *seed) {
    struct node *root = NULL;
    (void)held;
    for (int count = 0; count < TREE; count++) {
        struct node **place = &root, *node = malloc(sizeof *node + next(seed) % 100);
        *node = (struct node){.key = next(seed)};
        while (*place) place = &(*place)->children[node->key > (*place)->key];
        *place = node;
    }
    drop(root);
    return 2 * TREE;
}

static long replace_buffer(void **held, unsigned long *seed, size_t stride) {
    void **place = held + next(seed) % 16;
    size_t size = (40 << 10) + next(seed) % (360 << 10);
    free(*place);
    *place = malloc(size);
    for (size_t offset = 0; offset < size; offset += stride) used((char *)*place + offset);
    return 2;
}

static long buffers(void **held, unsigned long *seed) { return replace_buffer(held, seed, 1 << 20); }
static long written(void **held, unsigned long *seed) { return replace_buffer(held, seed, 4096); }

/* One for each consumer. */
static struct queue {
    _Alignas(128) atomic_long sent;
    _Alignas(128) atomic_long received;
    _Alignas(128) void *batches[BATCHES][BATCH];
} queues[MOST_THREADS];

static void produce(struct queue *queue, unsigned long *seed) {
    while (queue->sent - queue->received == BATCHES) sched_yield();
    void **batch = queue->batches[queue->sent % BATCHES];
    for (int index = 0; index < BATCH; index++) batch[index] = used(malloc(16 + next(seed) % 484));
    queue->sent++;
}

static void consume(struct queue *queue) {
    while (queue->sent == queue->received) sched_yield();
    void **batch = queue->batches[queue->received % BATCHES];
    for (int index = 0; index < BATCH; index++) {
        (void)*(volatile char *)batch[index];
        free(batch[index]);
    }
    queue->received++;
}

static long pairs(void **held, unsigned long *seed) {
    (void)held;
    if (thread % 2 == 0) produce(queues + thread / 2, seed);
    if (thread % 2 == 1 || threads == 1) consume(queues + thread / 2);
    return threads == 1 ? 2 * BATCH : BATCH;
}

static long fan(void **held, unsigned long *seed) {
    if (threads == 1) return pairs(held, seed);
    if (thread > 0) consume(queues + thread);
    for (long consumer = 1; thread == 0 && consumer < threads; consumer++) produce(queues + consumer, seed);
    /* Each thread counts an equal share of the round's calls. */
    return 2 * BATCH * (threads - 1) / threads;
}

static void *run(void *number) {
    unsigned long seed = (unsigned long)number;
    void *held[TREE] = {0};
    thread = (long)number;
    for (long lap = 0; lap < laps; lap++) {
        pthread_barrier_wait(&barrier);
        for (long calls = 0; calls < calls_each;) calls += pattern(held, &seed);
        pthread_barrier_wait(&barrier);
    }
    /* A thread's end is no part of a lap. */
    pthread_barrier_wait(&barrier);
    return NULL;
}

/* Returns its time. */
static long run_lap(void) {
    long began = now_ns();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return now_ns() - began;
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        long (*pattern)(void **, unsigned long *);
    } patterns[] = {{"small", small},     {"trees", trees},     {"paths", paths}, {"search", search},
                    {"buffers", buffers}, {"written", written}, {"pairs", pairs}, {"fan", fan}};
    pthread_t ids[MOST_THREADS];
    if (count != 4) return 2;
    for (size_t index = 0; index < sizeof patterns / sizeof *patterns; index++)
        if (!strcmp(words[1], patterns[index].name)) pattern = patterns[index].pattern;
    threads = atol(words[2]);
    if (!pattern || threads < 1 || threads > MOST_THREADS || (threads > 1 && threads % 2)) return 2;
    calls_each = atol(words[3]) / threads;
    laps = unheap_malloc_stats ? 2 : 1;
    const double calls = (double)(calls_each * threads);

    pthread_barrier_init(&barrier, NULL, threads + 1);
    for (long it = 0; it < threads; it++) pthread_create(ids + it, NULL, run, (void *)it);
    printf("%.3f", (double)run_lap() / calls);
    if (unheap_malloc_stats) {
        unheap_malloc_counts before = unheap_malloc_stats();
        run_lap();
        unheap_malloc_counts after = unheap_malloc_stats();
        printf(" %.4f %.4f %.4f", (double)(after.shared_locks - before.shared_locks) / calls * 1000,
               (double)(after.shard_locks - before.shard_locks) / calls * 1000,
               (double)(after.shared_writes - before.shared_writes) / calls * 1000);
    }
    printf("\n");
    pthread_barrier_wait(&barrier);
    for (long it = 0; it < threads; it++) pthread_join(ids[it], NULL);
}
