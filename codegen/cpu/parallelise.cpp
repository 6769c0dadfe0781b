// Shares a kernel's outermost loops among threads. A reduction is never split, so no result depends on their number.
#include <algorithm>
#include <set>

#include "codegen/cpu/schedule.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

// Twice runtime/os/threads.h's least work for a task: a loop that can never reach it stays plain.
constexpr std::int64_t kLeastSharedWork = 2 * 16384;
// An outer loop shorter than this shares out unevenly, so the next one is shared with it.
constexpr std::int64_t kEnoughIterations = 32;

Dim work_of(const Statements& body) {
  Dim work = 0;
  for (const Statement& statement : body) {
    if (statement.kind != Kind::loop) {
      work = work + statement_cost(statement);
      continue;
    }
    const Dim length = upper_bound(statement.symbol + 1, is_local);
    work = work + length * work_of(statement.body);
  }
  return work;
}

bool is_independent(const Statement& loop) {
  if (loop.kind != Kind::loop || loop.ordered || loop.begin != 0) return false;
  std::set<std::string> declared;
  bool independent = true;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (statement.kind == Kind::declare) declared.insert(statement.name);
    if (statement.kind == Kind::accumulate && !declared.contains(statement.name)) independent = false;
  });
  return independent;
}

// Whether the loop that ends `outer`'s body can be shared along with it. Each thread repeats what comes before that.
bool can_share_inner(const Statement& outer) {
  if (outer.schedule != Schedule::serial || outer.body.empty()) return false;
  const Statement& last = outer.body.back();
  if (!is_independent(last) || last.schedule != Schedule::serial || !contains(last.body, Kind::loop)) return false;
  const auto is_counter = [](const Dim& symbol) { return is_local(*symbol.as_symbol()); };
  if (std::ranges::any_of(symbols_of(last.end), is_counter) || outer.end.low() < 0 || last.end.low() < 0) return false;
  const auto repeatable = [](const Statement& statement) {
    return statement.kind == Kind::call || statement.kind == Kind::load || statement.kind == Kind::define ||
           statement.kind == Kind::lookup;
  };
  return std::all_of(outer.body.begin(), outer.body.end() - 1, repeatable);
}

// Limits nested loops to the iterations from `first` to `last` of them all. One flat loop would divide in each.
void limit_nest(const std::vector<Statement*>& nest, const Dim& first, const Dim& last) {
  Dim before = 0;  // How many iterations of this loop the enclosing ones have passed.
  for (std::size_t level = 0; level < nest.size(); ++level) {
    Statement& loop = *nest[level];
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
  for (Statement& loop : kernel.body) {
    if (!is_independent(loop) || (work_of(loop.body) * loop.end).high() < kLeastSharedWork) continue;
    std::vector<Statement*> nest = {&loop};
    Dim count = loop.end;
    while (count.low() < kEnoughIterations && can_share_inner(*nest.back())) {
      nest.push_back(&nest.back()->body.back());
      count = count * nest.back()->end;
    }
    const Dim first = kernel.new_position(count, "first"), last = kernel.new_position(count + 1, "last");
    Statement shared{.kind = Kind::loop,
                     .operands = {{DType::i64, first}, {DType::i64, last}},
                     .index = work_of(nest.back()->body),
                     .end = count,
                     .multiple = loop.schedule == Schedule::lanes ? kWidestLanes : 1,
                     .schedule = Schedule::threads};
    limit_nest(nest, first, last);
    shared.body.push_back(std::move(loop));
    loop = std::move(shared);
  }
}

}  // namespace ingot::codegen
