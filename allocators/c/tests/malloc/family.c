/* Usage: family TEST
 * Tests of libunheap_malloc as a C program sees it, linked or preloaded. Build with -fno-builtin. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unheap_malloc.h"

#pragma weak free_sized
#pragma weak free_aligned_sized
#pragma weak unheap_malloc_end_frame
#pragma weak unheap_malloc_stats

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define FAILS_WITH(code, call) (errno = 0, (call) == NULL && errno == (code))

/* So that the compiler does not refuse the calls itself. */
static volatile size_t most = SIZE_MAX;

static size_t used(void) { return unheap_malloc_stats().used; }

static size_t resident(void) {
    size_t pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    assert(statm && fscanf(statm, "%*u %zu", &pages) == 1 && fclose(statm) == 0);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

static int holds(const unsigned char *block, size_t size, unsigned char value) {
    return size == 0 || (block[0] == value && memcmp(block, block + 1, size - 1) == 0);
}

static void churn(size_t count) {
    void **blocks = calloc(count, sizeof *blocks);
    for (size_t it = 0; it < count; it++) assert((blocks[it] = malloc(it % 50 ? it % 700 : it * 97 % (300 * KIB))));
    for (size_t it = 0; it < count; it++) free(blocks[it]);
    free(blocks);
}

static void sizes(void) {
    for (size_t size = 0; size < 5 * MIB; size += 1 + size / 37) {
        unsigned char *block = malloc(size), *other = calloc(1, size);
        size_t usable = malloc_usable_size(block);
        assert(block && other && block != other && holds(other, size, 0));
        assert((uintptr_t)block % (size > 8 ? 16 : 8) == 0 && usable >= size);
        memset(block, 0xab, usable);
        memset(other, 0xcd, size);
        block = realloc(block, usable * 2);
        assert(holds(block, usable, 0xab));
        block = reallocarray(block, size / 3 + 1, 1);
        assert(holds(block, size / 3, 0xab) && holds(other, size, 0xcd));
        free_sized(block, size / 3 + 1);
        free_sized(other, size);
    }
    assert(realloc(malloc(1), 0) == NULL && malloc_usable_size(NULL) == 0);
    free(NULL);
    free_sized(NULL, 8);
    assert(used() < MIB);
}

static void alignments(void) {
    for (size_t align = 1; align <= 64 * MIB; align *= 2) {
        for (size_t size = 0; size < MIB; size = size * 3 + 1) {
            void *blocks[3] = {aligned_alloc(align, size), memalign(align, size), NULL};
            assert(posix_memalign(blocks + 2, align < 8 ? 8 : align, size) == 0);
            for (int it = 0; it < 3; it++) {
                assert(blocks[it] && (uintptr_t)blocks[it] % align == 0);
                memset(blocks[it], it, malloc_usable_size(blocks[it]));
            }
            free_aligned_sized(blocks[0], align, size);
            blocks[1] = realloc(blocks[1], size + 100);
            assert(holds(blocks[1], size, 1) && holds(blocks[2], size, 2));
            free_sized(blocks[1], size + 100);
            free(blocks[2]);
        }
    }
    void *rounded = memalign(most % 2 * 96, 1);
    assert(rounded && (uintptr_t)rounded % 128 == 0 && memalign(most % 1, 1));
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *part = valloc(1), *whole = pvalloc(1);
    assert(part && (uintptr_t)part % page == 0 && (uintptr_t)whole % page == 0);
    assert(malloc_usable_size(whole) >= page && used() < MIB);
}

/* C++ gives such a size when it deletes an object through a base class with no virtual destructor. */
static void sizes_too_small(void) {
    enum { COUNT = 30000 };
    static unsigned char *kept[COUNT];
    for (int it = 0; it < COUNT; it++) {
        size_t size = it % 100 ? 96 : 9000;
        void *derived = malloc(size);
        kept[it] = memset(malloc(size), it % 251, 96);
        free_sized(memset(derived, 0xff, size), 16);
    }
    for (int it = 0; it < COUNT; it++) assert(holds(kept[it], 96, it % 251)), free(kept[it]);
    assert(used() < MIB);
}

static void statistics(void) {
    void *block = malloc(10 * MIB);
    assert(mallopt(M_ARENA_MAX, 1) == 1 && mallinfo2().uordblks / MIB == 10);
    free(block);
    assert(mallinfo2().uordblks < MIB && mallinfo2().fordblks >= 10 * MIB);
    char text[200] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert(malloc_info(0, stream) == 0 && fclose(stream) == 0 && strstr(text, "</malloc>"));
}

static void bad_input(void) {
    unsigned char *volatile block = memset(malloc(100), 7, 100);
    void *untouched = block;
    for (size_t size = most; size >= (size_t)1 << 40; size = size > most - 5000 ? size - 61 : size / 2) {
        assert(FAILS_WITH(ENOMEM, malloc(size)) && FAILS_WITH(ENOMEM, calloc(1, size)));
        assert(FAILS_WITH(ENOMEM, realloc(block, size)) && FAILS_WITH(ENOMEM, aligned_alloc(4096, size)));
        assert(FAILS_WITH(ENOMEM, valloc(size)) && FAILS_WITH(ENOMEM, pvalloc(size)));
        assert(posix_memalign(&untouched, 64, size) == ENOMEM);
    }
    assert(FAILS_WITH(ENOMEM, calloc(most / 2 + 2, 2)) && FAILS_WITH(ENOMEM, reallocarray(block, most / 2 + 2, 2)));
    assert(FAILS_WITH(ENOMEM, aligned_alloc(most / 2 + 1, 1)) && FAILS_WITH(ENOMEM, memalign(most / 8 + 1, 1)));
    const size_t bad[] = {0, 3, 24, 4097, most};
    for (size_t it = 0; it < sizeof bad / sizeof *bad; it++) {
        assert(FAILS_WITH(EINVAL, aligned_alloc(bad[it], 8)) && FAILS_WITH(EINVAL, memalign(most, 8)));
        assert(posix_memalign(&untouched, bad[it], 8) == EINVAL);
    }
    assert(posix_memalign(&untouched, 4, 8) == EINVAL && untouched == block && holds(block, 100, 7));
}

/* Fills the heap with a list of blocks of one size, frees them, and returns their bytes. */
static size_t fill(size_t size) {
    size_t total = 0;
    void **last = NULL;
    errno = 0;
    for (void **block; (block = malloc(size)); last = block, total += size) *block = last;
    assert(errno == ENOMEM);
    errno = EDOM;
    for (void **next; last; last = next) next = *last, free(last);
    assert(errno == EDOM);
    return total;
}

static void exhaustion(void) {
    assert(setrlimit(RLIMIT_DATA, &(struct rlimit){200 * MIB, 200 * MIB}) == 0);
    const size_t each[] = {64, 3 * MIB, 5000, 100 * KIB, 64};
    for (size_t it = 0; it < sizeof each / sizeof *each; it++) assert(fill(each[it]) > 170 * MIB);
}

static void *churn_briefly(void *unused) {
    churn(3000);
    return unused;
}

static void run_thread(void *(*job)(void *)) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, job, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* Run it under `ulimit -v 1048576`. */
static void few_addresses(void) {
    run_thread(churn_briefly);
    assert(fill(100 * KIB) > 450 * MIB);
}

static void pages_go_back(void) {
    enum { BLOCKS = 1500000 };
    static void *level[BLOCKS];
    for (int it = 0; it < BLOCKS; it++) level[it] = memset(malloc(200), 1, 200);
    assert(resident() > 300 * MIB);
    for (int it = 0; it < BLOCKS - 1; it++) free(level[it]);
    /* The array above, the heap's tables, 32 MiB of slack, and what this thread's shard has earned. */
    assert(resident() < 68 * MIB);
    for (int frame = 0; frame < 700; frame++) unheap_malloc_end_frame();
    assert(resident() < 24 * MIB);
    free(memset(malloc(20 * MIB), 1, 20 * MIB));
    assert(malloc_trim(0) == 1 && resident() < 20 * MIB && malloc_trim(0) == 0);
}

static pthread_key_t late_key;

/* It runs in each round of destructors, so also after the heap's own. */
static void churn_at_exit(void *block) {
    churn(300);
    pthread_setspecific(late_key, block);
}

static void *churn_now_and_at_exit(void *unused) {
    pthread_setspecific(late_key, &late_key);
    return churn_briefly(unused);
}

static void thread_exit(void) {
    churn(100);
    assert(pthread_key_create(&late_key, churn_at_exit) == 0);
    run_thread(churn_now_and_at_exit);
    size_t before = used();
    for (int it = 0; it < 300; it++) run_thread(churn_now_and_at_exit);
    assert(used() < before + 64 * KIB);
}

static atomic_int is_over;
static void *_Atomic handed_over;

static void *churn_until_over(void *unused) {
    while (!is_over) {
        churn(2000);
        free(atomic_exchange(&handed_over, malloc(40 * KIB)));
    }
    return unused;
}

/* It holds its stream's lock while it allocates. */
static void *read_until_over(void *unused) {
    static char text[100 * KIB];
    FILE *stream = fmemopen(memset(text, 'x', sizeof text), sizeof text, "r");
    while (!is_over) {
        char *line = NULL;
        rewind(stream);
        assert(getline(&line, &(size_t){0}, stream) == sizeof text);
        free(line);
    }
    return unused;
}

/* It holds the list of streams while it waits for each one's lock. */
static void *flush_until_over(void *unused) {
    while (!is_over) fflush(NULL), usleep(20);
    return unused;
}

static void churn_in_handler(void) { churn(60); }

static void forks(void) {
    void *(*const jobs[4])(void *) = {churn_until_over, churn_until_over, read_until_over, flush_until_over};
    pthread_t threads[4];
    for (int it = 0; it < 4; it++) assert(pthread_create(threads + it, NULL, jobs[it], NULL) == 0);
    for (int it = 0; it < 100; it++) {
        int status = 1;
        pid_t child = fork();
        if (child == 0) {
            free(handed_over);
            run_thread(churn_briefly);
            _exit(malloc_trim(0) > 1);
        }
        assert(waitpid(child, &status, 0) == child && status == 0);
    }
    is_over = 1;
    for (int it = 0; it < 4; it++) pthread_join(threads[it], NULL);
}

static void *made_early;

/* Before every constructor of the program. Linked statically, these handlers come before the heap's. */
static void start_early(void) {
    pthread_atfork(churn_in_handler, churn_in_handler, churn_in_handler);
    made_early = strdup("early");
    churn(3000);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = start_early;

__attribute__((destructor)) static void end_late(void) {
    assert(strcmp(made_early, "early") == 0 && malloc_usable_size(made_early) == 8);
    churn(3000);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {{"sizes", sizes},           {"alignments", alignments},       {"bad_input", bad_input},
                 {"exhaustion", exhaustion}, {"few_addresses", few_addresses}, {"pages_go_back", pages_go_back},
                 {"forks", forks},           {"thread_exit", thread_exit},     {"statistics", statistics},
                 {"sizes_too_small", sizes_too_small}};
    /* A deadlock is a failure. */
    alarm(120);
    assert(unheap_malloc_stats);
    for (size_t it = 0; count == 2 && it < sizeof tests / sizeof *tests; it++)
        if (strcmp(words[1], tests[it].name) == 0) return tests[it].run(), 0;
    return 2;
}
