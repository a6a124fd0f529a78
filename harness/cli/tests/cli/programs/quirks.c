/* Usage: quirks SCENE. Each scene is a quirk of real games that a recorder could get wrong. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unheap.h"

#define MIB (1L << 20)

void *volatile kept;
char tables[40 * MIB];

static void churn(long count, size_t size) {
    for (long n = 0; n < count; n++) free(kept = malloc(size));
}

static void play(void) {
    for (int frame = 0; frame < 50; frame++) {
        for (int n = 0; n < 100; n++) kept = memset(malloc(1001), 1, 1001);
        UNHEAP_FRAME();
    }
}

static void map(size_t size, int protection, int flags) {
    memset(mmap(NULL, size, PROT_READ | PROT_WRITE | protection, MAP_ANONYMOUS | flags, -1, 0), 1, size);
}

static void *fill_pool(void *unused) {
    usleep(20000), map(100 * MIB, 0, MAP_PRIVATE), play();
    return NULL;
}

static sem_t suspended, resumed;
static long mutations;
static volatile int is_over;

static void suspend(int signal) {
    sem_post(&suspended);
    while (sem_wait(&resumed)) {}
}

static void *mutate(void *unused) {
    for (; !is_over; mutations++) churn(1, 41);
    return NULL;
}

/* Stops a thread wherever it is, and then fills the ring more than once. */
static void collect(void) {
    pthread_t thread;
    signal(SIGUSR1, suspend);
    pthread_create(&thread, NULL, mutate, NULL);
    for (int round = 0; round < 8; round++) {
        usleep(2000), pthread_kill(thread, SIGUSR1), sem_wait(&suspended);
        churn(550000, 42);
        sem_post(&resumed);
    }
    is_over = 1, pthread_join(thread, NULL);
    FILE *file = fopen("mutations", "w");
    fprintf(file, "%ld", mutations), fclose(file);
}

static void forbid_madvise(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
}

static volatile sig_atomic_t signals;

static void count_signal(int signal) { signals++; }

/* Sends a signal, and returns how often it arrives. */
static int echoes(pid_t to) {
    signal(SIGTERM, count_signal);
    kill(to, SIGTERM);
    for (int waited = 0; waited < 500 && !signals; waited++) usleep(10000);
    for (int waited = 0; waited < 30; waited++) usleep(10000);
    return signals;
}

int main(int count, char **arguments) {
#define SCENE(name) if (!strcmp(arguments[1], name))
    churn(10, 64);
    SCENE("play") play();
    SCENE("own_pool") map(100 * MIB, 0, MAP_PRIVATE), play();
    SCENE("shared_pool") map(100 * MIB, 0, MAP_SHARED), play();
    SCENE("beside_unwritten") kept = malloc(200 * MIB), map(100 * MIB, 0, MAP_PRIVATE), play();
    SCENE("ordinary") {
        map(50 * MIB, PROT_EXEC, MAP_PRIVATE), map(60 * MIB, 0, MAP_PRIVATE | MAP_STACK);
        kept = memset(tables, 1, sizeof tables), play();
    }
    SCENE("pool_after_main") {
        pthread_t thread;
        pthread_create(&thread, NULL, fill_pool, NULL), pthread_exit(NULL);
    }
    SCENE("frameless_pool") map(100 * MIB, 0, MAP_PRIVATE);
    SCENE("late_jit") {
        char *code = memset(mmap(NULL, 50 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 50 * MIB);
        usleep(50000), mprotect(code, 50 * MIB, PROT_READ | PROT_EXEC), play();
    }
    SCENE("reused_addresses") {
        kept = memset(malloc(80 * MIB), 1, 80 * MIB), usleep(200000), free(kept);
        kept = mmap(NULL, 80 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    SCENE("autosave") {
        kept = malloc(50 * MIB), usleep(100000);
        if (fork() == 0) churn(30000, 44), _exit(0);
        wait(NULL);
    }
    SCENE("jailed_daemon") {
        if (fork() == 0) setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}), play();
    }
    SCENE("daemon") {
        if (daemon(1, 0)) return 3;
        sleep(3), play();
    }
    SCENE("stops_recorder") {
        kill(getppid(), SIGSTOP), churn(600000, 43), kill(getppid(), SIGCONT);
    }
    SCENE("collector") collect();
    SCENE("sandboxed") forbid_madvise(), churn(10, 100001);
    SCENE("locked") {
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIB, MIB});
        if (getuid() == 0 && setuid(65534)) return 4;
        return mlockall(MCL_CURRENT) ? 3 : 0;
    }
    SCENE("signals_group") return echoes(0);
    SCENE("signals_recorder") return echoes(getppid());
    SCENE("ignores") return (signal(SIGINT, SIG_DFL) == SIG_IGN) + 2 * (signal(SIGPIPE, SIG_DFL) == SIG_IGN);
    return 0;
}
