// A part of unheap_arenas.hpp: guards that keep allocations out of a frame, in release builds too.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_GUARD_HPP
#define UNHEAP_GUARD_HPP

#include <cinttypes>
#include <cstdio>
#include <utility>

#include "../unheap_arenas.h"
#include "failure.hpp"

namespace unheap {

/// Watches this thread's calls to malloc and new. So that it can see them, include
/// unheap_guard_hooks.h in one source file of the executable. Guards nest.
///
/// An allocation that is not allowed still succeeds. The guard aborts at the end of its block, unless
/// `end` has taken the verdict. One that cannot see fails too.
class guard {
public:
    static constexpr std::uint64_t any = UINT64_MAX;

    /// Allows no allocation. Frees are always allowed.
    guard() noexcept : guard(0, 0) {}

    /// Allows so many allocations, of so many bytes in all.
    explicit guard(std::uint64_t allocations, std::uint64_t bytes = any) noexcept { unheap_guard_begin(&raw_, allocations, bytes); }

    guard(const guard &) = delete;
    guard &operator=(const guard &) = delete;

    ~guard() {
        if (!has_ended_) require_pass(end());
    }

    /// Stops watching, and leaves the verdict to the caller.
    [[nodiscard]] unheap_guard_result end() noexcept {
        if (!std::exchange(has_ended_, true)) result_ = unheap_guard_end(&raw_);
        return result_;
    }

    /// Does some work, and counts what it allocates. It aborts if it cannot see.
    template <class Work> [[nodiscard]] static unheap_guard_result count(Work &&work) {
        guard counter(any);
        std::forward<Work>(work)();
        require_pass(counter.end());
        return counter.end();
    }

private:
    static void require_pass(const unheap_guard_result &result) noexcept {
        if (result.verdict == UNHEAP_GUARD_PASSED) return;
        if (result.verdict == UNHEAP_GUARD_BLIND) {
            detail::die("a guard cannot see malloc and new; include unheap_guard_hooks.h in one C++ file of the "
                        "executable, and end each guard on the thread that began it");
        }
        char message[192];
        std::snprintf(message, sizeof message,
                      "allocations: %" PRIu64 ", of %" PRIu64 " bytes in all, which is more than is allowed here; "
                      "unheap_guard_on_breach shows where",
                      result.allocations, result.bytes);
        detail::die(message);
    }

    unheap_guard raw_;
    unheap_guard_result result_{};
    bool has_ended_ = false;
};

/// While it lives, no guard counts this thread's calls, not even one that begins later.
class permit {
public:
    permit() noexcept : was_paused_(unheap_guard_pause(true)) {}
    ~permit() { unheap_guard_pause(was_paused_); }

    permit(const permit &) = delete;
    permit &operator=(const permit &) = delete;

private:
    bool was_paused_;
};

} // namespace unheap

#endif
