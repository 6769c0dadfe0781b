// Running totals. A team computes a line's a stretch at a time, and a long line is cut into pieces, a block to each.
#include <algorithm>

#include "codegen/cuda/rows.h"
#include "codegen/kernel/printer.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kShortestPiece = 8 * kBlockThreads;
// With fewer lines than this, a team that reads scattered addresses beats a thread for each line.
constexpr std::int64_t kFewLines = 2048;

}  // namespace

Grids deal_scan(Kernel& kernel, Nest rows) {
  const std::int64_t count = typical(rows.count()), length = typical_length(std::get<For>(rows.body.back()));
  Team team = choose_team(rows);
  if (team.interleaved) team = {count >= kFewLines || length < 128 ? 1 : length < 1024 ? kWarp : kBlockThreads};
  if (team.size == 1) return {deal_rows(kernel, std::move(rows), {})};

  const For line = collapse(kernel, peel({std::move(rows.body.back())}, true));
  const auto place = std::ranges::find_if(line.body, is<Accumulate>);
  const auto& step = std::get<Accumulate>(*place);
  rows.body.pop_back();
  std::erase_if(rows.body, [&](const Statement& each) {
    return is<Declare>(each) && local_of(each)->name == step.accumulator.name;
  });
  const Statements before(line.body.begin(), place);
  const DType kept = step.wide ? DType::f64 : step.accumulator.dtype;
  const Callback read{.symbols = {line.symbol}, .body = with_needed(before, {Give{step.term}})};
  const Callback write{.symbols = {line.symbol},
                       .read = *local_of(place[1]),
                       .body = with_needed(before, Statements(place + 2, line.body.end()))};
  const auto launch = [&](Nest nest, std::string_view routine, const Arguments& sizes, Statements callbacks) {
    const Arguments joining = {{"identity", step.identity}, {"both", joining_lambda(step.function, value_type(kept))}};
    nest.body.emplace_back(Invoke{"cuda/scan",
                                  std::string(routine),
                                  {{"Sum", std::string(value_type(kept))}},
                                  sizes + joining,
                                  std::move(callbacks)});
    return deal_rows(kernel, std::move(nest), team);
  };

  const bool may_be_negative = std::ranges::any_of(rows.loops, [](const For& loop) { return loop.end.low() < 0; });
  constexpr std::int64_t kFew = 2 * kMultiprocessors, kShortest = 2 * kShortestPiece + 1;
  const Dim lines = rows.count();
  Grid whole = launch(rows, "team.scan", {{"length", line.end}}, {read, write});
  if (count >= kFew || line.end.high() < kShortest || may_be_negative) return {std::move(whole)};

  // The first launch totals every piece but the last, so there is none for a line that turns out to be short.
  team = {kBlockThreads};
  const std::int64_t most = kBusyBlocks / count;
  const Dim span = max(ceil_divide(line.end, most * kBlockThreads) * kBlockThreads, kShortestPiece);
  const Dim pieces = max(min(ceil_divide(line.end, span), most), 1), piece = kernel.new_position(most, "piece");
  const std::string totals = add_scratch(kernel, {kept, {rows.count(), most}});
  const Arguments sizes = {
      {"length", line.end}, {"span", span}, {"piece", piece}, {"first", rows.position() * most}, {"totals", totals}};
  rows.loops.insert(rows.loops.begin(), {piece, 0, pieces - 1});
  Grid first = launch(rows, "total_piece", sizes, {read});
  rows.loops.front().end = pieces;
  Grids split = {std::move(first), launch(std::move(rows), "scan_piece", sizes, {read, write})};
  if (lines.high() < kFew || line.end.is_constant()) return split;
  return split_if_long(lines, kFew, line.end, kShortest, std::move(split), std::move(whole));
}

}  // namespace ingot::codegen
