/* A sound allocator, into which -DFAULT=NAME plants one fault, and -DALSO=NAME another.
 *
 * Small blocks come from a cache on each thread. The rest are cut from holes, by first fit, in a
 * fixed heap. With -DGROWS they come from malloc. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <unheap_plugin.h>

enum fault {
    NONE,
    /* alignment */
    IGNORES_HUGE_ALIGNMENT,
    CACHES_OVER_ALIGNED,
    REALLOC_DROPS_ALIGNMENT,
    /* overlap */
    ONE_CLASS_TOO_SMALL,
    TRUNCATES_TO_32_BITS,
    FAILED_REALLOC_FREES,
    FULL_CACHE_KEEPS_A_BLOCK,
    ENDING_THREAD_FREES_TWICE,
    COUNTER_WRAPS,
    /* containment */
    ROUNDS_THE_HEAP_UP,
    SERVES_WHEN_FULL,
    SIZE_OVERFLOWS,
    /* contents */
    WRITES_PAST_AN_EXACT_FIT,
    REMOTE_FREE_SCRIBBLES,
    FRAME_SCRIBBLES,
    /* realloc */
    COPIES_WHOLE_WORDS,
    COPIES_AT_MOST_64_KIB,
    SHRINKS_TOO_FAR,
    /* zeroing */
    TRUSTS_CACHED_BLOCKS,
    TRUSTS_LARGE_BLOCKS,
    /* capacity */
    LOSES_PADDING,
    LOSES_SLIVERS,
    MISSES_A_THREE_WAY_MERGE,
    ENDING_THREAD_LOSES_ITS_CACHE,
    LOSES_ONE_FREE_IN_500,
    /* footprint, with GROWS */
    NEVER_FREES_LARGE_BLOCKS,
    LEAKS_ONE_FREE_IN_100,
    LEAKS_REMOTE_FREES,
    /* crash */
    ABORTS_WHEN_FULL,
    TRUSTS_MALLOC,
    /* hang */
    KEEPS_THE_LOCK_WHEN_FULL,
    /* any rule, when threads run at once */
    FREES_WITHOUT_THE_LOCK,
};

#ifndef ALSO
#define ALSO NONE
#endif
#define HAS(fault) (FAULT == (fault) || ALSO == (fault))
enum { GRAIN = 16, CLASSES = 16, CACHED = 40 };

const int unheap_plugin_thread_safe = 1;

static size_t round_up(size_t size, size_t step) { return (size + step - 1) & ~(step - 1); }

#ifdef GROWS
static char *take(size_t size, size_t align) {
    void *block = NULL;
    if (posix_memalign(&block, align < GRAIN ? GRAIN : align, size) != 0) block = NULL;
    if (HAS(TRUSTS_MALLOC) && size < 1 << 20) *(volatile char *)block = 0;
    return block;
}

static void give(char *block, size_t size) {
    if (!HAS(NEVER_FREES_LARGE_BLOCKS) || size < 200000) free(block);
}
#else
/* In order of address, and never adjacent. */
static struct hole {
    struct hole *next;
    size_t size;
} *holes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *heap_end;

static void link_at(struct hole **link, char *start, size_t size) {
    if (size == 0) return;
    *(struct hole *)start = (struct hole){*link, size};
    *link = (struct hole *)start;
}

static char *take(size_t size, size_t align) {
    pthread_mutex_lock(&lock);
    for (struct hole **link = &holes; *link; link = &(*link)->next) {
        struct hole hole = **link;
        char *start = (char *)*link;
        size_t padding = round_up((uintptr_t)start, align) - (uintptr_t)start;
        if (HAS(SIZE_OVERFLOWS) ? (int64_t)(size + 4096) > (int64_t)(hole.size + 4096 - padding)
                                : size + padding > hole.size)
            continue;
        if (padding > hole.size) continue;
        size_t rest = hole.size - padding - size;
        *link = hole.next;
        if (rest <= hole.size && !(HAS(LOSES_SLIVERS) && rest == GRAIN && hole.next))
            link_at(link, start + padding + size, rest);
        if (!HAS(LOSES_PADDING) || padding < 1024) link_at(link, start, padding);
        if (HAS(WRITES_PAST_AN_EXACT_FIT) && rest == 0 && size > 512 && hole.next) start[hole.size] = 0;
        pthread_mutex_unlock(&lock);
        return start + padding;
    }
    int is_full = holes == NULL;
    if (HAS(ABORTS_WHEN_FULL) && is_full) abort();
    if (!HAS(KEEPS_THE_LOCK_WHEN_FULL) || size > 4096) pthread_mutex_unlock(&lock);
    return HAS(SERVES_WHEN_FULL) && is_full && align <= GRAIN ? heap_end : NULL;
}

static void give(char *start, size_t size) {
    if (!HAS(FREES_WITHOUT_THE_LOCK)) pthread_mutex_lock(&lock);
    struct hole **link = &holes;
    while (*link && (char *)*link + (*link)->size < start) link = &(*link)->next;
    while (*link && (char *)*link <= start + size) {
        int is_before = (char *)*link < start;
        if (is_before) start = (char *)*link;
        size += (*link)->size;
        *link = (*link)->next;
        if (HAS(MISSES_A_THREE_WAY_MERGE) && is_before && *link && (*link)->next) break;
    }
    link_at(link, start, size);
    if (!HAS(FREES_WITHOUT_THE_LOCK)) pthread_mutex_unlock(&lock);
}

int unheap_plugin_init(void *heap, size_t length) {
    length = HAS(ROUNDS_THE_HEAP_UP) ? round_up(length, GRAIN) : length / GRAIN * GRAIN;
    heap_end = (char *)heap + length;
    link_at(&holes, heap, length);
    return 0;
}
#endif

static __thread struct {
    char *blocks[CLASSES + 1][CACHED];
    int counts[CLASSES + 1];
    int is_known;
    char *newest;
    int has_allocated;
} cache;

static void flush(void) {
    for (size_t class = 1; class <= CLASSES; class++)
        while (cache.counts[class] > 0) give(cache.blocks[class][--cache.counts[class]], class * GRAIN);
}

static void end_thread(void *unused) {
    (void)unused;
    if (HAS(ENDING_THREAD_FREES_TWICE) && cache.newest) give(cache.newest, GRAIN);
    if (!HAS(ENDING_THREAD_LOSES_ITS_CACHE)) flush();
}

static pthread_key_t ending;
__attribute__((constructor)) static void start(void) { pthread_key_create(&ending, end_thread); }

static size_t rounded(size_t size) {
    if (HAS(ONE_CLASS_TOO_SMALL) && size == 1537) size--;
    if (HAS(TRUNCATES_TO_32_BITS) && (uint32_t)size > 0) size = (uint32_t)size;
    return round_up(size, GRAIN);
}

void *unheap_plugin_alloc(size_t size, size_t align) {
    static __thread uint16_t count;
    size_t class = (size = rounded(size)) / GRAIN;
    cache.has_allocated = 1;
    if (!cache.is_known) cache.is_known = pthread_setspecific(ending, &cache) == 0;
    if (HAS(IGNORES_HUGE_ALIGNMENT) && align > 1 << 16) align = 1 << 16;
    if (HAS(COUNTER_WRAPS) && ++count == 0 && cache.newest && align <= GRAIN) return cache.newest;
    int may_be_cached = align <= GRAIN || (HAS(CACHES_OVER_ALIGNED) && align == size);
    if (class <= CLASSES && may_be_cached && cache.counts[class] > 0)
        return cache.newest = cache.blocks[class][--cache.counts[class]];
    char *block = take(size, align);
    if (!block && !HAS(KEEPS_THE_LOCK_WHEN_FULL)) flush(), block = take(size, align);
    return cache.newest = block;
}

void unheap_plugin_free(void *block, size_t size, size_t align) {
    static __thread unsigned count;
    size_t class = (size = rounded(size)) / GRAIN;
    (void)align;
    if (!cache.is_known) cache.is_known = pthread_setspecific(ending, &cache) == 0;
    if (block == cache.newest) cache.newest = NULL;
    if (HAS(LOSES_ONE_FREE_IN_500) && ++count % 500 == 0) return;
    if (HAS(LEAKS_ONE_FREE_IN_100) && ++count % 100 == 0) return;
    if (HAS(LEAKS_REMOTE_FREES) && !cache.has_allocated) return;
    if (HAS(REMOTE_FREE_SCRIBBLES) && !cache.has_allocated && size == 64) ((char *)block)[size] ^= 1;
    if (class > CLASSES) return give(block, size);
    if (cache.counts[class] == CACHED) {
        give(block, size);
        if (HAS(FULL_CACHE_KEEPS_A_BLOCK)) cache.blocks[class][0] = block;
    } else {
        cache.blocks[class][cache.counts[class]++] = block;
    }
}

void *unheap_plugin_alloc_zeroed(size_t size, size_t align) {
    size_t class = rounded(size) / GRAIN;
    int is_trusted = HAS(TRUSTS_CACHED_BLOCKS) && class <= CLASSES && cache.counts[class] > 2;
    char *block = unheap_plugin_alloc(size, align);
    if (block && !is_trusted) memset(block, 0, HAS(TRUSTS_LARGE_BLOCKS) && size >= 1 << 20 ? 4096 : size);
    return block;
}

void *unheap_plugin_realloc(void *block, size_t old_size, size_t align, size_t new_size) {
    size_t kept = old_size < new_size ? old_size : new_size;
    if (rounded(old_size) == rounded(new_size)) {
        if (HAS(SHRINKS_TOO_FAR) && new_size < old_size) ((char *)block)[new_size - 1] = 0;
        return block;
    }
    int drops_alignment = HAS(REALLOC_DROPS_ALIGNMENT) && new_size > 8 * old_size;
    char *moved = unheap_plugin_alloc(new_size, drops_alignment ? 1 : align);
    if (HAS(COPIES_WHOLE_WORDS) && kept > 256) kept &= ~(size_t)7;
    if (HAS(COPIES_AT_MOST_64_KIB) && kept > 1 << 16) kept = 1 << 16;
    if (moved) memcpy(moved, block, kept);
    if (moved || HAS(FAILED_REALLOC_FREES)) unheap_plugin_free(block, old_size, align);
    return moved;
}

void unheap_plugin_frame(void) {
    if (HAS(FRAME_SCRIBBLES) && cache.newest && cache.counts[2] > 0) *cache.newest = 0;
}
