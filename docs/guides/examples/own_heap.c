/* A tiny game whose engine has its own heap, for the guides. It never calls malloc for its objects.
 *
 *     cc -O2 -g docs/guides/examples/own_heap.c -o own_heap
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FRAMES = 120, CHUNKS = 4000, CHUNK_BYTES = 16384 };

typedef struct Heap {
    char *unused;
    void *first_free;
} Heap;

/* Every block of this heap takes CHUNK_BYTES. */
__attribute__((noipa)) void *heap_alloc(Heap *heap, size_t size) {
    void *block = heap->first_free;
    if (size > CHUNK_BYTES) abort();
    if (!block) return (heap->unused += CHUNK_BYTES) - CHUNK_BYTES;
    heap->first_free = *(void **)block;
    return block;
}

__attribute__((noipa)) void heap_free(Heap *heap, void *block) {
    *(void **)block = heap->first_free;
    heap->first_free = block;
}

__attribute__((noipa)) void end_frame(void) { usleep(16500); }

int main(void) {
    static void *chunks[CHUNKS];
    Heap heap = {mmap(NULL, CHUNKS * CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), NULL};
    if (heap.unused == MAP_FAILED) return 1;
    for (int index = 0; index < CHUNKS; index++) chunks[index] = memset(heap_alloc(&heap, CHUNK_BYTES), 1, CHUNK_BYTES);
    for (int frame = 0; frame < FRAMES; frame++) {
        for (int index = frame * 20; index < frame * 20 + 20; index++) {
            heap_free(&heap, chunks[index]);
            chunks[index] = memset(heap_alloc(&heap, CHUNK_BYTES), 2, CHUNK_BYTES);
        }
        end_frame();
    }
    return 0;
}
