/* A C engine that marks its frames, scopes and subsystems, and reports its own pool's calls.
 *
 *     cc -DUNHEAP_ENABLE -I../include engine.c -o engine
 *     unheap record -o engine.uht -- ./engine
 */
#include <stdlib.h>

#include "unheap.h"

typedef union Particle {
    union Particle *next_free;
    float state[16];
} Particle;

enum { POOL_LENGTH = 256, FRAMES = 60 };

static Particle *first_free;

static void pool_put(Particle *particle) {
    particle->next_free = first_free;
    first_free = particle;
}

static Particle *particle_new(void) {
    Particle *particle = first_free;
    if (particle) first_free = particle->next_free;
    UNHEAP_ALLOC(particle, sizeof *particle, 8);
    return particle;
}

static void particle_delete(Particle *particle) {
    UNHEAP_FREE(particle);
    pool_put(particle);
}

int main(void) {
    UNHEAP_IGNORE_BEGIN();
    Particle *pool = (Particle *)malloc(POOL_LENGTH * sizeof *pool);
    UNHEAP_IGNORE_END();
    if (!pool) return 1;
    for (int index = 0; index < POOL_LENGTH; index++) pool_put(&pool[index]);

    for (int frame = 0; frame < FRAMES; frame++) {
        UNHEAP_TAG_PUSH("particles");
        particle_delete(particle_new());
        UNHEAP_TAG_POP();

        UNHEAP_TAG_PUSH("ui");
        UNHEAP_SCOPE_BEGIN();
        void *volatile label = malloc(40);
        free(label);
        UNHEAP_SCOPE_END();
        UNHEAP_TAG_POP();

        UNHEAP_FRAME();
    }
    return 0;
}
