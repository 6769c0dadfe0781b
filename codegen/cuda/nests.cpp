#include "codegen/cuda/nests.h"

#include <algorithm>
#include <set>

namespace ingot::codegen {
namespace {

// Between a batch, which is often 1, and a sequence or the side of an image.
constexpr std::int64_t kTypicalOpenSize = 16;

void add_uses(const Statement& statement, std::set<std::string>& used) {
  for (const Operand* operand : operands_of(statement)) {
    if (const std::string* name = operand->name()) used.insert(*name);
  }
  for (const Dim* dim : dims_of(statement)) {
    for (const Dim& symbol : symbols_of(*dim)) used.insert(name_of(symbol));
  }
  if (const Statements* body = body_of(statement)) {
    for (const Statement& inner : *body) add_uses(inner, used);
  }
}

bool defines_any(const Statement& statement, const std::set<std::string>& used) {
  if (const auto* loop = statement.as<For>())
    return std::ranges::any_of(loop->body, [&](const Statement& inner) { return defines_any(inner, used); });
  if (const auto* definition = statement.as<Define>()) return used.contains(name_of(definition->symbol));
  if (const auto* lookup = statement.as<Lookup>()) return used.contains(name_of(lookup->symbol));
  return local_of(statement) != nullptr && used.contains(local_of(statement)->name);
}

}  // namespace

Dim Nest::count() const {
  Dim product = 1;
  for (const For& loop : loops) product = product * loop.end;
  return product;
}

Dim Nest::position() const {
  Dim position = 0;
  for (const For& loop : loops) position = position * loop.end + loop.symbol;
  return position;
}

Nest peel(Statements body, bool ordered) {
  Nest nest{{}, std::move(body)};
  while (std::ranges::count_if(nest.body, is<For>) == 1) {
    For* last = nest.body.back().as<For>();
    if (last == nullptr || last->ordered != ordered || last->begin != 0 || has_local(last->end)) break;
    For& loop = nest.loops.emplace_back(std::move(*last));
    nest.body.pop_back();
    std::ranges::move(loop.body, std::back_inserter(nest.body));
    loop.body.clear();
  }
  return nest;
}

For collapse(Kernel& kernel, Nest nest) {
  For whole{.end = nest.count()};
  // A size that may be negative counts as 0 in a loop, and so it must in a product.
  if (std::ranges::any_of(nest.loops, [](const For& loop) { return loop.end.low() < 0; })) {
    whole.end = 1;
    for (const For& loop : nest.loops) whole.end = whole.end * max(loop.end, 0);
  }
  whole.symbol = nest.loops.size() == 1 ? nest.loops[0].symbol : kernel.new_position(whole.end);
  for (Dim rest = whole.symbol; nest.loops.size() > 1;) {
    const For inner = std::move(nest.loops.back());
    nest.loops.pop_back();
    const Dim outer = nest.loops.size() == 1 ? nest.loops[0].symbol : kernel.new_position(nest.count());
    whole.body.emplace_back(Define{outer, floor_divide(rest, inner.end)});
    whole.body.emplace_back(Define{inner.symbol, rest - outer * inner.end});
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

std::int64_t typical(const Dim& size) {
  const Dim guess = substitute(size, [](const Atom& symbol) -> std::optional<Dim> {
    return std::max(symbol.low, std::min(kTypicalOpenSize, symbol.high));
  });
  return std::clamp<std::int64_t>(guess.value(), 1, kLargestSize);
}

}  // namespace ingot::codegen
