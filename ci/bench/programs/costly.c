/* A plug-in over malloc, to which each macro adds a cost that a nightly check must catch. */
#include <stdlib.h>

#include <unheap_plugin.h>

#ifndef PADS_PERCENT
#define PADS_PERCENT 0
#endif

static void *take(size_t size, size_t align) {
    void *block;
    size += size * PADS_PERCENT / 100;
    if (align <= 16) return malloc(size);
    return posix_memalign(&block, align, size) == 0 ? block : NULL;
}

void *unheap_plugin_alloc(size_t size, size_t align) {
#ifdef REPEATS_CALLS
    /* These are cheaper than a game's calls, so it takes a few to double the time. */
    for (int i = 0; i < 3; i++) {
        void *volatile spare = take(size, align);
        free(spare);
    }
#endif
    return take(size, align);
}

void unheap_plugin_free(void *block, size_t size, size_t align) {
    (void)size, (void)align;
#ifdef LOSES_ONE_IN
    static unsigned long frees;
    if (++frees % LOSES_ONE_IN == 0) return;
#endif
    free(block);
}
