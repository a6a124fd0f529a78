/* A game with a fixed cost. Usage: frames FRAMES CALLS_IN_A_FRAME SLEEP_IN_A_FRAME_US */
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void end_frame(void) { __asm__ volatile(".fill 8, 1, 0x90"); }

int main(int count, char **arguments) {
    static void *blocks[4096];
    if (count != 4) return 2;
    const long frames = atol(arguments[1]), calls = atol(arguments[2]), sleep_us = atol(arguments[3]);
    for (long frame = 0; frame < frames; frame++) {
        for (long call = 0; call < calls; call++) {
            free(blocks[call % 4096]);
            blocks[call % 4096] = malloc(16 + (call * 7 + frame) % 900);
        }
        if (sleep_us) usleep(sleep_us);
        end_frame();
    }
}
