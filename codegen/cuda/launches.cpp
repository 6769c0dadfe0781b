// Cuts a kernel into launches. Nests that write different parts of the result, as a concatenation's do, share one.
#include <algorithm>
#include <set>

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"

namespace ingot::codegen {
namespace {

// These keep a launch's arguments within CUDA's 4 KiB. Fusion lets one nest read fewer than 400 buffers.
constexpr std::size_t kMostNests = 32;
constexpr std::size_t kMostSharedBuffers = 256;

// Whether the loop only adds to an accumulator that later statements read.
bool is_reduction(const For& loop) {
  std::set<std::string> open;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (is<Accumulate>(statement)) open.insert(local_of(statement)->name);
    if (const auto* total = statement.as<Total>()) open.erase(*total->accumulator.name());
  });
  return !open.empty();
}

class Cutter {
 public:
  explicit Cutter(Kernel& kernel) : kernel_(kernel) {}

  void run() {
    // Straight-line code is one thread's work, since its results share their steps.
    const auto is_plain = [](const Statement& each) { return is<Call>(each) || is<Load>(each) || is<Store>(each); };
    if (!kernel_.body.empty() && std::ranges::all_of(kernel_.body, is_plain))
      return add_nest(std::exchange(kernel_.body, {}));
    for (Statement& statement : std::exchange(kernel_.body, {})) {
      if (auto* routine = statement.as<Launch>()) {
        routine->body = with_needed(scalars_, std::move(routine->body));
        kernel_.body.push_back(std::move(statement));
        nests_ = 0;
      } else if (is<Stop>(statement)) {
        if (contains<Lookup>(scalars_)) add_nest(scalars_);
        kernel_.body.push_back(std::move(statement));
        has_stopped_ = true;
      } else if (is<Store>(statement) || (is<For>(statement) && !is_reduction(*statement.as<For>()))) {
        add_nest(with_needed(scalars_, {std::move(statement)}));
      } else {
        scalars_.push_back(std::move(statement));
      }
    }
  }

 private:
  void add_nest(Statements body) {
    std::set<std::string> own;
    for_each_statement(body, [&](Statement& statement) {
      if (const std::string* buffer = buffer_of(statement)) own.insert(*buffer);
    });
    Grids grids = distribute(kernel_, std::move(body));
    Grid grid = std::move(grids.back());
    grids.pop_back();
    for (Grid& earlier : grids) {
      kernel_.body.emplace_back(Launch{earlier.blocks, std::move(earlier.body), earlier.rounds});
      nests_ = 0;
    }
    buffers_.insert(own.begin(), own.end());
    // After its check, a scatter fills the result and then changes it.
    if (nests_ == 0 || nests_ == kMostNests || buffers_.size() > kMostSharedBuffers || has_stopped_) {
      kernel_.body.emplace_back(Launch{});
      nests_ = 0;
      buffers_ = own;
    }
    auto& launch = std::get<Launch>(kernel_.body.back());
    launch.blocks = nests_++ == 0 ? grid.blocks : max(launch.blocks, grid.blocks);
    std::ranges::move(grid.body, std::back_inserter(launch.body));
  }

  Kernel& kernel_;
  Statements scalars_;     // What stands outside all nests. Each nest computes again what it needs of them.
  std::size_t nests_ = 0;  // In the last launch.
  std::set<std::string> buffers_;
  bool has_stopped_ = false;
};

}  // namespace

void schedule_launches(Kernel& kernel) {
  reshape_loops(kernel);
  Cutter(kernel).run();
}

}  // namespace ingot::codegen
