/* A program that names no allocation function, so a linker sees no need for a malloc library. */
#include "check.h"
#include "glibc.h"

int main(void) {
    FILE *const file = tmpfile();
    CHECK(file && fputs("saved", file) >= 0 && fclose(file) == 0);
    CHECK(!glibc_has_allocated());
    return 0;
}
