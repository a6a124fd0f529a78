/* A game's logic, for host.c. SPAWN names the function that allocates. */
#include <stdlib.h>
#include <string.h>

void *volatile kept;

__attribute__((noipa)) static void SPAWN(void) { kept = memset(malloc(9001), 1, 9001); }

int run(void) {
    for (int n = 0; n < 500; n++) SPAWN();
    return 0;
}
