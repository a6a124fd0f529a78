/* Usage: lifetimes SCENE [NUMBER]. Small games whose blocks live too long, or only seem to. */
#include <stdlib.h>
#include <string.h>

#include "unheap.h"

#define SITE __attribute__((noinline, optimize("no-optimize-sibling-calls")))
#define REPEAT(i, count) for (long i = 0; i < (count); i++)

static inline __attribute__((always_inline)) void *written(size_t size) {
    return memset(malloc(size), 1, size);
}

SITE void replace_entity(void) {
    static void *held[5000];
    void **entity = &held[rand() % 5000];
    free(*entity);
    *entity = written(96);
}

SITE void remember(long size) { written(size); }

SITE void append_log(void) {
    static char *log;
    static size_t length, capacity;
    if (length + 2000 > capacity) {
        char *larger = memcpy(malloc(capacity = 2 * capacity + 4096), log ? log : "", length);
        free(log);
        log = larger;
    }
    memset(log + length, 1, 2000);
    length += 2000;
}

/* Five of each hundred wait in a queue for some frames. */
SITE void post_messages(long frame) {
    static void *queue[64];
    void *messages[100];
    REPEAT(i, 100) messages[i] = malloc(5000 + i * 37 % 900 * 9);
    REPEAT(i, 100) {
        void **place = &queue[(frame * 5 + i) % 64];
        free(i < 5 ? *place : messages[i]);
        if (i < 5) *place = messages[i];
    }
}

/* It picks its own size, so it is no wrapper. One of its callers keeps the blocks. */
SITE void *new_event(void) { return malloc(5000 + rand() % 5000); }

SITE void dispatch(void) {
    void *events[50];
    REPEAT(i, 50) events[i] = new_event();
    REPEAT(i, 50) free(events[i]);
}

SITE void defer(long frame) {
    static void *later[3];
    free(later[frame % 3]);
    later[frame % 3] = new_event();
}

/* An engine's frame arena and pool, which report their blocks and give no names. */
static char arena[1 << 16], pool[64][64];

SITE void render(void) {
    REPEAT(i, 100) UNHEAP_ALLOC(arena + 512 * i, 32 + rand() % 400, 16);
    REPEAT(i, 100) UNHEAP_FREE(arena + 512 * i);
}

SITE void spawn_particle(long frame) {
    if (frame >= 64) UNHEAP_FREE(pool[frame % 64]);
    UNHEAP_ALLOC(pool[frame % 64], 64, 8);
}

SITE void format_label(void) { free(malloc(100)); }

int main(int count, char **arguments) {
#define IS(name) (!strcmp(arguments[1], name))
    int is_long = IS("rare_leak") || IS("growing_log");
    srand(count > 2 ? atoi(arguments[2]) : 1);
    REPEAT(frame, is_long ? 3600 : 300) {
        if (is_long) REPEAT(i, 20) replace_entity();
        if (IS("rare_leak") && rand() % 300 == 0) remember(50000);
        if (IS("growing_log")) append_log();
        if (IS("escapes")) post_messages(frame);
        if (IS("two_callers")) dispatch(), defer(frame);
        if (IS("engine")) render(), spawn_particle(frame), format_label();
        UNHEAP_FRAME();
    }
    return 0;
}
