// A guard sees each way to allocate, once, and leaves the program's malloc in place.
// Usage: guard glibc|other
#include <dlfcn.h>

#include <unheap/guard.hpp>

#include "check.h"
#include "glibc.h"

namespace {

struct alignas(64) Wide {
    char bytes[64];
};

template <class Make, class Drop> bool is_seen(Make make, Drop drop) {
    const unheap_guard_result result = unheap::guard::count([&] {
        auto *const block = make();
        use(block);
        drop(block);
    });
    return result.allocations == 1 && result.bytes == 64 && result.frees == 1;
}

} // namespace

#define SEES(make, ...) CHECK(is_seen([] { return make; }, [](auto *block) { __VA_ARGS__; }))

int main(int count, char **arguments) {
    // The C library then frees and resizes inside the loader's calls.
    CHECK(!dlopen("libmissing.so", RTLD_NOW) && dlerror() && !dlsym(RTLD_DEFAULT, "absent"));
    struct Plain {
        char bytes[64];
    };
    SEES(new Plain, delete block);
    SEES(new Plain[1], delete[] block);
    SEES(new (std::nothrow) Plain, delete block);
    SEES(new (std::nothrow) Plain[1], delete[] block);
    SEES(new Wide, CHECK(IS_ALIGNED(block, 64)); delete block);
    SEES(new Wide[1], delete[] block);
    SEES(new (std::nothrow) Wide, delete block);
    SEES(new (std::nothrow) Wide[1], delete[] block);
#ifndef UNHEAP_GUARD_ONLY_NEW
    SEES(malloc(64), free(block));
    SEES(calloc(8, 8), free(block));
    SEES(realloc(nullptr, 64), free(block));
    SEES(reallocarray(nullptr, 8, 8), free(block));
    SEES(aligned_alloc(64, 64), free(block));
    SEES(memalign(64, 64), free(block));
    SEES(valloc(64), free(block));
#ifndef UNHEAP_GUARD_WRAP
    // The C library's own call.
    CHECK(unheap::guard::count([] { fclose(tmpfile()); }).allocations > 0);
#endif
#endif

    const volatile std::size_t huge = PTRDIFF_MAX;
    std::set_new_handler([] { std::set_new_handler(nullptr); });
    try {
        use(::operator new(huge));
        CHECK(false);
    } catch (const std::bad_alloc &) {
        CHECK(!std::get_new_handler() && !::operator new(huge, std::nothrow));
    }
    CHECK(count == 2 && bool(glibc_has_allocated()) == (strcmp(arguments[1], "glibc") == 0));
}
