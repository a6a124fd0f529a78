/* A game in which each function has one habit, and is named for its cure. Every block comes through
 * two wrappers, whose names give nothing away. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum { FRAMES = 200, SPARKS = 300, SPARK_BYTES = 56, PROPS = 20000 };

static unsigned seed = 1;
static unsigned below(unsigned limit) { return (seed = seed * 1103515245 + 12345) / 65536 % limit; }
static void use(void *block) { __asm__ volatile("" : : "r"(block) : "memory"); }

APART void *ask(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

APART void *grab(size_t size) {
    void *block = ask(size);
    use(block);
    return block;
}

APART void *xrealloc(void *block, size_t size) {
    if (!(block = realloc(block, size))) abort();
    return block;
}

/* 50 blocks of 32 to 512 bytes, and twice as many in one frame. They are freed in stack order. */
APART void frame_arena_draw_list(int frame) {
    void *items[100];
    int count = frame == 150 ? 100 : 50;
    for (int i = 0; i < count; i++) items[i] = grab(32 * (1 + i % 16));
    while (count--) free(items[count]);
}

/* One in 200 is too long for 128 bytes. */
APART void inline_label(void) {
    static unsigned labels;
    char *text = grab(++labels % 200 ? 70 + below(50) : 300);
    use(text);
    free(text);
}

APART void *pool_spark(void) {
    void *spark = grab(SPARK_BYTES);
    use(spark);
    return spark;
}

APART void reserve_by_realloc(void) {
    void *steps = NULL;
    for (size_t size = 16; size <= 2048; size *= 2) steps = xrealloc(steps, size);
    use(steps);
    free(steps);
}

APART void reserve_by_copying(void) {
    void *steps = NULL;
    for (size_t size = 24; size <= 24 * 64; size *= 2) {
        void *larger = grab(size);
        if (steps) memcpy(larger, steps, size / 2);
        use(larger);
        free(steps);
        steps = larger;
    }
    free(steps);
}

APART void leak_history(void) { use(grab(200)); }

/* Each replaces another, which is no growth. */
APART void keep_textures(void) {
    static void *textures[40];
    void **texture = &textures[below(40)], *fresh = grab(1000 + below(9000));
    free(*texture);
    *texture = fresh;
}

/* These outlive the props that they were made among. */
APART void keep_pinning_name(void) { use(grab(40)); }

APART void keep_loading(void) {
    static void *props[PROPS];
    for (int i = 0; i < PROPS; i++) {
        props[i] = grab(120);
        if (i % 100 == 0) keep_pinning_name();
    }
    for (int i = 0; i < PROPS; i++) free(props[i]);
}

APART void end_frame(void) { use(&seed); }

int main(void) {
    static void *sparks[SPARKS];
    keep_loading();
    for (int frame = 0, oldest = 0; frame < FRAMES; frame++) {
        frame_arena_draw_list(frame);
        for (int i = 0; i < 30; i++) inline_label();
        for (int i = 0; i < 20; i++, oldest = (oldest + 1) % SPARKS) {
            free(sparks[oldest]);
            /* A site with several callers is no wrapper for that. */
            if (i % 3) sparks[oldest] = pool_spark();
            else use(sparks[oldest] = pool_spark());
        }
        for (int i = 0; i < 4; i++) reserve_by_realloc(), reserve_by_copying(), keep_textures();
        leak_history();
        end_frame();
    }
    return 0;
}
