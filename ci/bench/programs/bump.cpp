// Prints a line of JSON for each case: the nanoseconds for a block in std::pmr::monotonic_buffer_resource,
// in unheap::arena as a resource, and in unheap::arena through its STL allocator. The three take turns.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <list>
#include <memory_resource>
#include <unheap_arenas.hpp>

namespace {

constexpr int blocks = 1000, frames = 200, rounds = 101;
alignas(64) std::byte buffer[1 << 20];

template <class Allocator, class T> using rebound = typename std::allocator_traits<Allocator>::template rebind_alloc<T>;

// Each block's address is stored, as a game would store it.
void *volatile latest;
void use(void *block) { latest = block; }

// A game passes a resource around, so the compiler does not see its type.
std::pmr::memory_resource *opaque(std::pmr::memory_resource *resource) {
    asm volatile("" : "+r"(resource));
    return resource;
}

struct objects {
    static constexpr const char *name = "objects of 32 bytes";
    struct bullet {
        double values[4];
    };

    template <class Allocator> [[gnu::noinline]] static void frame(Allocator any) {
        rebound<Allocator, bullet> allocator(any);
        for (int index = 0; index < blocks; index++) {
            bullet *const made = allocator.allocate(1);
            made->values[0] = 1;
            use(made);
        }
    }
};

struct arrays {
    static constexpr const char *name = "arrays of 1 to 16 numbers";

    template <class Allocator> [[gnu::noinline]] static void frame(Allocator any) {
        rebound<Allocator, int> allocator(any);
        for (int index = 0; index < blocks; index++) {
            int *const made = allocator.allocate(1 + index % 16);
            made[0] = index;
            use(made);
        }
    }
};

// A write to a char may change anything, so the compiler must read the cursor from memory each time.
struct text {
    static constexpr const char *name = "text of 1 to 16 bytes";

    template <class Allocator> [[gnu::noinline]] static void frame(Allocator any) {
        rebound<Allocator, char> allocator(any);
        for (int index = 0; index < blocks; index++) {
            char *const made = allocator.allocate(1 + index % 16);
            made[0] = 0;
            use(made);
        }
    }
};

struct vectors {
    static constexpr const char *name = "short vectors, made and dropped";

    template <class Allocator> [[gnu::noinline]] static void frame(Allocator any) {
        for (int index = 0; index < blocks; index++) {
            std::vector<int, rebound<Allocator, int>> made({index, index, index, index}, any);
            use(made.data());
        }
    }
};

struct lists {
    static constexpr const char *name = "a list, built and dropped";

    template <class Allocator> [[gnu::noinline]] static void frame(Allocator any) {
        std::list<int, rebound<Allocator, int>> made(any);
        for (int index = 0; index < blocks; index++) made.push_back(index);
        use(&made.back());
    }
};

template <class Frame> double time_of(Frame frame) {
    const auto began = std::chrono::steady_clock::now();
    for (int count = 0; count < frames; count++) frame();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / frames / blocks;
}

template <class Case> void measure() {
    using any_resource = std::pmr::polymorphic_allocator<int>;
    std::pmr::monotonic_buffer_resource standard(buffer, sizeof buffer, std::pmr::null_memory_resource());
    unheap::arena ours(buffer, sizeof buffer, unheap::refuse);
    std::printf(R"({"name": "%s", "rounds": [)", Case::name);
    for (int round = 0; round < rounds; round++) {
        const double theirs = time_of([&] { Case::frame(any_resource(opaque(&standard))), standard.release(); });
        const double as_resource = time_of([&] { Case::frame(any_resource(opaque(&ours))), ours.reset(); });
        const double inlined = time_of([&] { Case::frame(unheap::allocator<int>(&ours)), ours.reset(); });
        std::printf(R"(%s{"standard": %f, "resource": %f, "allocator": %f})", round ? ", " : "", theirs, as_resource, inlined);
    }
    std::puts("]}");
}

} // namespace

int main() {
    measure<objects>();
    measure<arrays>();
    measure<vectors>();
    measure<lists>();
    measure<text>();
}
