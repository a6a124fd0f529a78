/* A program to record. Its argument picks a scene, and each block has a size of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))
#define KEEP(block) ({ void *kept = (block); __asm__ volatile("" : "+r"(kept) : : "memory"); kept; })

static void churn(long count, size_t size) {
    while (count--) free(KEEP(malloc(size)));
}

__attribute__((constructor)) static void before_main(void) { KEEP(malloc(7001)); }

static void entry_points(void) {
    void *block;
    volatile size_t huge = (size_t)1 << 62;
    if (dlerror()) abort();
    free(KEEP(calloc(2, 501)));
    block = KEEP(realloc(KEEP(NULL), 1003));
    block = KEEP(realloc(block, 1004));
    if (KEEP(realloc(block, huge)) || KEEP(malloc(huge)) || errno != ENOMEM) abort();
    block = KEEP(reallocarray(block, 5, 201));
    KEEP(realloc(block, 0));
    if (posix_memalign(&block, 64, 1006)) abort();
    KEEP(aligned_alloc(128, 1024));
    KEEP(memalign(256, 1008));
    KEEP(valloc(1009));
}

static void on_thread_exit(void *block) {
    free(block);
    churn(1, 2002);
}

static void *exchange(void *mailbox) {
    pthread_key_t key;
    pthread_key_create(&key, on_thread_exit);
    pthread_setspecific(key, malloc(2001));
    for (int n = 0; n < 100000; n++) {
        void *block = realloc(__atomic_exchange_n((void **)mailbox, NULL, __ATOMIC_ACQ_REL), 100 + n % 300);
        free(__atomic_exchange_n((void **)mailbox, block, __ATOMIC_ACQ_REL));
    }
    /* The C library frees this message after the last destructor. */
    KEEP(strerror(-1));
    return NULL;
}

static void threads(void) {
    void *mailbox = NULL;
    pthread_t all[4];
    for (int round = 0; round < 2; round++) {
        for (int n = 0; n < 4; n++) pthread_create(&all[n], NULL, exchange, &mailbox);
        for (int n = 0; n < 4; n++) pthread_join(all[n], NULL);
    }
}

static void *written(size_t size, size_t length) { return KEEP(memset(KEEP(malloc(size)), 1, length)); }

static void touches(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    free(written(4000001, 4000001));
    /* This one reuses pages that are resident already. */
    free(written(4000002, 1000000));
    char *grown = KEEP(realloc(written(100003, 100003), 4000004));
    if (grown[100002] != 1 || ((char *)KEEP(calloc(1, 4000005)))[2000000] != 0) abort();
    written(4000006, 2000000);
    /* Reading is not writing, for a block that is freed or for one that is not. */
    for (size_t size = 4000007; size <= 4000008; size++) {
        volatile char *table = KEEP(calloc(1, size));
        for (size_t at = 0; at < size; at += 8192) table[at];
        if (size == 4000007) free((void *)table);
    }
}

NOINLINE void inner(void) { KEEP(malloc(3001)); }
static inline __attribute__((always_inline)) void inlined(void) { inner(); }
NOINLINE void with_alloca(int size) { KEEP(alloca(size)); inlined(); KEEP(NULL); }
NOINLINE void outer(int size) { with_alloca(size); KEEP(NULL); }

static int hold_loaders_lock(struct dl_phdr_info *module, size_t size, void *is_held) {
    *(volatile int *)is_held = 1;
    return usleep(200000) + 1;
}

static void *list_modules(void *is_held) { return dl_iterate_phdr(hold_loaders_lock, is_held), NULL; }

/* The child inherits the loader's lock from a thread that it does not have. */
static int fork_under_lock(void) {
    pthread_t thread;
    volatile int is_held = 0;
    int status;
    pthread_create(&thread, NULL, list_modules, (void *)&is_held);
    while (!is_held) usleep(100);
    if (fork() == 0) alarm(20), churn(10, 5001), _exit(0);
    wait(&status);
    return pthread_join(thread, NULL) || status;
}

double elapsed;
NOINLINE double tick(double step, int repeats) { return elapsed += step * repeats; }

static void graphics(void) {
    void *library = dlopen("./graphics.so", RTLD_NOW);
    int (*draw)(void) = dlsym(library, "draw");
    void *(*find)(void *, const char *) = dlsym(library, "vkGetInstanceProcAddr");
    int (*present)(void *, int) = find(NULL, "vkQueuePresentKHR");
    void (*swap)(void) = dlsym(library, "glXSwapBuffers");
    if (draw() + draw() != 2 || present(NULL, 41) != 42) abort();
    swap();
    if (dlsym(RTLD_DEFAULT, "eglSwapBuffers") || !dlsym(RTLD_NEXT, "malloc")) abort();
    dlclose(library);
}

int main(int count, char **arguments) {
    const char *scene = arguments[1];
    if (!strcmp(scene, "entry_points")) entry_points();
    if (!strcmp(scene, "threads")) threads();
    if (!strcmp(scene, "touches")) touches();
    if (!strcmp(scene, "stacks")) outer(count * 100);
    if (!strcmp(scene, "graphics")) graphics();
    if (!strcmp(scene, "busy")) churn(5000, 4001);
    if (!strcmp(scene, "server")) {
        for (int n = 0; n < 10; n++) tick(0.5, 3), churn(1, 4002), usleep(10000);
        return elapsed != 15;
    }
    if (!strcmp(scene, "forks")) {
        if (fork_under_lock()) return 1;
        churn(1000, 5002);
    }
    if (!strcmp(scene, "daemon")) {
        churn(3000, 5003);
        if (fork() == 0) churn(1, 5004), sleep(3), churn(5000, 5004);
    }
    if (!strcmp(scene, "flood") || !strcmp(scene, "orphaned")) {
        /* To the recorder, a limit on its files' size is as a full disk. */
        rlim_t room = count > 2 ? atoi(arguments[2]) : 1000000;
        if (scene[0] == 'f') prlimit(getppid(), RLIMIT_FSIZE, &(struct rlimit){room, room}, NULL);
        if (scene[0] == 'o') kill(getppid(), SIGKILL);
        for (int n = 0; n < 1500000; n++) churn(1, 1 + rand() % 1000);
        fclose(fopen("finished", "w"));
    }
    if (!strcmp(scene, "dies")) {
        churn(1000, 6001);
        signal(SIGINT, SIG_DFL);
        kill(count > 3 ? getppid() : getpid(), atoi(arguments[2]));
        pause();
    }
    return 0;
}
