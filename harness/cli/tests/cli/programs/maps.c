/* Takes the steps that its arguments name, with a block of 24 MiB and a file `pak` of 48 MiB. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCK = 24 << 20, FILE_BYTES = 48 << 20 };

int main(int count, char **steps) {
    volatile char *file = NULL;
    for (char **step = steps + 1; step < steps + count; step++) {
        if (!strcmp(*step, "keep")) memset(malloc(BLOCK), 1, BLOCK);
        if (!strcmp(*step, "spike")) free(memset(malloc(BLOCK), 1, BLOCK));
        if (!strcmp(*step, "wait")) sleep(1);
        if (!strcmp(*step, "_exit")) _exit(0);
        if (!strcmp(*step, "unmap")) munmap((void *)file, FILE_BYTES);
        if (strcmp(*step, "map")) continue;
        file = mmap(NULL, FILE_BYTES, PROT_READ, MAP_PRIVATE, open("pak", O_RDONLY), 0);
        for (int at = 0; at < FILE_BYTES; at += 4096) (void)file[at];
    }
}
