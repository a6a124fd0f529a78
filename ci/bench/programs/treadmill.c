/* Usage: treadmill CALLS WORK
 * Replaces blocks at random among 4,096, with WORK steps of arithmetic for each call. */
#include <stdlib.h>

int main(int count, char **arguments) {
    static void *volatile blocks[4096];
    if (count != 3) return 2;
    unsigned long state = 1, work = 2 * strtoul(arguments[2], NULL, 10);
    for (long calls = atol(arguments[1]); calls > 0; calls -= 2) {
        for (unsigned long step = 0; step <= work; step++) state = state * 6364136223846793005 + 1;
        free(blocks[state >> 52]);
        blocks[state >> 52] = malloc(16 + (state >> 40 & 0xff));
    }
    return 0;
}
