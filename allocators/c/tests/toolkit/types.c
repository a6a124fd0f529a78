/* Each type of the C interface. Every field of each shared struct is checked with a value of its own. */
#include <pthread.h>
#include <string.h>
#include <unheap_arenas.h>
#include <unheap_guard_hooks.h>

#include "check.h"

#define REFUSES(code, call) CHECK((errno = 0, (call) == NULL) && errno == (code))

#define REFUSES_BAD_REQUESTS(alloc, tool)                  \
    do {                                                   \
        REFUSES(ENOMEM, alloc(tool, SIZE_MAX, 1));         \
        REFUSES(ENOMEM, alloc(tool, SIZE_MAX - 7, 8));     \
        REFUSES(ENOMEM, alloc(tool, SIZE_MAX / 2, 16));    \
        REFUSES(ENOMEM, alloc(tool, SIZE_MAX / 2, 1));     \
        REFUSES(ENOMEM, alloc(tool, 8, SIZE_MAX / 2 + 1)); \
        REFUSES(EINVAL, alloc(tool, 8, 0));                \
        REFUSES(EINVAL, alloc(tool, 8, 3));                \
        REFUSES(EINVAL, alloc(tool, 8, 48));               \
    } while (0)

static char memory[1 << 20] __attribute__((aligned(64)));

/* A parent of the program's own, which counts the bytes that it has out. */
static void *lend(void *out, size_t size, size_t align) {
    *(size_t *)out += size;
    return unheap_system().alloc(NULL, size, align);
}

static void take_back(void *out, void *block, size_t size, size_t align) {
    *(size_t *)out -= size;
    unheap_system().free(NULL, block, size, align);
}

static void an_arena_fills_its_buffer_exactly(void) {
    unheap_arena arena;
    unheap_arena_init(&arena, memory, 64, unheap_refuse());
    CHECK(unheap_arena_alloc(&arena, 1, 1) == memory);
    CHECK(UNHEAP_ARENA_NEW(&arena, uint32_t, 3) == (void *)(memory + 4));
    CHECK(unheap_arena_alloc(&arena, 48, 16) == memory + 16);
    CHECK(unheap_arena_alloc(&arena, 0, 8) != NULL);
    REFUSES(ENOMEM, unheap_arena_alloc(&arena, 1, 1));
    CHECK(unheap_arena_reset(&arena) && unheap_arena_alloc(&arena, 5, 1) == memory);
    const unheap_usage usage = unheap_arena_usage(&arena);
    CHECK(usage.capacity == 64 && usage.used == 5 && usage.needed == 65 && usage.spills == 0 && usage.refusals == 1);
    REFUSES_BAD_REQUESTS(unheap_arena_alloc, &arena);
    REFUSES(ENOMEM, UNHEAP_ARENA_NEW(&arena, uint64_t, SIZE_MAX / 8 + 2));
    CHECK(unheap_arena_usage(&arena).used == 5 && unheap_arena_destroy(&arena));
}

static void the_inline_bump_agrees_with_the_library(void) {
    unheap_arena inlined, called;
    char *const other = memory + sizeof memory / 2;
    uint32_t random = 1;
    for (size_t length = 0; length < 400; length++) {
        unheap_arena_init(&inlined, memory + length % 16, length, unheap_refuse());
        unheap_arena_init(&called, other + length % 16, length, unheap_refuse());
        const unheap_parent library = unheap_arena_as_parent(&called);
        for (int call = 0; call < 40; call++) {
            random = random * 1664525U + 1013904223U;
            const size_t size = 1 + (random >> 8) % 40, align = (size_t)1 << (random >> 24) % 7;
            const char *const ours = unheap_arena_alloc(&inlined, size, align);
            const char *const theirs = library.alloc(library.context, size, align);
            CHECK(ours ? theirs && ours - memory == theirs - other : !theirs);
        }
        CHECK(unheap_arena_usage(&inlined).needed == unheap_arena_usage(&called).needed);
        CHECK(unheap_arena_destroy(&inlined) && unheap_arena_destroy(&called));
    }
}

static void an_arena_spills_and_gives_back(void) {
    size_t out = 0;
    const unheap_parent own = {lend, take_back, &out};
    unheap_arena arena;
    unheap_arena_init(&arena, NULL, 100, own);
    char *const block = unheap_arena_alloc(&arena, 10000, 4096);
    CHECK(IS_ALIGNED(block, 4096) && out >= 10000);
    memset(block, 1, 10000);
    CHECK(unheap_arena_usage(&arena).spills == 1 && unheap_arena_usage(&arena).capacity == 0);
    CHECK(unheap_arena_reset(&arena) && out == 0);
    CHECK(unheap_arena_alloc(&arena, 1, 1) && out > 0);
    CHECK(unheap_arena_destroy(&arena) && out == 0);
}

static void the_last_block_is_resized_where_it_lies(void) {
    unheap_arena arena;
    unheap_arena_init(&arena, memory, 256, unheap_refuse());
    char *const name = unheap_arena_realloc(&arena, NULL, 0, 4, 1);
    strcpy(name, "imp");
    CHECK(unheap_arena_realloc(&arena, name, 4, 100, 1) == name);
    REFUSES(ENOMEM, unheap_arena_realloc(&arena, name, 100, SIZE_MAX, 1));
    CHECK(unheap_arena_realloc(&arena, name, 100, 8, 1) == name && unheap_arena_alloc(&arena, 1, 1));
    char *const moved = unheap_arena_realloc(&arena, name, 8, 20, 1);
    CHECK(moved == memory + 9 && strcmp(moved, "imp") == 0);
    unheap_arena_free(&arena, moved, 20, 1);
    unheap_arena_free(&arena, NULL, 20, 1);
    CHECK(unheap_arena_usage(&arena).used == 9 && unheap_arena_destroy(&arena));
}

static void scopes_end_in_order(void) {
    unheap_arena arena, outer, inner;
    unheap_arena_init(&arena, memory, 256, unheap_system());
    unheap_scope_begin(&outer, &arena);
    CHECK(unheap_arena_alloc(&outer, 16, 1) == memory);
    unheap_scope_begin(&inner, &outer);
    CHECK(unheap_arena_alloc(&inner, 5000, 1) != NULL);
    CHECK(!unheap_scope_end(&outer) && !unheap_arena_reset(&inner));
    CHECK(!unheap_arena_reset(&arena) && !unheap_arena_destroy(&arena));
    CHECK(unheap_scope_end(&inner) && unheap_arena_usage(&arena).used == 16);
    CHECK(unheap_scope_end(&outer) && unheap_arena_usage(&arena).used == 0);
    CHECK(unheap_arena_destroy(&arena));
}

static void *use_scratch(void *seen) {
    unheap_arena scope;
    unheap_scratch_begin(&scope);
    *(size_t *)seen = unheap_arena_usage(&scope).capacity;
    CHECK(unheap_arena_alloc(&scope, 1 << 20, 8) && !unheap_scratch_set_capacity(1));
    CHECK(unheap_scope_end(&scope));
    return NULL;
}

static void each_thread_has_its_own_scratch(void) {
    size_t here = 0, there = 0;
    pthread_t thread;
    CHECK(unheap_scratch_set_capacity(1000) && !unheap_scratch_set_capacity(SIZE_MAX));
    CHECK(pthread_create(&thread, NULL, use_scratch, &there) == 0);
    use_scratch(&here);
    CHECK(pthread_join(thread, NULL) == 0 && here == 1000 && there == UNHEAP_SCRATCH_KIB * 1024);
}

/* By now the main thread's arena has been destroyed. */
static void use_scratch_at_exit(void) {
    size_t capacity = 1;
    use_scratch(&capacity);
    CHECK(capacity == 0);
}

static void a_ring_keeps_a_block_for_its_frames(void) {
    unheap_ring ring;
    unheap_arena scope;
    CHECK(!unheap_ring_init(&ring, 0, memory, 64, unheap_refuse()));
    CHECK(!unheap_ring_init(&ring, UNHEAP_MAX_FRAMES + 1, memory, 64, unheap_refuse()));
    for (size_t frames = 1; frames <= UNHEAP_MAX_FRAMES; frames++) {
        CHECK(unheap_ring_init(&ring, frames, memory, frames * 64, unheap_refuse()));
        for (size_t frame = 0; frame < 20; frame++) {
            CHECK(unheap_arena_alloc(unheap_ring_arena(&ring), 64, 1) == memory + frame % frames * 64);
            CHECK(unheap_ring_end_frame(&ring));
        }
        CHECK(unheap_ring_usage(&ring).needed == 64 && unheap_ring_usage(&ring).used == 0);
        unheap_scope_begin(&scope, unheap_ring_arena(&ring));
        CHECK(!unheap_ring_end_frame(&ring) && !unheap_ring_destroy(&ring));
        CHECK(unheap_scope_end(&scope) && unheap_ring_destroy(&ring));
    }
}

static void a_pool_reuses_its_blocks(void) {
    unheap_pool pool;
    unheap_pool_init(&pool, memory, 64, unheap_refuse());
    void *const first = unheap_pool_alloc(&pool, 24, 8);
    CHECK(first && unheap_pool_alloc(&pool, 32, 8));
    REFUSES(ENOMEM, unheap_pool_alloc(&pool, 24, 8));
    CHECK(unheap_pool_realloc(&pool, first, 24, 32, 8) == first);
    unheap_pool_free(&pool, first, 32, 8);
    CHECK(unheap_pool_usage(&pool).used == 32 && unheap_pool_alloc(&pool, 20, 4) == first);
    REFUSES_BAD_REQUESTS(unheap_pool_alloc, &pool);
    unheap_pool_destroy(&pool);
}

static void *churn(void *heap) {
    for (size_t size = 1; size < 3000; size++) {
        char *block = unheap_heap_alloc(heap, size, 8);
        CHECK(IS_ALIGNED(block, 8));
        memset(block, (char)size, size);
        block = unheap_heap_realloc(heap, block, size, 2 * size, 8);
        CHECK(block && block[0] == (char)size && block[size - 1] == (char)size);
        unheap_heap_free(heap, block, 2 * size, 8);
    }
    return NULL;
}

static void a_growing_heap_serves_threads(void) {
    unheap_heap *const heap = unheap_heap_create();
    pthread_t thread;
    CHECK(heap && pthread_create(&thread, NULL, churn, heap) == 0);
    churn(heap);
    CHECK(pthread_join(thread, NULL) == 0);
    unheap_heap_free(heap, unheap_heap_alloc(heap, 8 << 20, 16), 8 << 20, 16);
    unheap_heap_end_frame(heap);
    const size_t retained = unheap_heap_usage(heap).retained;
    unheap_heap_purge(heap);
    CHECK(retained >= 8 << 20 && unheap_heap_usage(heap).retained < retained);
    REFUSES_BAD_REQUESTS(unheap_heap_alloc, heap);
    unheap_heap_destroy(heap);
    unheap_heap_destroy(NULL);
}

static void a_fixed_heap_stays_in_its_region(void) {
    unheap_arena arena;
    REFUSES(ENOMEM, unheap_heap_create_in(memory, 16));
    for (size_t size = 0; size < 20000; size += 100) {
        unheap_heap *const least = unheap_heap_create_in(memory, size);
        CHECK(!least || unheap_heap_usage(least).free > 0);
        unheap_heap_destroy(least);
    }
    REFUSES(ENOMEM, unheap_heap_create_in(NULL, sizeof memory));
    unheap_heap *const heap = unheap_heap_create_in(memory + 1, sizeof memory - 1);
    CHECK(heap != NULL);
    unheap_arena_init(&arena, NULL, 0, unheap_heap_as_parent(heap));
    char *const block = unheap_arena_alloc(&arena, 100000, 1);
    CHECK(block > memory && block + 100000 <= memory + sizeof memory);
    CHECK(unheap_heap_usage(heap).used >= 100000);
    REFUSES(ENOMEM, unheap_arena_alloc(&arena, sizeof memory, 1));
    CHECK(unheap_arena_destroy(&arena));
    const unheap_heap_stats stats = unheap_heap_usage(heap);
    CHECK(stats.used == 0 && stats.peak >= 100000 && stats.peak < stats.largest_hole);
    CHECK(stats.largest_hole <= stats.free && stats.free < sizeof memory && stats.retained == 0);
    unheap_heap_destroy(heap);
}

static unheap_budgets budgets;
static unheap_budget sparks;

static void drop_sparks(void *context, size_t bytes) {
    void **const block = context;
    CHECK(bytes == 300);
    unheap_budget_free(&sparks, *block, 800, 1);
    *block = NULL;
}

static void a_budget_evicts_what_has_borrowed(void) {
    void *borrowed = NULL;
    const unheap_quota quotas[] = {
        {.name = "game", .hard = 1000, .soft = 1000},
        {.name = "sound", .within = "game", .hard = 600, .soft = 100},
        {.name = "sparks", .within = "game", .hard = 900, .soft = 200, .on_pressure = drop_sparks, .context = &borrowed},
    };
    unheap_budget sound;
    char text[200];
    CHECK(unheap_budgets_init(&budgets, quotas, 3, NULL, 0));
    CHECK(!unheap_budget_init(&sound, &budgets, "", unheap_system()));
    CHECK(!unheap_budget_init(&sound, &budgets, NULL, unheap_system()));
    CHECK(unheap_budget_init(&sound, &budgets, "sound", unheap_system()));
    CHECK(unheap_budget_init(&sparks, &budgets, "sparks", unheap_system()));

    borrowed = unheap_budget_alloc(&sparks, 800, 1);
    void *const music = unheap_budget_alloc(&sound, 500, 256);
    CHECK(IS_ALIGNED(music, 256) && borrowed == NULL);
    REFUSES(ENOMEM, unheap_budget_realloc(&sound, music, 500, 601, 256));
    const unheap_budget_stats stats = unheap_budget_usage(&sparks);
    CHECK(stats.used == 0 && stats.peak == 800 && stats.soft == 200 && stats.hard == 900);
    CHECK(stats.refusals == 0 && stats.evictions == 1 && unheap_budget_usage(&sound).refusals == 1);

    const size_t length = unheap_budgets_print(&budgets, text, sizeof text);
    CHECK(length == unheap_budgets_print(&budgets, NULL, 0) && length >= sizeof text);
    CHECK(strlen(text) == sizeof text - 1 && strstr(text, "\n  sound: 500 bytes, peak 500,"));
    REFUSES_BAD_REQUESTS(unheap_budget_alloc, &sound);
    unheap_budget_free(&sound, music, 500, 256);

    borrowed = unheap_budget_realloc(&sparks, unheap_budget_alloc(&sparks, 900, 1), 900, 800, 1);
    CHECK(borrowed && unheap_budget_usage(&sparks).used == 800);
    unheap_budget_free(&sparks, borrowed, 800, 1);
}

static bool is_refused(const unheap_quota *quotas, size_t count, const char *why) {
    char error[100];
    return !unheap_budgets_init(&budgets, quotas, count, error, sizeof error) && strstr(error, why);
}

static void quotas_that_make_no_sense_are_refused(void) {
    const unheap_quota twice[] = {{.name = "ai"}, {.name = "ai"}}, orphan = {.name = "ai", .within = "game"};
    const unheap_quota nameless = {.hard = 1}, garbled = {.name = "ai", .within = "\xff"};
    CHECK(is_refused(twice, 2, "ai: two budgets have the same name"));
    CHECK(is_refused(&orphan, 1, "parent must come before"));
    CHECK(is_refused(&nameless, 1, "null") && is_refused(&garbled, 1, "UTF-8"));
    CHECK(is_refused(twice, UNHEAP_MAX_BUDGETS + 1, "1 to 64") && is_refused(NULL, 1, "1 to 64"));
}

static size_t breached;
static void note_breach(size_t size) { breached += size; }

static void allocate(size_t size) {
    void *const block = malloc(size);
    use(block);
    free(block);
}

static void guards_nest_and_pause(void) {
    unheap_guard outer, inner;
    unheap_guard_on_breach(note_breach);
    unheap_guard_begin(&outer, 3, 1000);
    allocate(100);
    unheap_guard_begin(&inner, 0, 0);
    allocate(20);
    CHECK(unheap_guard_end(&inner).verdict == UNHEAP_GUARD_EXCEEDED);
    const bool was_paused = unheap_guard_pause(true);
    allocate(5000);
    unheap_guard_pause(was_paused);
    unheap_guard_count_alloc(3);
    const unheap_guard_result result = unheap_guard_end(&outer);
    CHECK(result.verdict == UNHEAP_GUARD_PASSED && result.allocations == 3 && result.bytes == 123 && result.frees == 2);
    allocate(7000);
    CHECK(breached == 20);
    unheap_guard_on_breach(NULL);
}

static void *begin_guard(void *guard) {
    unheap_guard_begin(guard, 0, 0);
    return NULL;
}

static void a_guard_that_changes_thread_is_blind(void) {
    unheap_guard guard;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, begin_guard, &guard) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(unheap_guard_end(&guard).verdict == UNHEAP_GUARD_BLIND);
}

int main(void) {
    an_arena_fills_its_buffer_exactly();
    the_inline_bump_agrees_with_the_library();
    an_arena_spills_and_gives_back();
    the_last_block_is_resized_where_it_lies();
    scopes_end_in_order();
    each_thread_has_its_own_scratch();
    a_ring_keeps_a_block_for_its_frames();
    a_pool_reuses_its_blocks();
    a_growing_heap_serves_threads();
    a_fixed_heap_stays_in_its_region();
    a_budget_evicts_what_has_borrowed();
    quotas_that_make_no_sense_are_refused();
    guards_nest_and_pause();
    a_guard_that_changes_thread_is_blind();
    return atexit(use_scratch_at_exit);
}
