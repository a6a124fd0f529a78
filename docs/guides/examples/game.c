/* A tiny game with no window, for the guides. It loads a level, then plays 300 frames at 60 Hz.
 *
 *     cc -O2 -g docs/guides/examples/game.c -o game
 *
 * -DFRAME_ARENA takes the draw commands off the heap, -DSPARKS adds allocations to every frame,
 * and -DLEAK adds a leak. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { FRAMES = 300, MESHES = 1000, BULLETS = 500, DRAWS = 400 };

static void *meshes[MESHES], *bullets[BULLETS], *draws[DRAWS];

static unsigned random_below(unsigned limit) {
    static unsigned state = 1;
    state = state * 1103515245 + 12345;
    return state / 65536 % limit;
}

/* Stands in for real work, so that the compiler keeps each allocation. */
static void use(void *block) { __asm__ volatile("" : : "r"(block) : "memory"); }

static void fill(void *block, size_t size) {
    if (!block) abort();
    use(memset(block, 1, size));
}

#ifdef FRAME_ARENA
static _Alignas(16) char arena[64 * 1024];
static size_t arena_used;

static void *frame_alloc(size_t size) {
    size = (size + 15) / 16 * 16;
    if (size > sizeof arena - arena_used) return malloc(size);
    arena_used += size;
    return arena + arena_used - size;
}

static void frame_free(void *block) {
    if ((uintptr_t)block - (uintptr_t)arena >= sizeof arena) free(block);
}

static void frame_reset(void) { arena_used = 0; }
#else
#define frame_alloc malloc
#define frame_free free
#define frame_reset()
#endif

NOINLINE void load_mesh(int index) {
    size_t size = 4096 + random_below(32768);
    fill(meshes[index] = malloc(size), size);
}

NOINLINE void find_visible(void) {
    for (int camera = 0; camera < 4; camera++) {
        int *visible = NULL;
        for (size_t size = 64; size <= 8192; size *= 2) fill(visible = realloc(visible, size), size);
        free(visible);
    }
}

NOINLINE void fire_bullet(void) {
    void **bullet = &bullets[random_below(BULLETS)];
    free(*bullet);
    fill(*bullet = malloc(96), 96);
}

NOINLINE void queue_draw(int index) {
    size_t size = 32 + 16 * random_below(12);
    fill(draws[index] = frame_alloc(size), size);
}

NOINLINE void draw_label(int unit) {
    char *label = malloc(48);
    fill(label, 48);
    snprintf(label, 48, "unit %d", unit);
    free(label);
}

NOINLINE void emit_spark(void) {
    void *spark = malloc(200);
    fill(spark, 200);
    free(spark);
}

NOINLINE void play_sound(void) {
    void *samples = malloc(2048);
    fill(samples, 2048);
#ifndef LEAK
    free(samples);
#endif
}

NOINLINE void submit_draws(void) {
    for (int index = 0; index < DRAWS; index++) frame_free(draws[index]);
    frame_reset();
}

NOINLINE void end_frame(void) { usleep(16500); }

int main(void) {
    for (int index = 0; index < MESHES; index++) load_mesh(index);
    for (int frame = 0; frame < FRAMES; frame++) {
        find_visible();
        for (int shot = 0; shot < 50; shot++) fire_bullet();
        for (int index = 0; index < DRAWS; index++) queue_draw(index);
        for (int unit = 0; unit < 100; unit++) draw_label(unit);
#ifdef SPARKS
        for (int spark = 0; spark < 80; spark++) emit_spark();
#endif
        play_sound();
        submit_draws();
        end_frame();
    }
    return 0;
}
