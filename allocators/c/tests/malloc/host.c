/* Usage: host LIBRARY
 * A C program that loads C++ tests as a plug-in. */
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char **words) {
    void *library = count == 2 ? dlopen(words[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run_tests)(void) = library ? (int (*)(void))dlsym(library, "run_tests") : NULL;
    return run_tests ? run_tests() : 2;
}
