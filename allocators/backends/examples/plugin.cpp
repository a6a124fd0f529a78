// An engine's allocator as a plug-in: here, first fit over a fixed heap, behind a lock.
//
//     c++ -O2 -shared -fPIC -I allocators/backends/include allocators/backends/examples/plugin.cpp -o first_fit.so
//     unheap check -b plugin:first_fit.so
//     unheap compare churn -b plugin:first_fit.so -b mimalloc

#include <cstdint>
#include <mutex>
#include <new>

#include <unheap_plugin.h>

namespace {

class FirstFit {
public:
    void add(void *memory, std::size_t length) { give(address(memory), length / GRAIN * GRAIN); }

    void *allocate(std::size_t size, std::size_t align) {
        const std::lock_guard<std::mutex> guard(lock);
        size = round_up(size, GRAIN);
        for (Hole **link = &holes; *link != nullptr; link = &(*link)->next) {
            const Hole hole = **link;
            const std::uintptr_t start = address(*link);
            const std::size_t padding = round_up(start, align) - start;
            if (padding > hole.size || size > hole.size - padding) continue;
            *link = hole.next;
            link_at(link, start + padding + size, hole.size - padding - size);
            link_at(link, start, padding);
            return reinterpret_cast<void *>(start + padding);
        }
        return nullptr;
    }

    void release(void *block, std::size_t size) { give(address(block), round_up(size, GRAIN)); }

private:
    // In order of address, and never adjacent.
    struct Hole {
        Hole *next;
        std::size_t size;
    };
    static constexpr std::size_t GRAIN = sizeof(Hole);

    static std::uintptr_t address(void *pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
    static std::size_t round_up(std::size_t n, std::size_t step) { return (n + step - 1) & ~(step - 1); }

    static void link_at(Hole **link, std::uintptr_t start, std::size_t size) {
        if (size > 0) *link = new (reinterpret_cast<void *>(start)) Hole{*link, size};
    }

    void give(std::uintptr_t start, std::size_t size) {
        const std::lock_guard<std::mutex> guard(lock);
        Hole **link = &holes;
        while (*link != nullptr && address(*link) + (*link)->size < start) link = &(*link)->next;
        while (*link != nullptr && address(*link) <= start + size) {
            if (address(*link) < start) start = address(*link);
            size += (*link)->size;
            *link = (*link)->next;
        }
        link_at(link, start, size);
    }

    std::mutex lock;
    Hole *holes = nullptr;
};

FirstFit first_fit;

} // namespace

const int unheap_plugin_thread_safe = 1;

int unheap_plugin_init(void *heap, size_t length) {
    first_fit.add(heap, length);
    return 0;
}

void *unheap_plugin_alloc(size_t size, size_t align) { return first_fit.allocate(size, align); }

void unheap_plugin_free(void *block, size_t size, size_t) { first_fit.release(block, size); }
