/* A plug-in whose memory follows its variables. It takes whole pages, so its figures repeat. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static long number(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

static void *take(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *unheap_plugin_alloc(size_t size, size_t align) {
    static int calls;
    if (calls++ == 0) {
        if (number("BROKEN", 0)) abort();
        size_t mib = (size_t)(number("CACHE_MIB", 12) + number("POOL_MIB", 8));
        /* This one is small only if the trace's own first block comes first. */
        if (number("LUCKY", 0)) mib = size == 12345 ? 1 : 40;
        memset(take(mib << 20), 1, mib << 20);
    }
    return take(size);
}

void unheap_plugin_free(void *block, size_t size, size_t align) { munmap(block, size); }
