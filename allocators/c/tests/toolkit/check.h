/* An assertion that no build turns off. */
#ifndef CHECK_H
#define CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(...) \
    ((__VA_ARGS__) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__), _Exit(1)))

#define IS_ALIGNED(block, align) ((block) != NULL && (uintptr_t)(block) % (align) == 0)

/* A compiler may remove an allocation that nothing can see. */
static inline void use_address(size_t block) { __asm__ volatile("" : : "r"(block) : "memory"); }
#define use(block) use_address((size_t)(const void *)(block))

#endif
