/* 300 allocations in each of 60 frames. A macro makes it another build. */
#include <stdlib.h>

#ifndef UPDATE
#define UPDATE update
#endif

void end_frame(void) { __asm__ volatile(""); }

void draw_label(void) { free(malloc(48)); }

void UPDATE(int frame) {
#ifdef NEW_LINE
    free(malloc(32));
#endif
    for (int unit = 0; unit < 300; unit++) free(malloc(32));
#ifdef RARE_LINE
    if (frame % 20 == 0) free(malloc(32));
#endif
    (void)frame;
}

int main(void) {
    for (int frame = 0; frame < 60; frame++) {
        UPDATE(frame);
#ifdef NEW_FUNCTION
        draw_label();
#endif
        end_frame();
    }
    return 0;
}
