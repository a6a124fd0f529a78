// A part of unheap_arenas.hpp: nested, named limits on memory.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_BUDGET_HPP
#define UNHEAP_BUDGET_HPP

#include <initializer_list>
#include <stdexcept>
#include <string>

#include "resource.hpp"

namespace unheap {

/// One budget's name, place and limits, in bytes. The names and the hook must outlive the budgets.
class quota {
public:
    /// A budget that never holds more than `hard`, together with those within it.
    constexpr quota(const char *name, std::size_t hard) noexcept : raw_{name, nullptr, hard, hard, nullptr, nullptr} {}

    /// Makes it a part of a budget that comes earlier in the list.
    constexpr quota &within(const char *name) noexcept {
        raw_.within = name;
        return *this;
    }

    /// Sets how much is set aside for it, which by default is its hard limit. Beyond this it borrows
    /// what is set aside for no one, and is the first to be asked to evict.
    constexpr quota &soft(std::size_t size) noexcept {
        raw_.soft = size;
        return *this;
    }

    /// Sets a function object that frees some of this budget's blocks. It is given how many bytes would
    /// be enough. It runs inside the request that did not fit, on that thread, and may not throw.
    template <class Hook> quota &on_pressure(Hook *hook) noexcept {
        raw_.context = const_cast<void *>(static_cast<const void *>(hook));
        raw_.on_pressure = [](void *context, std::size_t bytes) noexcept { (*static_cast<Hook *>(context))(bytes); };
        return *this;
    }

    constexpr operator unheap_quota() const noexcept { return raw_; }

private:
    unheap_quota raw_;
};

/// A tree of from 1 to 64 limits. Quotas that make no sense throw std::invalid_argument.
class budgets {
public:
    budgets(std::initializer_list<unheap_quota> quotas) : budgets(quotas.begin(), quotas.size()) {}

    budgets(const unheap_quota *quotas, std::size_t count) {
        char error[256];
        if (!unheap_budgets_init(&raw_, quotas, count, error, sizeof error)) detail::fail<std::invalid_argument>(error);
    }

    budgets(const budgets &) = delete;
    budgets &operator=(const budgets &) = delete;

    /// Asks each budget that is over its soft limit to evict down to it.
    void trim() noexcept { unheap_budgets_trim(&raw_); }

    /// A line for each budget, indented by its depth.
    [[nodiscard]] std::string report() const {
        std::string text;
        // Another thread may lengthen the figures between two calls.
        for (;;) {
            const std::size_t room = text.size();
            text.resize(unheap_budgets_print(&raw_, text.data(), room + 1));
            if (text.size() <= room) return text;
        }
    }

    /// For code in C.
    [[nodiscard]] unheap_budgets *raw() noexcept { return &raw_; }

private:
    unheap_budgets raw_;
};

/// Takes blocks from a parent, and counts them against one of some budgets. Each call takes the tree's
/// lock, so on a hot path make it the parent of an arena or a pool. It is as thread-safe as its parent.
class budget final : public resource<budget> {
public:
    budget(budgets *tree, const char *name, parent over = {}) {
        if (!unheap_budget_init(&raw_, tree->raw(), name, over)) detail::fail<std::invalid_argument>("no budget has that name");
    }

    [[nodiscard]] void *try_allocate(std::size_t size, std::size_t align = default_align) noexcept {
        return unheap_budget_alloc(&raw_, size, align);
    }

    void deallocate(void *block, std::size_t size, std::size_t align = default_align) noexcept {
        unheap_budget_free(&raw_, block, size, align);
    }

    [[nodiscard]] unheap_budget_stats usage() const noexcept { return unheap_budget_usage(&raw_); }

    /// For code in C.
    [[nodiscard]] unheap_budget *raw() noexcept { return &raw_; }

private:
    unheap_budget raw_;
};

} // namespace unheap

#endif
