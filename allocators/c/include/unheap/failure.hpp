// A part of unheap_arenas.hpp: how it fails, with exceptions and without them.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_FAILURE_HPP
#define UNHEAP_FAILURE_HPP

#include <cstdio>
#include <cstdlib>
#include <type_traits>

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define UNHEAP_EXCEPTIONS_
#endif

#ifdef _MSC_VER
#define UNHEAP_OUT_OF_LINE_ __declspec(noinline)
#else
#define UNHEAP_OUT_OF_LINE_ __attribute__((cold, noinline))
#endif

namespace unheap::detail {

/// For a mistake after which the program would use freed memory, or trust a guard that failed.
[[noreturn]] UNHEAP_OUT_OF_LINE_ inline void die(const char *message) noexcept {
    std::fprintf(stderr, "unheap: %s\n", message);
    std::abort();
}

template <class Exception> [[noreturn]] UNHEAP_OUT_OF_LINE_ void fail([[maybe_unused]] const char *message) {
#ifdef UNHEAP_EXCEPTIONS_
    if constexpr (std::is_constructible_v<Exception, const char *>) {
        throw Exception(message);
    } else {
        throw Exception();
    }
#else
    die(message);
#endif
}

/// Turns a failure to allocate into a null.
template <class Allocate> void *or_null(Allocate allocate) noexcept {
#ifdef UNHEAP_EXCEPTIONS_
    try {
        return allocate();
    } catch (...) {
        return nullptr;
    }
#else
    return allocate();
#endif
}

} // namespace unheap::detail

#endif
