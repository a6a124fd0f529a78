/* C++'s operators for mimalloc and jemalloc. They take the place of any other allocator's that the
 * game links, and throw bad_alloc, which mimalloc's own do not when it is built as C. */
#include "new.c" /* NOLINT(bugprone-suspicious-include) */

void *unheap_operator_new(size_t size) { return malloc(size); }

void *unheap_operator_new_aligned(size_t size, size_t align) { return aligned_alloc(align, size); }

void unheap_operator_delete(void *block) { free(block); }

void unheap_operator_delete_sized(void *block, size_t size) {
    (void)size;
    free(block);
}

void unheap_operator_delete_aligned(void *block, size_t size, size_t align) {
    (void)align;
    unheap_operator_delete_sized(block, size);
}
