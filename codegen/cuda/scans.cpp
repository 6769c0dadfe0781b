// Running totals. A team computes a line's a stretch at a time, and a long line is cut into pieces, a block to each.
#include <algorithm>

#include "codegen/cuda/rows.h"
#include "codegen/kernel/printer.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

constexpr std::int64_t kShortestPiece = 8 * kBlockThreads;
// With fewer lines than this, a team that reads scattered addresses beats a thread for each line.
constexpr std::int64_t kFewLines = 2048;

}  // namespace

Grids deal_scan(Kernel& kernel, Nest rows) {
  const std::int64_t count = typical(rows.count()), length = typical_length(rows.body.back());
  Team team = choose_team(rows);
  if (team.interleaved) team = {count >= kFewLines || length < 128 ? 1 : length < 1024 ? kWarp : kBlockThreads};
  if (team.size == 1) return {deal_rows(kernel, std::move(rows), {})};

  const Statement line = collapse(kernel, peel({std::move(rows.body.back())}, true));
  const auto step = std::ranges::find(line.body, Kind::accumulate, &Statement::kind), total = step + 1;
  rows.body.pop_back();
  std::erase_if(rows.body,
                [&](const Statement& each) { return each.kind == Kind::declare && each.name == step->name; });
  const Statements before(line.body.begin(), step);
  const DType kept = step->wide ? DType::f64 : step->dtype;
  const Statement read = callback_of({line.symbol}, with_needed(before, {giving(step->operands[0])}));
  Statement write = callback_of({line.symbol}, with_needed(before, Statements(total + 1, line.body.end())));
  write.operands.push_back({total->dtype, total->name});
  const auto launch = [&](Nest nest, std::string_view function, const Shape& sizes, const std::string& totals,
                          Statements callbacks) {
    Statement call = routine(fmt::format("{}<{}>", function, value_type(kept)), sizes, std::move(callbacks));
    if (!totals.empty()) call.operands.push_back({kept, totals});
    call.operands.push_back(step->operands[1]);
    call.operands.push_back({step->dtype, joining_lambda(step->function, value_type(kept))});
    nest.body.push_back(std::move(call));
    return deal_rows(kernel, std::move(nest), team);
  };

  const bool may_be_negative =
      std::ranges::any_of(rows.loops, [](const Statement& loop) { return loop.end.low() < 0; });
  // An open length is taken to be long only where the lines are sure to be few.
  const std::int64_t longest = rows.count().high() < 2 * kMultiprocessors ? line.end.high() : typical(line.end);
  if (count >= 2 * kMultiprocessors || longest <= 2 * kShortestPiece || may_be_negative)
    return {launch(std::move(rows), "team.scan", {line.end}, "", {read, std::move(write)})};

  // The first launch totals every piece but the last, so there is none for a line that turns out to be short.
  team = {kBlockThreads};
  const std::int64_t most = kBusyBlocks / count;
  const Dim span = max(ceil_divide(line.end, most * kBlockThreads) * kBlockThreads, kShortestPiece);
  const Dim pieces = max(min(ceil_divide(line.end, span), most), 1), piece = kernel.new_position(most, "piece");
  const std::string totals = add_scratch(kernel, {kept, {rows.count(), most}});
  Dim row = 0;
  for (const Statement& loop : rows.loops) row = row * loop.end + loop.symbol;
  const Shape sizes = {line.end, span, piece, row * most};
  rows.loops.insert(rows.loops.begin(), {.kind = Kind::loop, .symbol = piece, .end = pieces - 1});
  Grid first = launch(rows, "total_piece", sizes, totals, {read});
  rows.loops.front().end = pieces;
  return {std::move(first), launch(std::move(rows), "scan_piece", sizes, totals, {read, std::move(write)})};
}

}  // namespace ingot::codegen
