/* Usage: arenas SCENE. An engine with a frame arena, carved from a heap, carved from malloc. */
#include <stdlib.h>
#include <string.h>

#include "unheap.h"

int main(int count, char **arguments) {
    const char *scene = arguments[1];
    UNHEAP_LEVEL("caves");
    UNHEAP_LOADING();
    char *heap = malloc(8 << 20), *arena = heap, *asset = heap + (1 << 20);
    UNHEAP_ALLOC_IN("heap", arena, 1 << 20, 16, UNHEAP_ANY_LIFETIME);
    UNHEAP_ALLOC_IN("heap", asset, 5000, 16, UNHEAP_ANY_LIFETIME);
    UNHEAP_ALLOC_IN("failed", NULL, 77, 16, UNHEAP_FRAMES(1));
    UNHEAP_ALLOC(heap + (2 << 20), 78, 16);
    UNHEAP_PLAY();
    for (int frame = 0; frame < 20; frame++) {
        for (int n = 0; n < 10; n++) {
            UNHEAP_ALLOC_IN("frame", arena + n * (100 + frame), 100, 4, UNHEAP_FRAMES(1));
        }
        UNHEAP_SCOPE_BEGIN();
        UNHEAP_ALLOC_IN("stack", heap + (3 << 20), 200, 8, UNHEAP_THIS_SCOPE);
        UNHEAP_FREE(heap + (3 << 20));
        UNHEAP_SCOPE_END();
        if (!strcmp(scene, "reset")) UNHEAP_RESET("frame");
        UNHEAP_FRAME();
        if (!strcmp(scene, "late")) UNHEAP_RESET("frame");
    }
    UNHEAP_FREE(asset);
    free(heap);
    return 0;
}
