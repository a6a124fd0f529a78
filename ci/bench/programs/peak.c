/* Usage: peak FILE LIBRARY COMMAND...
 * Runs a command with a library preloaded, and appends its peak anonymous memory in bytes to FILE,
 * and its CPU time in microseconds to FILE.cpu. Fails if the command does. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int append(const char *name, const char *ending, long value) {
    char path[4096];
    snprintf(path, sizeof path, "%s%s", name, ending);
    FILE *file = fopen(path, "a");
    return !file || fprintf(file, "%ld\n", value) < 0 || fclose(file);
}

static long microseconds(struct timeval time) { return time.tv_sec * 1000000 + time.tv_usec; }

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
    struct rusage usage;
    while (wait4(child, &status, WNOHANG, &usage) == 0) {
        ssize_t length = pread(statm, text, sizeof text - 1, 0);
        text[length > 0 ? length : 0] = 0;
        if (sscanf(text, "%*d %ld %ld", &resident, &not_anonymous) == 2 && resident - not_anonymous > peak)
            peak = resident - not_anonymous;
        usleep(200);
    }
    if (status != 0) return 1;
    return append(arguments[1], "", peak * sysconf(_SC_PAGESIZE)) ||
           append(arguments[1], ".cpu", microseconds(usage.ru_utime) + microseconds(usage.ru_stime));
}
