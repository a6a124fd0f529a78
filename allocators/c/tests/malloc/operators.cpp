// C++'s operators on libunheap_malloc. With -DOWN_OPERATORS the program replaces the two basic ones,
// as an engine might, and every other form must reach those. With -DOTHER_MALLOC, they are those of
// the SDK's mimalloc or jemalloc.
#undef NDEBUG
#include <malloc.h>

#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <thread>

#include "unheap_malloc.h"

#pragma weak unheap_malloc_stats

namespace {

[[maybe_unused]] long own_blocks = 0;
int handler_calls = 0;
volatile std::size_t too_much = std::size_t{1} << 50;
void *volatile escaped;

struct alignas(4096) Page {
    std::string name = std::string(100, 'x');
};

template <class Call> bool throws_bad_alloc(Call call) {
    try {
        escaped = call();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

void use_every_form() {
    std::map<int, std::string> names;
    for (int key = 0; key < 20000; key++) names[key] = std::string(key % 300, 'x');
    auto strings = std::make_unique<std::string[]>(70);
    auto page = std::make_unique<Page>();
    auto pages = std::make_unique<Page[]>(3);
    std::unique_ptr<int> number(new (std::nothrow) int(1));
    escaped = strings.get(), escaped = number.get();
    assert(reinterpret_cast<std::uintptr_t>(escaped = page.get()) % 4096 == 0);
    assert(reinterpret_cast<std::uintptr_t>(escaped = pages.get()) % 4096 == 0);
#ifdef OWN_OPERATORS
    assert(own_blocks > 20000);
#else
    assert(malloc_usable_size(number.get()) == 8);
#endif
}

}  // namespace

#ifdef OWN_OPERATORS
void *operator new(std::size_t size) {
    char *block = static_cast<char *>(std::malloc(size + 64));
    if (!block) throw std::bad_alloc();
    own_blocks++;
    return block + 64;
}

void operator delete(void *block) noexcept {
    if (!block) return;
    own_blocks--;
    std::free(static_cast<char *>(block) - 64);
}
#endif

// A C host loads this as a plug-in, so the C++ library comes after the malloc library.
extern "C" int run_tests() {
    std::thread(use_every_form).join();
#ifndef OTHER_MALLOC
    const std::size_t before = unheap_malloc_stats().used;
    for (int round = 0; round < 5; round++) std::thread(use_every_form).join();
    assert(unheap_malloc_stats().used < before + (64 << 10) && own_blocks == 0);
#endif

    const std::align_val_t line{64};
    assert(throws_bad_alloc([] { return operator new(too_much); }));
    assert(throws_bad_alloc([] { return operator new[](too_much); }));
    assert(throws_bad_alloc([=] { return operator new[](too_much, line); }));
    assert(!operator new(too_much, std::nothrow) && !operator new[](too_much, line, std::nothrow));

    std::set_new_handler([] {
        if (++handler_calls % 3 == 0) throw std::bad_alloc();
    });
    assert(throws_bad_alloc([=] { return operator new(too_much, line); }) && handler_calls == 3);
    assert(!operator new(too_much, line, std::nothrow) && handler_calls == 6);
    return 0;
}

int main() { return run_tests(); }
