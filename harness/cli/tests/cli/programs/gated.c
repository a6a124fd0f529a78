/* About 300 allocations in each of 60 frames. A macro makes it another build. */
#include <stdlib.h>

#ifndef UPDATE
#define UPDATE update
#endif

void end_frame(void) { __asm__ volatile(""); }

void *grab(size_t size) { return malloc(size); }

void draw_label(void) { free(malloc(48)); }

void draw_icon(void) { free(grab(32)); }

void play_sound(void) { free(malloc(500)); }

void UPDATE(int frame) {
#ifdef NEW_LINE
    free(malloc(32));
#endif
    for (int unit = 0; unit < 150; unit++) free(malloc(32));
    for (int unit = 0; unit < 150; unit++) free(grab(32));
#ifdef BURST
    for (int spark = 0; spark < 40 && frame == 30; spark++) free(malloc(32));
#endif
    (void)frame;
}

int main(void) {
    for (int frame = 0; frame < 60; frame++) {
        UPDATE(frame);
#ifdef NEW_LABEL
        draw_label();
#else
        if (frame == 20) draw_label();
#endif
#ifdef NEW_CALLER
        draw_icon();
#endif
#ifndef NO_SOUND
        play_sound();
#endif
        end_frame();
    }
    return 0;
}
