/* Lets the guards of unheap_arenas.h see allocations. Include it in ONE source file of the executable,
 * and in a C++ program make that a C++ file.
 *
 * It defines the malloc family, which counts each call and passes it on to the malloc that the program
 * would have used: the C library's, a linked or preloaded one, or either of unheap's. In C++ it also
 * defines new and delete, over that malloc. Under a sanitizer it uses the sanitizer's hooks instead.
 *
 * UNHEAP_GUARD_KEEP_NEW  The program has a new and a delete of its own. Unless they call malloc, they
 *                        must call unheap_guard_count_alloc and unheap_guard_count_free.
 * UNHEAP_GUARD_WRAP      Another malloc is linked statically. Link with --wrap for each function in
 *                        unheap/hooks/malloc.h. A shared library's own calls to malloc are not seen.
 * UNHEAP_GUARD_ONLY_NEW  Watch new alone, which is all that can be done without glibc. Define this one
 *                        for the whole program.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef UNHEAP_GUARD_HOOKS_H
#define UNHEAP_GUARD_HOOKS_H

#include "unheap_arenas.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNHEAP_SANITIZED_
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define UNHEAP_SANITIZED_
#endif
#endif

#if defined(UNHEAP_SANITIZED_) && defined(__GNUC__)
#include "unheap/hooks/sanitizer.h"
#else

#if defined(__GLIBC__) && !defined(UNHEAP_GUARD_ONLY_NEW)
#include "unheap/hooks/malloc.h"
#endif
#if defined(__cplusplus) && !defined(UNHEAP_GUARD_KEEP_NEW)
#include "unheap/hooks/new.hpp"
#endif

#endif
#endif
