/* Has 1,000 blocks of 4 KiB live at its peak. */
#include <stdlib.h>
#include <string.h>

int main(void) {
    static void *blocks[1000];
    for (int i = 0; i < 1000; i++) blocks[i] = memset(malloc(4096), 1, 4096);
    for (int i = 0; i < 1000; i++) free(blocks[i]);
}
