// Each type of the C++ interface. It is also built with -fno-exceptions and -fno-rtti.
#include <algorithm>
#include <list>
#include <unheap_arenas.hpp>

#include "check.h"

namespace {

alignas(64) std::byte memory[1 << 20];

struct alignas(128) Matrix {
    float cells[32];
};

#ifdef __cpp_exceptions
template <class Exception, class Work> bool throws(Work work) {
    try {
        static_cast<void>(work());
    } catch (const Exception &) {
        return true;
    }
    return false;
}
#endif

/// What every resource must do, with no call to malloc.
template <class Resource> void serves_containers(Resource *from) {
    {
        const unheap::guard no_allocations;
        std::pmr::vector<int> by_resource(from);
        std::list<int, unheap::allocator<int, Resource>> by_allocator(from);
        for (int value = 0; value < 100; value++) {
            by_resource.push_back(value);
            by_allocator.push_front(value);
        }
        CHECK(std::equal(by_resource.begin(), by_resource.end(), by_allocator.rbegin(), by_allocator.rend()));
        CHECK(IS_ALIGNED(unheap::make_unique<Matrix>(from).get(), alignof(Matrix)));
        CHECK(from->is_equal(*from) && !from->is_equal(*std::pmr::null_memory_resource()));
    }
    CHECK(!from->try_allocate(SIZE_MAX, 8) && !from->try_allocate(8, 24) && !from->try_allocate(sizeof memory));
#ifdef __cpp_exceptions
    std::pmr::memory_resource *const any = from;
    volatile std::size_t huge = SIZE_MAX, odd = 3;
    CHECK(throws<std::bad_alloc>([&] { return any->allocate(sizeof memory); }));
    CHECK(throws<std::bad_alloc>([&] { return any->allocate(huge); }));
    CHECK(throws<std::bad_alloc>([&] { return any->allocate(8, odd); }));
    CHECK(throws<std::bad_array_new_length>([&] { return unheap::allocator<int, Resource>(from).allocate(huge / 4 + 2); }));
#endif
}

void each_type_is_a_resource_and_has_an_allocator() {
    unheap::stack_arena<8192> arena(unheap::refuse);
    serves_containers<unheap::arena>(&arena);
    unheap::stack_pool<8192> pool(unheap::refuse);
    serves_containers<unheap::pool>(&pool);
    CHECK(pool.usage().used == 0);
    {
        unheap::frame_ring ring(2, memory, 16384, unheap::refuse);
        serves_containers(&ring);
    }
    unheap::heap heap(memory, sizeof memory);
    serves_containers(&heap);
    unheap::budgets tree{unheap::quota("game", 8192)};
    unheap::budget game(&tree, "game", &heap);
    serves_containers(&game);
    CHECK(game.usage().used == 0 && game.usage().peak > 2400);
}

void an_arena_spills_to_any_resource() {
    unheap::heap heap;
    std::pmr::unsynchronized_pool_resource standard;
    for (const unheap::parent parent : {unheap::parent(), unheap::parent(&heap), unheap::parent(&standard)}) {
        unheap::stack_arena<64> arena(parent);
        const unheap::vector<Matrix> matrices(10, &arena);
        CHECK(IS_ALIGNED(matrices.data(), alignof(Matrix)) && arena.usage().spills == 1);
    }
    CHECK(heap.usage().peak > 0);

    unheap::stack_arena<64> full(unheap::refuse), child(&full);
    CHECK(!child.try_allocate(100) && child.usage().refusals == 1);
#ifdef __cpp_exceptions
    CHECK(!unheap::stack_arena<64>(std::pmr::null_memory_resource()).try_allocate(100));
#endif
}

void a_result_outlives_the_scope_that_made_it() {
    unheap::stack_arena<4096> arena(unheap::refuse);
    unheap::vector<int> result(&arena);
    {
        unheap::scope temporary(&arena);
        const unheap::vector<int> candidates(100, 7, &temporary);
        result = candidates;
        const unheap::vector<int> more(100, 8, &temporary);
    }
    CHECK(arena.usage().used == 800);
    const unheap::vector<int> later(300, 9, &arena);
    CHECK(result.get_allocator().resource() == &arena && result == unheap::vector<int>(100, 7, &arena));
}

void a_container_may_be_destroyed_after_a_reset() {
    unheap::stack_arena<1024> arena;
    unheap::vector<int> visible(10, 1, &arena);
    arena.reset();
    visible = unheap::vector<int>(10, 2, &arena);
    const unheap::vector<int> other(10, 3, &arena);
    CHECK(visible.front() == 2);
}

int depth_sum(int depth) {
    unheap::scratch scratch;
    const unheap::vector<int> own(100, depth, &scratch);
    return (depth > 0 ? depth_sum(depth - 1) : 0) + own.back();
}

void scratch_nests_without_malloc() {
    CHECK(unheap::scratch::set_capacity(8192));
    const unheap::guard no_allocations;
    CHECK(depth_sum(10) == 55);
    const unheap_usage usage = unheap::scratch().usage();
    CHECK(usage.used == 0 && usage.needed == 4400);
}

void a_ring_keeps_the_last_frame() {
    unheap::frame_ring ring(2, memory, 1024);
    const std::pmr::string first(100, 'a', &ring);
    ring.end_frame();
    const std::pmr::string second(100, 'b', &ring);
    {
        unheap::scope temporary(&ring);
        use(temporary.allocate(5000));
    }
    CHECK(first.back() == 'a' && ring.usage().used == 101 && ring.usage().spills == 1);
    ring.end_frame();
    CHECK(ring.allocate(1, 1) == first.data() && second.back() == 'b');
}

void a_pool_destroys_and_reuses_objects() {
    struct Bullet {
        int *live;
        explicit Bullet(int *count) : live(count) { ++*live; }
        ~Bullet() { --*live; }
    };
    int live = 0;
    unheap::stack_pool<16> pool(unheap::refuse);
    for (int shot = 0; shot < 3; shot++) {
        const unheap::unique_ptr<Bullet, unheap::pool> bullet = unheap::make_unique<Bullet>(&pool, &live);
        CHECK(live == 1);
    }
#ifdef __cpp_exceptions
    struct Dud {
        Dud() { throw 1; }
    };
    CHECK(throws<int>([&] { return unheap::make_unique<Dud>(&pool); }));
#endif
    CHECK(live == 0 && pool.usage().used == 0);
}

void a_trim_calls_the_hook() {
    unheap::arena *cache = nullptr;
    const auto evict = [&](std::size_t) { cache->reset(); };
    unheap::budgets tree{
        unheap::quota("game", 100000),
        unheap::quota("cache", 50000).soft(1000).within("game").on_pressure(&evict),
    };
    unheap::budget budget(&tree, "cache");
    unheap::arena arena(nullptr, 0, &budget);
    cache = &arena;
    use(arena.allocate(2000));
    tree.trim();
    CHECK(tree.report() == "game: 0 bytes, peak 4096, soft 100000, hard 100000, refusals 0, evictions 0\n"
                           "  cache: 0 bytes, peak 4096, soft 1000, hard 50000, refusals 0, evictions 1\n");
#ifdef __cpp_exceptions
    CHECK(throws<std::invalid_argument>([&] { return unheap::budget(&tree, "sound").usage(); }));
    CHECK(throws<std::invalid_argument>([] { return unheap::budgets{unheap::quota("ai", 1).soft(2)}.report(); }));
    CHECK(throws<std::invalid_argument>([] { return unheap::frame_ring(9, memory, 1024).usage(); }));
    CHECK(throws<std::bad_alloc>([] { return unheap::heap(memory, 8).usage(); }));
#endif
}

void a_guard_allows_what_it_is_told_to() {
    unheap::guard one(1);
    use(std::vector<int>(5).data());
    {
        const unheap::permit for_logging;
        use(std::vector<int>(5).data());
    }
    CHECK(one.end().verdict == UNHEAP_GUARD_PASSED && one.end().bytes == 20);
    unheap::guard small(unheap::guard::any, 19);
    use(std::vector<int>(5).data());
    CHECK(small.end().verdict == UNHEAP_GUARD_EXCEEDED);
}

} // namespace

int main() {
    each_type_is_a_resource_and_has_an_allocator();
    an_arena_spills_to_any_resource();
    a_result_outlives_the_scope_that_made_it();
    a_container_may_be_destroyed_after_a_reset();
    scratch_nests_without_malloc();
    a_ring_keeps_the_last_frame();
    a_pool_destroys_and_reuses_objects();
    a_trim_calls_the_hook();
    a_guard_allows_what_it_is_told_to();
}
