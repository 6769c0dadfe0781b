// Shares a kernel's outermost loops among threads. A reduction is never split, so no result depends on their number.
#include <algorithm>
#include <set>

#include "codegen/cpu/schedule.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

// Twice runtime/threads.h's least work for a task: a loop that can never reach it stays plain.
constexpr std::int64_t kLeastSharedWork = 2 * 16384;
// An outer loop shorter than this shares out unevenly, so the next one is folded into it.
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

// Folds the loop that ends `outer`'s body into it. The few statements before that loop are then repeated.
bool collapse(Kernel& kernel, Statement& outer) {
  if (outer.schedule != Schedule::serial || outer.end.low() >= kEnoughIterations || outer.body.empty()) return false;
  const Statement& last = outer.body.back();
  if (!is_independent(last) || last.schedule != Schedule::serial || !contains(last.body, Kind::loop)) return false;
  if (upper_bound(last.end, is_local) != last.end || outer.end.low() < 0 || last.end.low() < 0) return false;
  const auto repeatable = [](const Statement& statement) {
    return statement.kind == Kind::call || statement.kind == Kind::load || statement.kind == Kind::define ||
           statement.kind == Kind::lookup;
  };
  if (!std::all_of(outer.body.begin(), outer.body.end() - 1, repeatable)) return false;

  Statement inner = std::move(outer.body.back());
  outer.body.pop_back();
  const Dim count = outer.end * inner.end, both = kernel.new_position(count);
  outer.body.insert(outer.body.begin(),
                    {{.kind = Kind::define, .symbol = outer.symbol, .index = floor_divide(both, inner.end)},
                     {.kind = Kind::define, .symbol = inner.symbol, .index = both - outer.symbol * inner.end}});
  std::move(inner.body.begin(), inner.body.end(), std::back_inserter(outer.body));
  outer.symbol = both;
  outer.end = count;
  return true;
}

}  // namespace

void parallelise(Kernel& kernel) {
  for (Statement& loop : kernel.body) {
    if (!is_independent(loop) || (work_of(loop.body) * loop.end).high() < kLeastSharedWork) continue;
    while (collapse(kernel, loop)) {
    }
    const Dim first = kernel.new_position(loop.end, "first"), last = kernel.new_position(loop.end + 1, "last");
    Statement shared{.kind = Kind::loop,
                     .operands = {{DType::i64, first}, {DType::i64, last}},
                     .index = work_of(loop.body),
                     .end = loop.end,
                     .multiple = loop.schedule == Schedule::lanes ? kWidestLanes : 1,
                     .schedule = Schedule::threads};
    loop.begin = first;
    loop.end = last;
    shared.body.push_back(std::move(loop));
    loop = std::move(shared);
  }
}

}  // namespace ingot::codegen
