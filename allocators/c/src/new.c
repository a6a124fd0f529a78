/* C++'s operators new and delete. They are in C because bad_alloc must unwind through them, which
 * it cannot do through Rust, and because a C game must not need the C++ library.
 *
 * A game may replace some operators itself. So each is weak, and each calls the more basic one, as
 * the standard says. The nothrow forms are left to the C++ library, where they do the same. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

#pragma GCC visibility push(hidden)
void *unheap_operator_new(size_t size);
void *unheap_operator_new_aligned(size_t size, size_t align);
void unheap_operator_delete(void *block);
void unheap_operator_delete_sized(void *block, size_t size);
void unheap_operator_delete_aligned(void *block, size_t size, size_t align);
#pragma GCC visibility pop

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"
#define OPERATOR(name) __asm__(name) __attribute__((weak, visibility("default")))

typedef void (*function)(void);

#ifdef UNHEAP_SHARED
function get_new_handler(void) __asm__(GET_NEW_HANDLER) __attribute__((weak));
void throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC) __attribute__((weak));

/* A C program may load the C++ library later, with a plug-in. */
static function from_runtime(function linked, const char *name) {
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t index = 0; !linked && index < sizeof runtimes / sizeof *runtimes; index++) {
        void *runtime = dlopen(runtimes[index], RTLD_LAZY | RTLD_NOLOAD);
        linked = runtime ? (function)dlsym(runtime, name) : NULL;
    }
    return linked;
}
#else
function get_new_handler(void) __asm__(GET_NEW_HANDLER);
void throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC);
#define from_runtime(linked, name) (linked)
#endif

/* Returns if the game's new_handler may have freed some memory. */
static void handle_failure(void) {
    function getter = from_runtime((function)get_new_handler, GET_NEW_HANDLER);
    function handler = getter ? ((function(*)(void))getter)() : NULL;
    if (!handler) handler = from_runtime(throw_bad_alloc, THROW_BAD_ALLOC);
    if (!handler) abort();
    handler();
}

__attribute__((cold, noinline)) static void *retry(size_t size, size_t align) {
    void *block = NULL;
    while (!block) {
        handle_failure();
        block = unheap_operator_new_aligned(size, align);
    }
    return block;
}

static void *own_new(size_t size) {
    void *block = unheap_operator_new(size);
    return block ? block : retry(size, 1);
}

static void *own_new_aligned(size_t size, size_t align) {
    void *block = unheap_operator_new_aligned(size, align);
    return block ? block : retry(size, align);
}

static void own_delete(void *block) { unheap_operator_delete(block); }

static void own_delete_aligned(void *block, size_t align) {
    (void)align;
    unheap_operator_delete(block);
}

void *new_object(size_t size) OPERATOR("_Znwm") __attribute__((alias("own_new")));
void *new_aligned(size_t size, size_t align) OPERATOR("_ZnwmSt11align_val_t")
    __attribute__((alias("own_new_aligned")));
void delete_object(void *block) OPERATOR("_ZdlPv") __attribute__((alias("own_delete")));
void delete_aligned(void *block, size_t align) OPERATOR("_ZdlPvSt11align_val_t")
    __attribute__((alias("own_delete_aligned")));

void *new_array(size_t size) OPERATOR("_Znam");
void *new_array(size_t size) { return new_object(size); }

void *new_array_aligned(size_t size, size_t align) OPERATOR("_ZnamSt11align_val_t");
void *new_array_aligned(size_t size, size_t align) { return new_aligned(size, align); }

void delete_array(void *block) OPERATOR("_ZdaPv");
void delete_array(void *block) { delete_object(block); }

void delete_array_aligned(void *block, size_t align) OPERATOR("_ZdaPvSt11align_val_t");
void delete_array_aligned(void *block, size_t align) { delete_aligned(block, align); }

/* The size is the block's own only if the game has replaced neither new nor delete. */
void delete_sized(void *block, size_t size) OPERATOR("_ZdlPvm");
void delete_sized(void *block, size_t size) {
    if (new_object == own_new && delete_object == own_delete) {
        unheap_operator_delete_sized(block, size);
    } else {
        delete_object(block);
    }
}

void delete_sized_aligned(void *block, size_t size, size_t align) OPERATOR("_ZdlPvmSt11align_val_t");
void delete_sized_aligned(void *block, size_t size, size_t align) {
    if (new_aligned == own_new_aligned && delete_aligned == own_delete_aligned) {
        unheap_operator_delete_aligned(block, size, align);
    } else {
        delete_aligned(block, align);
    }
}

/* Only arrays of types with destructors come with a size, too seldom to be worth the checks. */
void delete_array_sized(void *block, size_t size) OPERATOR("_ZdaPvm");
void delete_array_sized(void *block, size_t size) {
    (void)size;
    delete_array(block);
}

void delete_array_sized_aligned(void *block, size_t size, size_t align) OPERATOR("_ZdaPvmSt11align_val_t");
void delete_array_sized_aligned(void *block, size_t size, size_t align) {
    (void)size;
    delete_array_aligned(block, align);
}
