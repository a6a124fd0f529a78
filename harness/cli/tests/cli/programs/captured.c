/* A game that captures itself: 2 threads, and 100 frames of 1,000 blocks. Its argument says how it ends. */
#ifdef CONSOLE
#include <stddef.h>
static int save(const void *bytes, size_t count);
static unsigned long milliseconds;
#define UNHEAP_CAPTURE_NO_OS
#define UNHEAP_CAPTURE_WRITE save
#define UNHEAP_CAPTURE_MILLISECONDS() __atomic_load_n(&milliseconds, __ATOMIC_RELAXED)
#define UNHEAP_CAPTURE_PLATFORM "Handheld"
#endif
#define UNHEAP_CAPTURE
#include "unheap.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) void *game_alloc(size_t size) {
    void *block = malloc(size);
    errno = EDOM;
    UNHEAP_ALLOC(block, size, 16);
    if (errno != EDOM) abort();
    return block;
}

static void game_free(void *block) {
    UNHEAP_FREE(block);
    free(block);
}

#ifdef CONSOLE
/* A console's file system may well use the game's heap. */
static int save(const void *bytes, size_t count) {
    game_free(game_alloc(999));
    return fwrite(bytes, 1, count, stdout) == count && fflush(stdout) == 0;
}
#endif

/* Each thread frees the other's blocks too. */
static __attribute__((noinline)) void spawn_sparks(int count) {
    static void *shared;
    while (count--) game_free(__atomic_exchange_n(&shared, game_alloc(24), __ATOMIC_ACQ_REL));
}

static void *work(void *unused) {
    UNHEAP_THREAD_NAME("worker");
    spawn_sparks(50000);
    return unused;
}

int main(int argc, char **argv) {
    const char *const end = argc > 1 ? argv[1] : "";
    pthread_t worker;
    for (int file = 3; strcmp(end, "close") == 0 && file < 200; file++) close(file), fopen("save", "w");
    pthread_create(&worker, NULL, work, NULL);
    for (int frame = 0; frame < 100; frame++) {
        if (frame == 50 && strcmp(end, "fork") == 0) {
            if (fork() == 0) spawn_sparks(20000), exit(0);
            wait(NULL);
        }
        spawn_sparks(1000);
#ifdef CONSOLE
        __atomic_add_fetch(&milliseconds, 16, __ATOMIC_RELAXED);
#endif
        if (frame == 99) pthread_join(worker, NULL);
        UNHEAP_FRAME();
    }
    if (strcmp(end, "kill") == 0) raise(SIGKILL);
    return 0;
}
