// A game whose every block is known. With -DDRIVER, it is a graphics driver for that game.
// Usage: game FRAMES SPIKE_FRAME SPARKS
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

void draw(void);

#ifdef DRIVER
void draw(void) {
    for (int i = 0; i < 8; i++) free(malloc(40));
}
#else
void *xmalloc(size_t size) { return memset(malloc(size), 1, size); }

static void *textures[4], *sounds[100], *sparks[100000];

void load_textures(void) {
    for (int i = 0; i < 3; i++) textures[i] = xmalloc(1 << 20); // line 21
    textures[3] = xmalloc(1 << 19);                             // line 22
}

void load_sounds(void) {
    for (int i = 0; i < 100; i++) sounds[i] = xmalloc(1000);
}

void load_level(void) {
    load_textures();
    load_sounds();
}

void think(void) {
    for (int i = 0; i < 3; i++) free(xmalloc(24));
}

void explode(int count) {
    for (int i = 0; i < count; i++) sparks[i] = xmalloc(200);
    for (int i = 0; i < count; i++) free(sparks[i]);
}

void remember(void) { xmalloc(64); }

void end_frame(void) { __asm__ volatile(".nops 16"); }

static pthread_barrier_t named;

void *mix(void *unused) {
    pthread_barrier_wait(&named);
    for (int i = 0; i < 50; i++) free(xmalloc(4096));
    return unused;
}

void *stream(void *unused) {
    free(xmalloc(300));
    prctl(PR_SET_NAME, "a name that is too long");
    return unused;
}

int main(int count, char **words) {
    if (count != 4) return 2;
    pthread_t thread;
    load_level();
    pthread_barrier_init(&named, NULL, 2);
    pthread_create(&thread, NULL, mix, NULL);
    pthread_setname_np(thread, "audio");
    pthread_barrier_wait(&named);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, stream, NULL);
    pthread_join(thread, NULL);
    for (int frame = 0; frame < atoi(words[1]); frame++) {
        think();
        draw();
        if (frame == atoi(words[2])) explode(atoi(words[3]));
        if (frame % 100 == 99) remember();
        end_frame();
    }
    for (int i = 0; i < 4; i++) free(textures[i]);
    for (int i = 0; i < 100; i++) free(sounds[i]);
}
#endif
