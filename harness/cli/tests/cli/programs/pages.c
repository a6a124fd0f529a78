/* pages SCENE: games whose memory depends on when they write to their blocks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "unheap.h"

#ifndef LEVEL_MIB
#define LEVEL_MIB 48
#endif
#define LEVEL ((size_t)LEVEL_MIB << 20)

static void *written(size_t size) { return memset(malloc(size), 1, size); }

static void play(int frames) {
    while (frames--) {
        for (int call = 0; call < 20; call++) free(malloc(64));
        UNHEAP_FRAME();
        usleep(2000);
    }
}

/* The next level's memory is reserved early, and filled once the last one is gone. */
static void streaming(int frames_between) {
    char *level = written(LEVEL);
    for (int round = 0; round < 3; round++) {
        char *next = malloc(LEVEL);
        play(frames_between);
        free(level);
        level = memset(next, 1, LEVEL);
    }
    play(frames_between);
    free(level);
}

/* The same, but both levels are filled for a moment. */
static void overlapping(void) {
    char *level = written(LEVEL), *next = malloc(LEVEL);
    play(30);
    memset(next, 1, LEVEL);
    free(level);
    free(next);
}

/* One level's pages are given back, and at once another is filled. */
static void decommit(void) {
    char *level = memset(aligned_alloc(4096, LEVEL), 1, LEVEL);
    madvise(level, LEVEL, MADV_DONTNEED);
    char *next = written(LEVEL);
    play(100);
    free(level);
    free(next);
}

/* Each block gets only its first byte written. */
static void headers(void) {
    for (size_t block = 0; block < LEVEL / 4096; block++) *(volatile char *)malloc(15000) = 1;
    play(100);
}

/* Prints the processor's milliseconds for a frame. */
static void scratch(void) {
    for (int frame = 0; frame < 600; frame++) {
        free(written(8 << 20));
        UNHEAP_FRAME();
    }
    printf("%.3f\n", clock() / 600e3);
}

static void linger(int frames) {
    while (frames--) {
        for (int call = 0; call < 60; call++) free(memset(malloc(20000 + call * 3000), 1, 1));
        usleep(16000);
    }
}

/* Two threads load in turn, each after a long quiet in which an allocator's timers fire. */
static void *load_in_turn(void *is_second) {
    enum { QUIET_FRAMES = 690, BLOCK = 32768 };
    void *blocks[LEVEL / BLOCK];
    if (is_second) linger(QUIET_FRAMES + 10);
    for (size_t block = 0; block < LEVEL / BLOCK; block++) blocks[block] = written(BLOCK);
    usleep(30000);
    for (size_t block = 0; block < LEVEL / BLOCK; block++) free(blocks[block]);
    linger(is_second ? 10 : QUIET_FRAMES + 20);
    return NULL;
}

static void idle(void) {
    pthread_t threads[2];
    for (long it = 0; it < 2; it++) pthread_create(threads + it, NULL, load_in_turn, (void *)it);
    for (int it = 0; it < 2; it++) pthread_join(threads[it], NULL);
}

int main(int count, char **words) {
    const char *scene = count > 1 ? words[1] : "";
    if (!strcmp(scene, "streaming")) streaming(100);
    else if (!strcmp(scene, "swift")) streaming(0);
    else if (!strcmp(scene, "overlapping")) overlapping();
    else if (!strcmp(scene, "decommit")) decommit();
    else if (!strcmp(scene, "headers")) headers();
    else if (!strcmp(scene, "scratch")) scratch();
    else if (!strcmp(scene, "idle")) idle();
    else return 2;
}
