/* glibc's calls that describe and tune its heap. Left to glibc, they would describe an empty one, and
 * in a static program they would bring a second malloc with them. */
#include <errno.h>
#include <stdio.h>

#include "unheap_malloc.h"

/* As in <malloc.h>, where only newer versions have the second. */
#define FIELDS arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost
struct mallinfo {
    int FIELDS;
};
struct mallinfo2 {
    size_t FIELDS;
};

struct mallinfo2 mallinfo2(void) {
    const unheap_malloc_counts counts = unheap_malloc_stats();
    return (struct mallinfo2){.arena = counts.used + counts.retained, .uordblks = counts.used, .fordblks = counts.retained};
}

/* Its counts wrap round, as glibc's do. */
struct mallinfo mallinfo(void) {
    const struct mallinfo2 wide = mallinfo2();
    return (struct mallinfo){.arena = (int)wide.arena, .uordblks = (int)wide.uordblks, .fordblks = (int)wide.fordblks};
}

void malloc_stats(void) {
    const struct mallinfo2 counts = mallinfo2();
    (void)fprintf(stderr, "system bytes     = %10zu\nin use bytes     = %10zu\n", counts.arena, counts.uordblks);
}

int malloc_info(int options, FILE *stream) {
    if (options != 0) {
        errno = EINVAL;
        return -1;
    }
    const int written = fprintf(stream, "<malloc version=\"1\">\n<system type=\"current\" size=\"%zu\"/>\n</malloc>\n", mallinfo2().arena);
    return written < 0 ? -1 : 0;
}

/* No setting of glibc's means anything here. glibc also reports success for one that it does not know. */
int mallopt(int setting, int value) {
    (void)setting;
    (void)value;
    return 1;
}
