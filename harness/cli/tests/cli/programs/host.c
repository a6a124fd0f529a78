/* Usage: host plain|deep|apart|copy LIBRARY...
 * Puts each library at one path, as a hot reload does, then loads it, runs it and unloads it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
    const char *way = arguments[1], *path = "./live.so";
    for (int index = 2; index < count; index++) {
        char command[99];
        sprintf(command, "%s %s %s", strcmp(way, "copy") ? "mv" : "cp", arguments[index], path);
        if (system(command)) return 3;
        int flags = RTLD_NOW | (strcmp(way, "deep") ? 0 : RTLD_DEEPBIND);
        void *library = strcmp(way, "apart") ? dlopen(path, flags) : dlmopen(LM_ID_NEWLM, path, flags);
        int status = ((int (*)(void))dlsym(library, "run"))();
        if (status) return status;
        dlclose(library);
    }
    return 0;
}
