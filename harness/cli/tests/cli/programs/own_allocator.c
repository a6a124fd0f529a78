/* A game with an allocator of its own, which the macros give the names of a known one.
 *
 * ALLOC and FREE are the functions' names. POOL gets their memory, by default from the kernel. With
 * WRAPS, each block comes from malloc instead, behind a header. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define POOL_BYTES (256 << 20)
#ifndef POOL
#define POOL mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
#endif
#ifndef THIS
#define THIS
#define SELF
#endif

char static_pool[POOL_BYTES];
static char *top;
static void *spare;
static jmp_buf out_of_memory;

static void start(void) {
    if (!top) top = POOL;
}

KEPT void *ALLOC(THIS size_t size) {
    if (size == -1UL) longjmp(out_of_memory, 1);
    if (size == -2UL) pthread_exit(NULL);
#ifdef WRAPS
    return (char *)malloc(size + 16) + 16;
#else
    void *block = spare;
    start();
    if (block && size == 700) return spare = NULL, block;
    block = top + 16;
    top += 16 + (size + 15) / 16 * 16;
    *(size_t *)(block - 16) = size;
    return block;
#endif
}

KEPT void FREE(THIS void *block) {
#ifdef WRAPS
    free(block - 16);
#else
    if (block && *(size_t *)(block - 16) == 700) spare = block;
#endif
}

#ifdef REALLOC
KEPT void *REALLOC(THIS void *old, size_t size) {
    void *block = memcpy(ALLOC(SELF size), old, 700);
    FREE(SELF old);
    return block;
}
#endif

#ifdef CALLOC
KEPT void *CALLOC(size_t count, size_t size) { return memset(ALLOC(count * size), 0, count * size); }
#endif

static int cleanups;

static void count_cleanup(int *unused) { cleanups++; }

static void *unwind(void *unused) {
    __attribute__((cleanup(count_cleanup))) int guard = 0;
    return ALLOC(SELF -2UL);
}

int main(int count, char **arguments) {
    start();
    if (count > 1) {
        pthread_t thread;
        pthread_create(&thread, NULL, unwind, NULL), pthread_join(thread, NULL);
        if (cleanups != 1) return 3;
        if (!setjmp(out_of_memory)) ALLOC(SELF -1UL);
    }
    for (int n = 0; n < 1000; n++) FREE(SELF ALLOC(SELF 700));
    for (int n = 0; n < 8000; n++) memset(ALLOC(SELF 10001), 1, 10001);
    FREE(SELF memset(ALLOC(SELF 4000001), 1, 100000));
#ifdef WRAPS
    /* As if one call of each pair had been inlined. */
    free((char *)ALLOC(SELF 801) - 16);
    FREE(SELF (char *)malloc(802) + 16);
#endif
#ifdef REALLOC
    FREE(SELF REALLOC(SELF ALLOC(SELF 700), 900));
#endif
    free(memset(malloc(64), 1, 64));
    return 0;
}
