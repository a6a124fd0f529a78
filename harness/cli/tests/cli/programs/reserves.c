/* Plays 200 frames in ROUNDS levels. Each takes MIB from the heap, and carves arenas out of that. */
#define UNHEAP_CAPTURE
#include "unheap.h"

#include <stdlib.h>

int main(void) {
    static char console[4 << 17];
    for (int round = 0; round < ROUNDS; round++) {
        char *const level = malloc(MIB << 20), *const menu = console + (round << 17);
        UNHEAP_ALLOC(level, MIB << 20, 0);
        UNHEAP_ALLOC_IN("level", level, 1 << 16, 16, UNHEAP_ANY_LIFETIME);
        UNHEAP_ALLOC_IN("level", menu, 1 << 17, 16, UNHEAP_ANY_LIFETIME);
        for (int frame = 0; frame < 200 / ROUNDS; frame++) {
            UNHEAP_ALLOC_IN("frame", level, 64, 16, UNHEAP_ANY_LIFETIME);
            UNHEAP_ALLOC_IN("frame", menu, 64, 16, UNHEAP_ANY_LIFETIME);
            UNHEAP_RESET("frame");
            UNHEAP_FRAME();
        }
        UNHEAP_RESET("level");
        UNHEAP_FREE(level);
        free(level);
    }
}
