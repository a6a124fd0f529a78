// Arenas, pools, a heap, budgets and a no-allocation guard, for C++17 and later. Link unheap_arenas.
//
//     unheap::stack_arena<4096> arena;
//     std::pmr::vector<int> any_resource(&arena);
//     unheap::vector<int> inlined(&arena);
//
// - Each is a std::pmr::memory_resource. unheap::allocator is its STL allocator, with no virtual call.
// - When memory runs out, `allocate` throws std::bad_alloc, or aborts if exceptions are off.
//   `try_allocate` returns null. Both also refuse an alignment that is not a power of 2.
// - None can be copied or moved. Its buffer and its parent must outlive it.
// - Heaps and budgets are thread-safe. Use each arena, ring and pool on one thread at a time.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_ARENAS_HPP
#define UNHEAP_ARENAS_HPP

#include "unheap/allocator.hpp"
#include "unheap/arena.hpp"
#include "unheap/budget.hpp"
#include "unheap/guard.hpp"
#include "unheap/heap.hpp"
#include "unheap/pool.hpp"
#include "unheap/ring.hpp"

#endif
