/* Games with loading, play and shutdown. Usage: phases SCENARIO [NUMBER...] */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "unheap.h"

#define SITE __attribute__((noinline))
#define REPEAT(i, count) for (long i = 0; i < (count); i++)

static long number[5];
static void *volatile sink;

SITE static void update(long count) { REPEAT(i, count) free(malloc(64)); }
SITE static void hitch(long count) { REPEAT(i, count) free(malloc(200)); }
SITE static void remember(long size) { sink = memset(malloc(size), 1, size); }
SITE static void load_entities(long count) { REPEAT(i, count) free(malloc(200)); }
SITE static void load_textures(long kib) { REPEAT(i, 100) sink = memset(malloc(kib << 10), 1, 64); }

/* Every fiftieth frame writes 40 MiB of new pages. */
static void spike(void) {
  REPEAT(frame, 200) {
    update(200);
    if (frame % 50 == 25) remember(40 << 20);
    UNHEAP_FRAME();
  }
}

/* Frees its world in a scattered order, after which glibc stalls in the next large malloc. */
static void shuts_down(void) {
  enum { OBJECTS = 500009 };
  void **world = malloc(OBJECTS * sizeof *world);
  REPEAT(i, OBJECTS) world[i] = memset(malloc(48), 1, 48);
  REPEAT(frame, 200) {
    update(50);
    UNHEAP_FRAME();
  }
  REPEAT(i, OBJECTS) free(world[i * 7919 % OBJECTS]);
  free(malloc(5000));
}

/* play FRAMES TEXTURE_KIB [EVERY EXTRA_ALLOCATIONS] [LEAKED_BYTES] */
static void play(void) {
  load_textures(number[1]);
  load_entities(50000);
  REPEAT(frame, number[0]) {
    update(50);
    if (number[2] && frame % number[2] == number[2] / 2) hitch(number[3]);
    if (number[4]) remember(number[4]);
    UNHEAP_FRAME();
  }
}

int main(int count, char **words) {
  REPEAT(i, count - 2) number[i] = atol(words[i + 2]);
  if (!strcmp(words[1], "spike")) spike();
  if (!strcmp(words[1], "shutdown")) shuts_down();
  if (!strcmp(words[1], "play")) play();
  return 0;
}
