/* Plays 200 frames in an arena of MIB, which it takes from the heap ROUNDS times. */
#define UNHEAP_CAPTURE
#include "unheap.h"

#include <stdlib.h>

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        char *const arena = malloc(MIB << 20);
        UNHEAP_ALLOC(arena, MIB << 20, 0);
        for (int frame = 0; frame < 200 / ROUNDS; frame++) {
            UNHEAP_ALLOC_IN("frame", arena, 64, 16, UNHEAP_ANY_LIFETIME);
            UNHEAP_RESET("frame");
            UNHEAP_FRAME();
        }
        UNHEAP_FREE(arena);
        free(arena);
    }
}
