// An engine's frame allocator as a plug-in. Each thread has a stack for its scopes, and two buffers
// for blocks that live for a frame or two. All other blocks, and those that do not fit, go to malloc.
//
//     c++ -O2 -shared -fPIC -I allocators/backends/include allocators/backends/examples/frame_allocator.cpp -o frame.so
//     unheap check -b plugin:frame.so
//     unheap compare paths -b plugin:frame.so -b system -b arena

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include <malloc.h>
#include <unheap_plugin.h>

namespace {

constexpr std::size_t BUFFER_BYTES = std::size_t{1} << 20;
constexpr std::size_t FRAMES = 2;
constexpr std::size_t SCOPES = 64;
constexpr std::size_t THREADS = 16;

std::uintptr_t address(const void *pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

struct Buffer {
    void *allocate(std::size_t size, std::size_t align) {
        const std::size_t start = used + (-address(bytes.data() + used) & (align - 1));
        if (start >= BUFFER_BYTES || size > BUFFER_BYTES - start) return nullptr;
        used = start + size;
        return &bytes[start];
    }

    std::size_t used;
    // For a frame's buffer: the last frame of its blocks.
    std::uint64_t last_frame;
    std::array<unsigned char, BUFFER_BYTES> bytes;
};

// A frame's block may outlive its thread, so these are never freed, and pass to later threads.
struct Thread {
    bool is_taken;
    std::size_t depth;
    std::array<std::size_t, SCOPES> marks;
    Buffer stack;
    std::array<Buffer, FRAMES> frames;
};

std::array<Thread, THREADS> threads;
std::mutex threads_lock;
std::atomic<std::uint64_t> frame;

Buffer *buffer_for(Thread *thread, int lifetime) {
    if (thread == nullptr || lifetime == UNHEAP_PLUGIN_HEAP) return nullptr;
    if (lifetime == UNHEAP_PLUGIN_SCOPE) return thread->depth <= SCOPES ? &thread->stack : nullptr;
    const auto frames = static_cast<std::size_t>(lifetime);
    if (frames > FRAMES) return nullptr;
    const std::uint64_t last_frame = frame.load(std::memory_order_relaxed) + frames - 1;
    Buffer &buffer = thread->frames[last_frame % FRAMES];
    if (buffer.last_frame != last_frame) {
        buffer.last_frame = last_frame;
        buffer.used = 0;
    }
    return &buffer;
}

bool is_in_a_buffer(const void *block) { return address(block) - address(&threads) < sizeof threads; }

} // namespace

const int unheap_plugin_thread_safe = 1;

// A thread that finds none free has no state, and only uses malloc.
void *unheap_plugin_thread_start() {
    const std::lock_guard<std::mutex> guard(threads_lock);
    for (Thread &thread : threads) {
        if (thread.is_taken) continue;
        thread.is_taken = true;
        thread.depth = thread.stack.used = 0;
        return &thread;
    }
    return nullptr;
}

void unheap_plugin_thread_end(void *state) {
    const std::lock_guard<std::mutex> guard(threads_lock);
    if (auto *thread = static_cast<Thread *>(state)) thread->is_taken = false;
}

void *unheap_plugin_thread_alloc(void *state, size_t size, size_t align, int lifetime) {
    Buffer *buffer = buffer_for(static_cast<Thread *>(state), lifetime);
    void *block = buffer != nullptr ? buffer->allocate(size, align) : nullptr;
    if (block != nullptr) return block;
    if (align <= alignof(std::max_align_t)) return std::malloc(std::max(size, align));
    return posix_memalign(&block, align, size) == 0 ? block : nullptr;
}

void unheap_plugin_thread_free(void *, void *block, size_t, size_t, int) {
    if (!is_in_a_buffer(block)) std::free(block);
}

size_t unheap_plugin_usable_size(void *, void *block, size_t size, size_t, int) {
    return is_in_a_buffer(block) ? size : malloc_usable_size(block);
}

void unheap_plugin_scope_begin(void *state) {
    auto *thread = static_cast<Thread *>(state);
    if (thread != nullptr && thread->depth++ < SCOPES) thread->marks[thread->depth - 1] = thread->stack.used;
}

void unheap_plugin_scope_end(void *state) {
    auto *thread = static_cast<Thread *>(state);
    if (thread != nullptr && --thread->depth < SCOPES) thread->stack.used = thread->marks[thread->depth];
}

void unheap_plugin_frame() { frame.fetch_add(1, std::memory_order_relaxed); }

int unheap_plugin_purge() {
    malloc_trim(0);
    return 0;
}
