/* A game for live runs. Variables in its environment say what it does, so a back end's settings can. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static long number(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

__attribute__((noinline)) void end_frame(void) { __asm__ volatile(".fill 8, 1, 0x90"); }

/* Says who serves malloc, and how that is set. */
static void describe(void) {
    Dl_info server;
    dladdr(dlsym(RTLD_DEFAULT, "malloc"), &server);
    printf("%s", strrchr(server.dli_fname, '/') + 1);
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "_rjem_mallctl");
    unsigned arenas;
    size_t length = sizeof arenas;
    if (mallctl && mallctl("opt.narenas", &arenas, &length, NULL, 0) == 0) printf(" %u", arenas);
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1) printf(" no-huge-pages");
    printf("\n");
}

/* Counts this run in a file, and returns the count. */
static long count_run(void) {
    FILE *runs = fopen("runs", "a");
    fprintf(runs, "%10d\n", getpid());
    long count = ftell(runs) / 11;
    fclose(runs);
    return count;
}

int main(void) {
    describe();
    fflush(stdout);
    long run = count_run();
    if (number("FORK", 0) && fork()) {
        if (number("FORK", 0) == 1) wait(NULL);
        return 0;
    }
    if (number("CRASH", 0) || run == number("CRASH_IN_RUN", 0)) raise(SIGSEGV);
    if (run == number("HANG_IN_RUN", 0) || number("HANG", 0)) pause();
    size_t bytes = (size_t)number("MIB", 0) << 20;
    char *block = number("MAP", 0) ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                   : malloc(bytes);
    memset(block, 1, bytes);
    __asm__ volatile("" : : "r"(block) : "memory");
    if (!number("MAP", 0)) free(block);
    long frames = number("FRAMES", 0) + number("MORE_FRAMES", 0) * run;
    for (long frame = 0; frame < frames; frame++) {
        usleep(frame == 5 ? 60000 : 1000);
        end_frame();
    }
    if (number("FORK", 0) == 1) _exit(0);
    return (int)number("STATUS", 0);
}
