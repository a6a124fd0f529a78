/* A graphics stack in one library, whose present calls nest as SDL's and a driver's do. */
#include <stdlib.h>
#include <string.h>

void glXSwapBuffers(void) {
    void *volatile block = malloc(8001);
    free(block);
}

void SDL_GL_SwapWindow(void) { glXSwapBuffers(); }

int draw(void) {
    SDL_GL_SwapWindow();
    return 1;
}

static int queue_present(void *queue, int value) { return value + 1; }

void *vkGetInstanceProcAddr(void *instance, const char *name) {
    return strcmp(name, "vkQueuePresentKHR") ? NULL : queue_present;
}
