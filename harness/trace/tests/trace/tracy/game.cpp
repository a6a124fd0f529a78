// The program behind the captures in this folder. It has a little of every kind of data that lies before the
// memory section. They were built with -O1 -g -DTRACY_ENABLE -DTRACY_FIBERS -DTRACY_NO_CODE_TRANSFER
// -DTRACY_NO_CONTEXT_SWITCH, and one with -DTRACY_ON_DEMAND too, and saved by Tracy's capture tool.
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "tracy/Tracy.hpp"
#include "tracy/TracyC.h"

static const char *const particles = "particles", *const scratch = "scratch", *const textures = "GPU textures";
static const char *const fibers[] = {"job a", "job b", "job c"}, *const physics = "physics";
TracyLockable(std::mutex, queue);
TracySharedLockable(std::shared_mutex, world);

__attribute__((noinline)) static void *spawn(size_t size) {
    void *block = malloc(size);
    TracyAllocS(block, size, 8);
    return block;
}

static void despawn(void *block) {
    TracyFree(block);
    free(block);
}

static void draw(uint16_t frame) {
    static const ___tracy_source_location_data pass = {"pass", "draw", "game.cpp", 1, 0};
    const uint16_t query = 4 * frame;
    ___tracy_emit_gpu_zone_begin_serial({(uint64_t)&pass, query, 0});
    ___tracy_emit_gpu_zone_begin_serial({(uint64_t)&pass, uint16_t(query + 1), 0});
    ___tracy_emit_gpu_zone_end_serial({uint16_t(query + 2), 0});
    ___tracy_emit_gpu_zone_end_serial({uint16_t(query + 3), 0});
    // The last frame's times never come back.
    for (uint16_t id = query; id < query + 4 && frame < 19; id++) ___tracy_emit_gpu_time_serial({1000 * (id + 1), id, 0});
    static char pixels[8 * 8 * 4];
    FrameImage(pixels, 8, 8, 0, false);
}

static void run_jobs() {
    tracy::SetThreadName("worker");
    for (int job = 0; job < 30; job++) {
        TracyFiberEnter(fibers[job % 3]);
        {
            ZoneScopedN("job");
            std::shared_lock<SharedLockableBase(std::shared_mutex)> reading(world);
            void *block = malloc(64);
            TracyAllocN(block, 64, particles);
            TracyFreeN(block, particles);
            free(block);
        }
        TracyFiberLeave;
    }
}

int main() {
    while (!TracyIsConnected) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    TracyAppInfo("toy", 3);
    ___tracy_emit_gpu_new_context_serial({0, 1, 0, 0, 2});
    char *const arena = (char *)spawn(4096);
    TracyAllocN((void *)7, 1 << 30, textures);
    std::thread(run_jobs).join();
    for (uint16_t frame = 0; frame < 20; frame++) {
        ZoneScoped;
#ifdef TracySectionEnter
        const auto section = TracySectionEnter("frame %d", frame);
#endif
        FrameMarkStart(physics);
        {
            ZoneScopedN("update");
            ZoneText("text", 4);
            std::lock_guard<LockableBase(std::mutex)> holding(queue);
            std::unique_lock<SharedLockableBase(std::shared_mutex)> writing(world);
            spawn(100);
            despawn(spawn(1000));
            TracyAllocN(arena + 16, 32, scratch);
            TracyFreeN(arena + 16, scratch);
            for (volatile int spin = 0; spin < 200000; spin = spin + 1) {}
        }
        FrameMarkEnd(physics);
        draw(frame);
        TracyMessageL("frame");
        TracyPlot("frame", int64_t(frame));
#ifdef TracySectionEnter
        TracySectionLeave(section);
#endif
        FrameMark;
    }
    despawn(arena);
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
}
