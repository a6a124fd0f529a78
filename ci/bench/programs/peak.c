/* Usage: peak FILE LIBRARY COMMAND...
 * Runs a command with a library preloaded, and appends its peak anonymous memory in bytes to FILE.
 * Fails if the command does. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    if (count < 4) return 2;
    pid_t child = fork();
    if (child == 0) {
        setenv("LD_PRELOAD", arguments[2], 1);
        execvp(arguments[3], arguments + 3);
        _exit(127);
    }
    char text[200];
    snprintf(text, sizeof text, "/proc/%d/statm", child);
    int statm = open(text, O_RDONLY);
    long peak = 0, resident, not_anonymous;
    int status = 1;
    while (waitpid(child, &status, WNOHANG) == 0) {
        ssize_t length = pread(statm, text, sizeof text - 1, 0);
        text[length > 0 ? length : 0] = 0;
        if (sscanf(text, "%*d %ld %ld", &resident, &not_anonymous) == 2 && resident - not_anonymous > peak)
            peak = resident - not_anonymous;
        usleep(200);
    }
    if (status != 0) return 1;
    FILE *file = fopen(arguments[1], "a");
    return !file || fprintf(file, "%ld\n", peak * sysconf(_SC_PAGESIZE)) < 0 || fclose(file);
}
