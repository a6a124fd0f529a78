// Every header of the SDK in one file, for clang-tidy and to show that no two clash.
#include <unheap.h>
#include <unheap_arenas.hpp>
#include <unheap_guard_hooks.h>
#include <unheap_malloc.h>
#include <unheap_plugin.h>

// NOLINTNEXTLINE(bugprone-exception-escape): the test has then failed.
int main() {
    unheap::stack_arena<256> arena;
    unheap::stack_pool<256> pool(&arena);
    const unheap::vector<int> values(3, &arena);
    const auto value = unheap::make_unique<int>(&pool, values.back());
    UNHEAP_FRAME();
    return *value;
}
