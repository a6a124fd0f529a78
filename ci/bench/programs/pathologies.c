/* Usage: pathologies PATTERN [BYTES]
 * Five patterns that are known to hurt some allocators. Prints the pattern's figures as JSON.
 * It first allocates BYTES, to shift the heap. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void *blocks[2000000];
static long last_call_ns;
static sem_t burst_is_over;

static size_t random_below(size_t limit) {
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (state >> 33) % limit;
}

static void *written(size_t size) { return memset(malloc(size), 1, size); }

static long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void aligned(void) {
    for (int round = 0; round < 300; round++) {
        void *buffer = memset(aligned_alloc(256, 4 << 20), 1, 4 << 20);
        written(32 + random_below(1000));
        free(buffer);
    }
}

static void unload(void) {
    for (int block = 0; block < 20000; block++) blocks[block] = written(4096 + random_below(16384));
    written(20000);
    for (int block = 0; block < 20000; block++) free(blocks[block]);
}

static void *burst(void *unused) {
    for (int block = 0; block < 8000; block++) blocks[block] = written(4000);
    written(4000);
    for (int block = 0; block < 8000; block++) free(blocks[block]);
    sem_post(&burst_is_over);
    pause();
    return unused;
}

static void bursts(void) {
    sem_init(&burst_is_over, 0, 0);
    for (int turn = 0; turn < 12; turn++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, burst, NULL)) exit(1);
        sem_wait(&burst_is_over);
    }
}

static void buffer(void) {
    for (int round = 0; round < 300; round++) free(written(8 << 20));
}

static void consolidate(void) {
    for (long block = 0; block < 2000000; block++) blocks[block] = written(48);
    for (long block = 0; block < 2000000; block++) free(blocks[block * 1000003 % 2000000]);
    long began = now_ns();
    blocks[0] = malloc(4096);
    last_call_ns = now_ns() - began;
}

/* This and `main` use no FILE, whose buffer would be one more allocation. */
static long footprint_bytes(void) {
    char text[200] = "";
    long resident, not_anonymous;
    if (read(open("/proc/self/statm", O_RDONLY), text, sizeof text - 1) <= 0) exit(1);
    if (sscanf(text, "%*d %ld %ld", &resident, &not_anonymous) != 2) exit(1);
    return (resident - not_anonymous) * sysconf(_SC_PAGESIZE);
}

int main(int count, char **words) {
    const char *pattern = count > 1 ? words[1] : "";
    if (count > 2 && atol(words[2]) > 0) written(atol(words[2]));
    if (!strcmp(pattern, "aligned")) aligned();
    else if (!strcmp(pattern, "unload")) unload();
    else if (!strcmp(pattern, "bursts")) bursts();
    else if (!strcmp(pattern, "buffer")) buffer();
    else if (!strcmp(pattern, "consolidate")) consolidate();
    else return 2;

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    char text[200];
    int length = snprintf(text, sizeof text,
        "{\"end_footprint_bytes\": %ld, \"page_faults\": %ld, \"slowest_calls\": [{\"ns\": %ld}]}\n",
        footprint_bytes(), usage.ru_minflt, last_call_ns);
    return write(STDOUT_FILENO, text, length) != length;
}
