// Usage: capture THREADS CALLS KIND     Prints the nanoseconds of a call on each thread, while all run.
// KIND is `new`, for new and delete, or `arena`, for the reports of a frame arena's blocks.
#include "unheap.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

enum { LIVE = 1024, CALLS_A_FRAME = 1 << 14 };

static void churn(long calls, bool marks_frames) {
    char *volatile blocks[LIVE] = {};
    unsigned random = 1;
    for (long call = 0; call < calls; call += 2) {
        random = random * 1664525 + 1013904223;
        delete[] blocks[random >> 22];
        blocks[random >> 22] = new char[16 + (random >> 8) % 500];
        if (marks_frames && call % CALLS_A_FRAME == 0) UNHEAP_FRAME();
    }
}

static void bump(long calls, bool marks_frames) {
    std::vector<char> arena(48 * CALLS_A_FRAME);
    for (long call = 0; call < calls; call++) {
        char *volatile block = &arena[48 * (call % CALLS_A_FRAME)];
        UNHEAP_ALLOC_IN("frame", block, 48, 16, UNHEAP_ANY_LIFETIME);
        if ((call + 1) % CALLS_A_FRAME != 0) continue;
        UNHEAP_RESET("frame");
        if (marks_frames) UNHEAP_FRAME();
    }
}

int main(int, char **argv) {
    const long calls = std::atol(argv[2]);
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads;
    for (int index = 0; index < std::atoi(argv[1]); index++) {
        threads.emplace_back(std::strcmp(argv[3], "new") == 0 ? churn : bump, calls, index == 0);
    }
    for (auto &thread : threads) thread.join();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", time.count() / calls);
}
