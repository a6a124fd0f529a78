// A small in-house engine: entities on the heap, a frame arena, and two threads that find paths. It
// writes a capture of itself on any platform. Usage: engine [FRAMES]
#define UNHEAP_CAPTURE_NEW
#include "unheap.h"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

class FrameArena {
  public:
    void *allocate(size_t size) {
        void *block = &bytes[used];
        used += (size + 15) / 16 * 16;
        UNHEAP_ALLOC_IN("frame", block, size, 16, UNHEAP_FRAMES(1));
        return block;
    }

    void reset() {
        UNHEAP_RESET("frame");
        used = 0;
    }

  private:
    std::vector<char> bytes = std::vector<char>(1 << 16);
    size_t used = 0;
};

struct Entity {
    float state[60];
};

static std::mutex lock;
static std::condition_variable changed;
static int frames_begun, paths_done;

__attribute__((noinline)) static int find_path(int length) {
    std::vector<int> open;
    for (int step = 0; step < length; step++) open.push_back(step);
    return open.back();
}

static void find_paths(int frames) {
    UNHEAP_THREAD_NAME("paths");
    UNHEAP_TAG_PUSH("ai");
    for (int frame = 1; frame <= frames; frame++) {
        std::unique_lock<std::mutex> holding(lock);
        changed.wait(holding, [&] { return frames_begun == frame; });
        holding.unlock();
        for (int unit = 0; unit < 5; unit++) find_path(20 + 10 * unit);
        holding.lock();
        paths_done++;
        changed.notify_all();
    }
    UNHEAP_TAG_POP();
}

__attribute__((noinline)) static void respawn(std::unique_ptr<Entity> &entity) { entity.reset(new Entity()); }

int main(int argc, char **argv) {
    const int frames = argc > 1 ? std::atoi(argv[1]) : 300;
    UNHEAP_LOADING();
    FrameArena arena;
    std::vector<std::unique_ptr<Entity>> entities(10 * frames);
    for (auto &entity : entities) respawn(entity);
    std::thread workers[] = {std::thread(find_paths, frames), std::thread(find_paths, frames)};

    UNHEAP_PLAY();
    for (int frame = 0; frame < frames; frame++) {
        std::unique_lock<std::mutex> holding(lock);
        frames_begun++;
        changed.notify_all();
        for (int index = 0; index < 10; index++) respawn(entities[10 * frame + index]);
        for (int sprite = 0; sprite < 20; sprite++) arena.allocate(48);
        changed.wait(holding, [&] { return paths_done == 2 * frames_begun; });
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        arena.reset();
        UNHEAP_FRAME();
    }
    for (auto &worker : workers) worker.join();
}
