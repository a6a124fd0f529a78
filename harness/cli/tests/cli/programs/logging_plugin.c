/* A plug-in with the per-thread set, which adds a line to `calls.log` for each call that it gets. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <unheap_plugin.h>

#ifdef THREAD_SAFE
const int unheap_plugin_thread_safe = 1;
#endif

static int log_file, threads;

__attribute__((constructor)) static void load(void) {
    log_file = open("calls.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(log_file, "load\n");
}

#define LOG(thread, format, ...) dprintf(log_file, "%d " format "\n", *(int *)(thread), ##__VA_ARGS__)

static void *take(size_t size, size_t align) {
    void *block;
    return posix_memalign(&block, align < 8 ? 8 : align, size + 8) ? NULL : memset(block, 0, size);
}

void *unheap_plugin_thread_start(void) {
    int *thread = malloc(sizeof *thread);
    *thread = threads++;
    LOG(thread, "start");
    return thread;
}

void unheap_plugin_thread_end(void *thread) {
    LOG(thread, "end");
    free(thread);
}

void *unheap_plugin_thread_alloc(void *thread, size_t size, size_t align, int lifetime) {
    LOG(thread, "alloc %zu %zu %d", size, align, lifetime);
    return take(size, align);
}

void *unheap_plugin_thread_alloc_zeroed(void *thread, size_t size, size_t align, int lifetime) {
    LOG(thread, "zeroed %zu %zu %d", size, align, lifetime);
    return take(size, align);
}

void *unheap_plugin_thread_realloc(void *thread, void *block, size_t old_size, size_t align,
                                   int old_lifetime, size_t new_size, int new_lifetime) {
    LOG(thread, "realloc %zu %zu %d %zu %d", old_size, align, old_lifetime, new_size, new_lifetime);
    void *moved = memcpy(take(new_size, align), block, old_size < new_size ? old_size : new_size);
    free(block);
    return moved;
}

void unheap_plugin_thread_free(void *thread, void *block, size_t size, size_t align, int lifetime) {
    LOG(thread, "free %zu %zu %d", size, align, lifetime);
    free(block);
}

size_t unheap_plugin_usable_size(void *thread, void *block, size_t size, size_t align, int lifetime) {
    LOG(thread, "usable %zu %zu %d", size, align, lifetime);
    return size + 8;
}

void unheap_plugin_scope_begin(void *thread) { LOG(thread, "scope_begin"); }
void unheap_plugin_scope_end(void *thread) { LOG(thread, "scope_end"); }
void unheap_plugin_frame(void) { dprintf(log_file, "frame\n"); }
int unheap_plugin_purge(void) { return dprintf(log_file, "purge\n") < 0; }
