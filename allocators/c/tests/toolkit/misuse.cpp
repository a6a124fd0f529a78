// Makes the mistake that its argument names, which must abort with a message. It has no exceptions, and
// its guards see malloc but not new.
#include <csignal>
#include <optional>
#include <string_view>
#include <unheap_arenas.hpp>

#include "check.h"

void *operator new(std::size_t size) {
    static unheap::stack_arena<4096> engine(unheap::refuse);
    return engine.allocate(size);
}
void operator delete(void *) noexcept {}
void operator delete(void *, std::size_t) noexcept {}

#define UNHEAP_GUARD_KEEP_NEW
#include <unheap_guard_hooks.h>

int main(int count, char **arguments) {
    // CTest takes any signal for a failure.
    std::signal(SIGABRT, [](int) { _Exit(0); });
    const std::string_view mistake = count == 2 ? arguments[1] : "";
    unheap::stack_arena<64> arena(unheap::refuse);
    if (mistake == "blind") {
        const unheap::guard guard;
    } else if (mistake == "exceeded") {
        const unheap::guard guard;
        use(malloc(24));
    } else if (mistake == "full") {
        use(arena.allocate(65));
    } else if (mistake == "reset") {
        const unheap::scope scope(&arena);
        arena.reset();
    } else if (mistake == "order") {
        std::optional<unheap::scope> first(&arena), second(&arena);
        first.reset();
    }
    return 1;
}
