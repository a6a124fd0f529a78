// A part of unheap_arenas.hpp: arenas, their scopes, and scratch.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_ARENA_HPP
#define UNHEAP_ARENA_HPP

#include "resource.hpp"

namespace unheap {

namespace detail {

UNHEAP_OUT_OF_LINE_ inline void *bump_slowly(unheap_arena *from, std::size_t size, std::size_t align) {
    void *const block = unheap_arena_alloc_(from, size, align);
    if (!block) fail<std::bad_alloc>("the arena is full, or an alignment is not a power of 2");
    return block;
}

/// The fast path has no test for null.
inline void *bump(unheap_arena *from, std::size_t size, std::size_t align) { return unheap_arena_bump_(from, size, align, bump_slowly); }

} // namespace detail

/// Hands out a buffer from one end to the other, and takes it all back at once.
class arena : public resource<arena> {
public:
    /// It allocates nothing. The buffer may be null, for an arena that only spills.
    arena(void *buffer, std::size_t size, parent spill_to = {}) noexcept { unheap_arena_init(&raw_, buffer, size, spill_to); }

    ~arena() override {
        if (!unheap_arena_destroy(&raw_)) detail::die("an arena or a scope ended before a scope inside it");
    }

    [[nodiscard]] void *allocate(std::size_t size, std::size_t align = default_align) { return detail::bump(&raw_, size, align); }

    [[nodiscard]] void *try_allocate(std::size_t size, std::size_t align = default_align) noexcept {
        return unheap_arena_alloc(&raw_, size, align);
    }

    /// Does nothing, not even for the last block. A container that is destroyed after a reset frees
    /// an address that may be another's by then.
    void deallocate(void *, std::size_t, std::size_t = default_align) noexcept {}

    /// Takes back every block, and returns what has spilled. It runs no destructors.
    void reset() noexcept {
        if (!unheap_arena_reset(&raw_)) detail::die("a scope cannot be reset, nor can an arena that has one open");
    }

    /// A scope gives the figures of its whole arena.
    [[nodiscard]] unheap_usage usage() const noexcept { return unheap_arena_usage(&raw_); }

    /// For code in C.
    [[nodiscard]] unheap_arena *raw() noexcept { return &raw_; }

protected:
    struct thread_arena {};
    explicit arena(thread_arena) noexcept { unheap_scratch_begin(&raw_); }
    explicit arena(unheap_arena *outer) noexcept { unheap_scope_begin(&raw_, outer); }

private:
    unheap_arena raw_;
};

/// An arena that holds its own buffer, on the stack or in an object.
template <std::size_t Size> class stack_arena final : private detail::buffer<Size>, public arena {
public:
    stack_arena() noexcept : stack_arena(parent{}) {}
    explicit stack_arena(parent spill_to) noexcept : arena(this->bytes_, Size, spill_to) {}
};

/// Borrows the rest of an arena or of a ring's frame, and takes back its own blocks when it ends.
///
/// The outer arena still works meanwhile, so a result can be built in it. A block that it gives then
/// also keeps what the scope holds at that moment.
class scope final : public arena {
public:
    template <class Outer> explicit scope(Outer *outer) noexcept : arena(outer->raw()) {}
    void reset() = delete;
};

/// A scope in this thread's own arena, for a function's temporaries. That arena spills to malloc, and
/// its first use allocates 256 KiB. Do not keep one while a fiber or a coroutine is suspended.
class scratch final : public arena {
public:
    scratch() noexcept : arena(thread_arena{}) {}
    void reset() = delete;

    /// Gives this thread a new arena. Call it as a thread starts, to keep that allocation out of its
    /// frames. It returns false if the old one is in use, or if there is no memory.
    [[nodiscard]] static bool set_capacity(std::size_t size) noexcept { return unheap_scratch_set_capacity(size); }
};

} // namespace unheap

#endif
