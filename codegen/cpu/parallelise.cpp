// Shares a kernel's outermost loops among threads. A reduction is never split, so no result depends on their number.
#include <algorithm>
#include <set>

#include "codegen/cpu/schedule.h"

namespace ingot::codegen {
namespace {

// A loop that can never fill two tasks stays plain.
constexpr std::int64_t kLeastSharedWork = 2 * kLeastTaskWork;
// An outer loop shorter than this shares out unevenly, so the next one is shared with it.
constexpr std::int64_t kEnoughIterations = 32;

Dim work_of(const Statements& body) {
  Dim work = 0;
  for (const Statement& statement : body) {
    const For* loop = statement.as<For>();
    work = work + (loop != nullptr ? upper_bound(loop->symbol + 1, is_local) * work_of(loop->body)
                                   : statement_cost(statement));
  }
  return work;
}

bool is_independent(const For* loop) {
  if (loop == nullptr || loop->ordered || loop->begin != 0) return false;
  std::set<std::string> declared;
  return !any_statement(loop->body, [&](const Statement& each) {
    if (is<Declare>(each)) declared.insert(local_of(each)->name);
    return is<Accumulate>(each) && !declared.contains(local_of(each)->name);
  });
}

// Whether the loop that ends `outer`'s body can be shared along with it. Each thread repeats what comes before that.
bool can_share_inner(const For& outer) {
  if (outer.schedule != Schedule::serial || outer.body.empty()) return false;
  const For* last = outer.body.back().as<For>();
  if (!is_independent(last) || last->schedule != Schedule::serial || !contains<For>(last->body)) return false;
  if (has_local(last->end) || outer.end.low() < 0 || last->end.low() < 0) return false;
  return std::all_of(outer.body.begin(), outer.body.end() - 1, [](const Statement& each) {
    return is<Call>(each) || is<Load>(each) || is<Define>(each) || is<Lookup>(each);
  });
}

// Limits nested loops to the iterations from `first` to `last` of them all. One flat loop would divide in each.
void limit_nest(const std::vector<For*>& nest, const Dim& first, const Dim& last) {
  Dim before = 0;  // How many iterations of this loop the enclosing ones have passed.
  for (std::size_t level = 0; level < nest.size(); ++level) {
    For& loop = *nest[level];
    Dim stride = 1;
    for (std::size_t inner = level + 1; inner < nest.size(); ++inner) stride = stride * nest[inner]->end;
    const Dim begin = floor_divide(first, stride), end = ceil_divide(last, stride);
    before = before * loop.end;
    loop.begin = level == 0 ? begin : max(begin - before, 0);
    loop.end = level == 0 ? end : min(end - before, loop.end);
    before = before + loop.symbol;
  }
}

}  // namespace

void parallelise(Kernel& kernel) {
  for (Statement& statement : kernel.body) {
    For* loop = statement.as<For>();
    if (!is_independent(loop) || (work_of(loop->body) * loop->end).high() < kLeastSharedWork) continue;
    std::vector<For*> nest = {loop};
    Dim count = loop->end;
    while (count.low() < kEnoughIterations && can_share_inner(*nest.back())) {
      nest.push_back(nest.back()->body.back().as<For>());
      count = count * nest.back()->end;
    }
    const Dim first = kernel.new_position(count, "first"), last = kernel.new_position(count + 1, "last");
    Invoke shared{"os/threads",
                  "parallel_for",
                  {{"Step", loop->schedule == Schedule::lanes ? kWidestLanes : 1}},
                  {{"count", count}, {"work", work_of(nest.back()->body)}}};
    limit_nest(nest, first, last);
    shared.callbacks.emplace_back(Callback{.symbols = {first, last}, .body = {std::move(statement)}});
    statement = std::move(shared);
  }
}

}  // namespace ingot::codegen
