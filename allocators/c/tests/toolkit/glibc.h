/* Tells whether another malloc has really replaced glibc's. */
#ifndef GLIBC_H
#define GLIBC_H

#include <dlfcn.h>
#include <malloc.h>
#include <string.h>

static inline int glibc_has_allocated(void) {
    struct mallinfo (*ask)(void);
    void *const found = dlsym(dlopen("libc.so.6", RTLD_LAZY), "mallinfo");
    memcpy(&ask, &found, sizeof ask);
    return ask().arena > 0;
}

#endif
