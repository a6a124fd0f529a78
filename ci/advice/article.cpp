// The cases in "Game++. Heap? Less", each in its first form, on the heap. A function is named for
// the cure that the article gives it.
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))

static unsigned seed = 1;
static unsigned below(unsigned limit) { return (seed = seed * 1103515245 + 12345) / 65536 % limit; }
static void use(const void *block) { asm volatile("" : : "r"(block) : "memory"); }

struct Step {
    int x, y;
};

// The ladder's first rung is a reserve.
APART void reserve_numbers() {
    std::vector<std::int64_t> numbers;
    for (int i = 0; i < 512; i++) numbers.push_back(i);
    use(numbers.data());
}

// A path of 128 steps goes to a buffer on the stack.
APART std::vector<Step> inline_path() {
    std::vector<Step> path;
    path.reserve(128);
    for (int i = 20 + below(100); i > 0; i--) path.push_back({i, i});
    return path;
}

// A frame's events go to a monotonic buffer.
APART void frame_arena_tile_tree() {
    std::map<unsigned, int> seen;
    for (int i = 0; i < 400; i++) seen[below(150)]++;
    use(&seen);
}

APART void frame_arena_tile_table() {
    std::unordered_map<unsigned, int> seen;
    for (int i = 0; i < 400; i++) seen[below(150)]++;
    use(&seen);
}

// A log's strings, and its list of errors, go to fixed buffers.
APART std::vector<std::string> inline_errors() { return {"the unit has no such order"}; }

APART void inline_log(const std::string &severity, std::istream &&stream) {
    std::string line;
    std::getline(stream, line);
    const std::string entry = severity + line;
    use(entry.data());
}

APART void inline_report() {
    if (inline_errors().empty()) return;
    std::stringstream text;
    text << std::string("Invalid parameters: ") << inline_errors().front();
    inline_log("error", std::move(text));
}

// A state goes into its monster, by value, which is what a pool of tiny blocks suggests.
struct State {
    virtual ~State() = default;
    int energy = 0;
};

APART std::unique_ptr<State> pool_next_state() { return std::make_unique<State>(); }

// Beyond the article: one buffer that three functions grow,
APART void reserve_header(std::vector<char> &save) { save.resize(500), use(&save); }
APART void add_world(std::vector<char> &save) { save.resize(1500), use(&save); }
APART void add_things(std::vector<char> &save) { save.resize(3500), use(&save); }

// and a function that is no wrapper, though its callers choose a size and one block outlives it.
APART void inline_text(std::size_t length) {
    void *text = std::calloc(1, length);
    use(text);
    std::free(text);
    static void *const font = std::calloc(1, 4096);
    use(font);
}

extern "C" APART void end_frame() { use(&seed); }

int main() {
    std::vector<std::unique_ptr<State>> monsters(200);
    for (int frame = 0; frame < 120; frame++) {
        for (int i = 0; i < 10; i++) reserve_numbers();
        for (int npc = 0; npc < 100; npc++) use(inline_path().data());
        frame_arena_tile_tree();
        frame_arena_tile_table();
        inline_report();
        for (auto &state : monsters) state = pool_next_state();
        std::vector<char> save;
        reserve_header(save);
        add_world(save);
        add_things(save);
        inline_text(20);
        inline_text(200);
        inline_text(900);
        end_frame();
    }
}
