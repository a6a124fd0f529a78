// The cases of "Game++. Heap? Less". Each does one job on the heap and off it. The results must be the
// same, and the calls to malloc and new are counted. The counts on the heap are those of libstdc++.
#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <string_view>
#include <unheap_arenas.hpp>
#include <unordered_map>
#include <variant>

#include "check.h"

namespace {

template <class Work> std::uint64_t allocations(Work work) { return unheap::guard::count(work).allocations; }

// ---- A path for each NPC

struct Cell {
    int x, y;
};

constexpr std::size_t usual_path = 128;

template <class Visit> void walk(Cell goal, Visit visit) {
    for (Cell at{0, 0}; at.x < goal.x || at.y < goal.y; visit(at)) ++(goal.x - at.x > goal.y - at.y ? at.x : at.y);
}

template <class Cells> long digest(const Cells &path, std::size_t length) {
    long sum = 0;
    use(path.data());
    for (std::size_t step = 0; step < length; step++) sum += long(step) * path[step].x + path[step].y;
    return sum;
}

template <class Path> long find_path(Path path, Cell goal) {
    path.reserve(usual_path);
    walk(goal, [&](Cell cell) { path.push_back(cell); });
    return digest(path, path.size());
}

void paths() {
    long on_heap = 0, in_arena = 0, in_array = 0;
    const auto for_each_npc = [](auto find) {
        return allocations([&] {
            for (int npc = 0; npc < 100; npc++) find(Cell{npc % 60, 60 - npc / 2});
        });
    };
    CHECK(for_each_npc([&](Cell goal) { on_heap += find_path(std::vector<Cell>(), goal); }) == 100);
    CHECK(for_each_npc([&](Cell goal) {
              unheap::stack_arena<usual_path * sizeof(Cell)> arena;
              in_arena += find_path(std::pmr::vector<Cell>(&arena), goal);
          }) == 0);
    CHECK(for_each_npc([&](Cell goal) {
              std::array<Cell, usual_path> path{};
              std::size_t length = 0;
              walk(goal, [&](Cell cell) { path.at(length++) = cell; });
              in_array += digest(path, length);
          }) == 0);
    CHECK(on_heap == in_arena && on_heap == in_array);
}

void a_long_path_spills_and_says_what_would_have_been_enough() {
    constexpr Cell far{100, 100};
    constexpr std::size_t enough = 3 * usual_path * sizeof(Cell);
    unheap::stack_arena<usual_path * sizeof(Cell)> usual;
    CHECK(allocations([&] { find_path(unheap::vector<Cell>(&usual), far); }) == 1);
    CHECK(usual.usage().spills == 1 && usual.usage().needed == enough);
    unheap::stack_arena<enough> larger;
    CHECK(allocations([&] { find_path(unheap::vector<Cell>(&larger), far); }) == 0);
}

// ---- Local containers of 2 to 1,024 values

template <class Vector> void push(Vector values, int count) {
    for (int value = 0; value < count; value++) values.push_back(value);
    use(values.data());
    CHECK(values.back() == count - 1);
}

template <class Map> void insert(Map map, int count) {
    for (int key = 0; key < count; key++) map[key] = key;
    use(&map);
    CHECK(map.size() == std::size_t(count));
}

void containers() {
    for (unsigned doublings = 1; doublings <= 10; doublings++) {
        const int count = 1 << doublings;
        CHECK(allocations([&] { push(std::vector<long>(), count); }) == doublings + 1);
        CHECK(allocations([&] { insert(std::map<int, int>(), count); }) == unsigned(count));
        CHECK(allocations([&] { insert(std::unordered_map<int, int>(), count); }) > unsigned(count));
        CHECK(allocations([&] {
                  unheap::stack_arena<128 << 10> arena;
                  push(unheap::vector<long>(&arena), count);
                  insert(std::pmr::map<int, int>(&arena), count);
                  insert(std::pmr::unordered_map<int, int>(&arena), count);
              }) == 0);
    }
}

// ---- A frame's sightings are summed for each tile, and then merged into the unit's map

template <class Batch> void merge_sightings(Batch batch, std::map<int, int> &known) {
    batch.reserve(16);
    for (int sighting = 0; sighting < 200; sighting++) batch[sighting * 7 % 16] += sighting;
    for (const auto &[tile, sum] : batch) known[tile] += sum;
}

void tile_events() {
    std::map<int, int> on_heap;
    merge_sightings(std::unordered_map<int, int>(), on_heap);
    std::map<int, int> in_scratch = on_heap;
    CHECK(unheap::scratch::set_capacity(4096));
    CHECK(allocations([&] { merge_sightings(std::unordered_map<int, int>(), on_heap); }) == 17);
    CHECK(allocations([&] {
              unheap::scratch scratch;
              merge_sightings(std::pmr::unordered_map<int, int>(&scratch), in_scratch);
          }) == 0);
    CHECK(on_heap == in_scratch);
}

// ---- One line for the log

constexpr std::string_view problem = "the mesh has no material", line = "cannot load the level: the mesh has no material";

std::vector<std::string> problems_by_value() { return {std::string(problem)}; }

void log_by_value(std::string text) {
    use(text.data());
    CHECK(text == line);
}

void log_line() {
    CHECK(allocations([] {
              if (problems_by_value().empty()) return;
              std::ostringstream stream;
              stream << std::string("cannot load the level: ") << problems_by_value().front();
              const std::string text = stream.str();
              log_by_value(text);
          }) >= 8);
    CHECK(allocations([] {
              unheap::stack_arena<256> arena;
              std::pmr::vector<std::pmr::string> problems(&arena);
              problems.emplace_back(problem);
              unheap::string text("cannot load the level: ", &arena);
              CHECK(text.append(problems.front()) == line);
          }) == 0);
}

// ---- A monster's states

struct State {
    virtual ~State() = default;
    int hunger = 0;
};
struct Hunting : State {};
struct Resting : State {};

template <class Change> std::uint64_t live(Change change) {
    return allocations([&] {
        for (int turn = 0; turn < 500; turn++) use(change(turn % 2 == 0));
    });
}

void monsters() {
    std::unique_ptr<State> boxed;
    CHECK(live([&](bool is_hungry) {
              boxed.reset(is_hungry ? static_cast<State *>(new Hunting) : new Resting);
              return boxed.get();
          }) == 500);

    using Either = std::variant<Hunting, Resting>;
    unheap::stack_pool<64> pool(unheap::refuse);
    unheap::unique_ptr<Either, unheap::pool> pooled;
    CHECK(live([&](bool is_hungry) {
              pooled = unheap::make_unique<Either>(&pool, is_hungry ? Either(Hunting()) : Either(Resting()));
              return pooled.get();
          }) == 0);

    Either in_place;
    CHECK(live([&](bool is_hungry) { return &(in_place = is_hungry ? Either(Hunting()) : Either(Resting())); }) == 0);
}

// ---- Many short strings

template <class Strings> void name_all(Strings names) {
    names.reserve(1000);
    for (std::size_t index = 0; index < 1000; index++) names.emplace_back(20 + index % 40, 'n');
    use(names.data());
}

void strings() {
    CHECK(allocations([] { name_all(std::vector<std::string>()); }) == 1001);
    CHECK(allocations([] {
              unheap::stack_arena<96 << 10> arena;
              name_all(std::pmr::vector<std::pmr::string>(&arena));
          }) == 0);
}

// ---- A heap fails with enough bytes free, where a stack does not

void fragmentation() {
    constexpr std::size_t piece = 64 << 10;
    alignas(16) static std::byte region[16 * piece];
    {
        unheap::heap heap(region, sizeof region);
        std::vector<void *> blocks;
        while (void *const block = heap.try_allocate(piece)) blocks.push_back(block);
        for (std::size_t index = 0; index + 1 < blocks.size(); index += 2) heap.deallocate(blocks[index], piece);
        CHECK(heap.usage().free > 4 * piece && !heap.try_allocate(2 * piece));
    }
    unheap::arena arena(region, sizeof region, unheap::refuse);
    {
        unheap::scope temporary(&arena);
        while (temporary.try_allocate(piece)) {}
    }
    CHECK(arena.try_allocate(sizeof region));
}

} // namespace

int main() {
    paths();
    a_long_path_spills_and_says_what_would_have_been_enough();
    containers();
    tile_events();
    log_line();
    monsters();
    strings();
    fragmentation();
}
