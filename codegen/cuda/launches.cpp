// Cuts a kernel into launches. Nests that write different parts of the result, as a concatenation's do, share one.
#include <algorithm>
#include <set>

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// These keep a launch's arguments within CUDA's 4 KiB. Fusion lets one nest read fewer than 400 buffers.
constexpr std::size_t kMostNests = 32;
constexpr std::size_t kMostSharedBuffers = 256;

// Whether the loop only adds to an accumulator that later statements read.
bool is_reduction(const Statement& loop) {
  std::set<std::string> open;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (statement.kind == Kind::accumulate) open.insert(statement.name);
    if (statement.kind == Kind::finish) open.erase(std::get<std::string>(statement.operands[0].content));
  });
  return !open.empty();
}

class Cutter {
 public:
  explicit Cutter(Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (Statement& statement : std::exchange(kernel_.body, {})) {
      if (statement.kind == Kind::invoke) {
        add_routine(std::move(statement));
      } else if (statement.kind == Kind::stop) {
        if (contains(scalars_, Kind::lookup)) add_nest(scalars_);
        kernel_.body.push_back(std::move(statement));
        has_stopped_ = true;
      } else if (statement.kind == Kind::store || (statement.kind == Kind::loop && !is_reduction(statement))) {
        add_nest(with_needed(scalars_, {std::move(statement)}));
      } else {
        scalars_.push_back(std::move(statement));
      }
    }
  }

 private:
  void add_routine(Statement call) {
    Statement launch{.kind = Kind::launch,
                     .symbol = call.symbol,
                     .index = std::exchange(call.index, 0),
                     .end = std::exchange(call.end, 0),
                     .multiple = call.multiple};
    launch.body = with_needed(scalars_, {std::move(call)});
    kernel_.body.push_back(std::move(launch));
    nests_ = 0;
  }

  void add_nest(Statements body) {
    std::set<std::string> own;
    for_each_statement(body, [&](Statement& statement) { own.insert(statement.buffer); });
    Grids grids = distribute(kernel_, std::move(body));
    Grid grid = std::move(grids.back());
    grids.pop_back();
    for (Grid& earlier : grids) {
      kernel_.body.push_back({.kind = Kind::launch, .index = earlier.blocks, .body = std::move(earlier.body)});
      nests_ = 0;
    }
    buffers_.insert(own.begin(), own.end());
    // After its check, a scatter fills the result and then changes it.
    if (nests_ == 0 || nests_ == kMostNests || buffers_.size() > kMostSharedBuffers || has_stopped_) {
      kernel_.body.push_back({.kind = Kind::launch});
      nests_ = 0;
      buffers_ = own;
    }
    Statement& launch = kernel_.body.back();
    launch.index = nests_++ == 0 ? grid.blocks : max(launch.index, grid.blocks);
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
