/* Parts of a graphics stack, one for each macro. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#ifdef EMPTY_DRIVER
/* Too short for a jump, and with no room after them. */
void eglSwapBuffers(void) {}
void glXGetProcAddressARB(void) {}
#endif

#ifdef OVERLAY
#include <stdlib.h>

/* Takes over dlsym, as overlays do, and allocates in it. */
void *dlsym(void *handle, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    void *volatile scratch = malloc(1);
    free(scratch);
    return real(handle, name);
}

/* Finds the driver's call by a lookup that no other preloaded library sees. */
void eglSwapBuffers(void) { ((void (*)(void))dlsym(dlopen("./driver.so", RTLD_NOW), "eglSwapBuffers"))(); }
#endif

#ifdef LAYERED_DRIVER
/* OpenGL on top of Vulkan, which presents each frame again on a thread of its own. */
static sem_t queued, shown;
static volatile int presents;

__attribute__((noipa)) void vkQueuePresentKHR(void) { presents++; }

static void *present_queue(void *unused) {
    for (;;) sem_wait(&queued), vkQueuePresentKHR(), sem_post(&shown);
}

void eglSwapBuffers(void) {
    static pthread_t thread;
    if (thread) sem_wait(&shown);
    else pthread_create(&thread, NULL, present_queue, NULL);
    sem_post(&queued);
}
#endif

#ifdef GAME
#include <stdlib.h>

void eglSwapBuffers(void);

int run(void) {
    void *volatile block = malloc(1);
    for (int n = 0; n < 100; n++) eglSwapBuffers();
    free(block);
    return dlsym(RTLD_DEFAULT, "eglSwapBuffers") && !dlsym(RTLD_DEFAULT, "SDL_RenderPresent") ? 0 : 4;
}

int main(void) { return run(); }
#endif
