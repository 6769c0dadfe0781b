#include "codegen/cuda/nests.h"

#include <algorithm>
#include <set>

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// Between a batch, which is often 1, and a sequence or the side of an image.
constexpr std::int64_t kTypicalOpenSize = 16;

void add_uses(const Statement& statement, std::set<std::string>& used) {
  for (const Operand& operand : statement.operands) {
    if (const auto* name = std::get_if<std::string>(&operand.content)) used.insert(*name);
  }
  for (const Dim* dim : dims_of(statement)) {
    for (const Dim& symbol : symbols_of(*dim)) used.insert(name_of(symbol));
  }
  for (const Statement& inner : statement.body) add_uses(inner, used);
}

bool defines_any(const Statement& statement, const std::set<std::string>& used) {
  if (statement.kind == Kind::loop)
    return std::ranges::any_of(statement.body, [&](const Statement& inner) { return defines_any(inner, used); });
  return used.contains(statement.symbol.as_symbol() != nullptr ? name_of(statement.symbol) : statement.name);
}

}  // namespace

Dim Nest::count() const {
  Dim product = 1;
  for (const Statement& loop : loops) product = product * loop.end;
  return product;
}

Nest peel(Statements body, bool ordered) {
  Nest nest{{}, std::move(body)};
  const auto is_loop = [](const Statement& statement) { return statement.kind == Kind::loop; };
  while (std::ranges::count_if(nest.body, is_loop) == 1) {
    const Statement& last = nest.body.back();
    if (!is_loop(last) || last.ordered != ordered || last.begin != 0 || has_local(last.end)) break;
    Statement& loop = nest.loops.emplace_back(std::move(nest.body.back()));
    nest.body.pop_back();
    std::ranges::move(loop.body, std::back_inserter(nest.body));
    loop.body.clear();
  }
  return nest;
}

Statement collapse(Kernel& kernel, Nest nest) {
  Statement whole{.kind = Kind::loop, .end = nest.count()};
  // A size that may be negative counts as 0 in a loop, and so it must in a product.
  if (std::ranges::any_of(nest.loops, [](const Statement& loop) { return loop.end.low() < 0; })) {
    whole.end = 1;
    for (const Statement& loop : nest.loops) whole.end = whole.end * max(loop.end, 0);
  }
  whole.symbol = nest.loops.size() == 1 ? nest.loops[0].symbol : kernel.new_position(whole.end);
  for (Dim rest = whole.symbol; nest.loops.size() > 1;) {
    const Statement inner = std::move(nest.loops.back());
    nest.loops.pop_back();
    const Dim outer = nest.loops.size() == 1 ? nest.loops[0].symbol : kernel.new_position(nest.count());
    whole.body.push_back({.kind = Kind::define, .symbol = outer, .index = floor_divide(rest, inner.end)});
    whole.body.push_back({.kind = Kind::define, .symbol = inner.symbol, .index = rest - outer * inner.end});
    rest = outer;
  }
  std::ranges::move(nest.body, std::back_inserter(whole.body));
  return whole;
}

Statements with_needed(const Statements& earlier, Statements later) {
  std::set<std::string> used;
  for (const Statement& statement : later) add_uses(statement, used);
  Statements kept;
  for (auto statement = earlier.rbegin(); statement != earlier.rend(); ++statement) {
    if (defines_any(*statement, used)) add_uses(kept.emplace_back(*statement), used);
  }
  later.insert(later.begin(), std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  return later;
}

Statement callback_of(const Shape& symbols, Statements body) {
  Statement callback{.kind = Kind::callback, .body = std::move(body)};
  for (const Dim& symbol : symbols) callback.operands.push_back({DType::i64, symbol});
  return callback;
}

std::int64_t typical(const Dim& size) {
  const Dim guess = substitute(size, [](const Atom& symbol) -> std::optional<Dim> {
    return std::max(symbol.low, std::min(kTypicalOpenSize, symbol.high));
  });
  return std::clamp<std::int64_t>(guess.value(), 1, kLargestSize);
}

}  // namespace ingot::codegen
