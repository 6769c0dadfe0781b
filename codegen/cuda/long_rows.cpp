// Reductions over rows that are few and long. Each becomes a launch in which many blocks take a piece of a row, and
// another that joins the pieces in a fixed order. What follows the last of them is then an ordinary map.
#include <algorithm>

#include "codegen/cuda/rows.h"

namespace ingot::codegen {
namespace {

// With less than this for each thread of a team, the added launches cost more than they save.
constexpr std::int64_t kShortestTurn = 64;
// What each thread of a piece should have to do.
constexpr std::int64_t kPieceTurn = 16;

Statements nested(Nest nest) {
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    loop->body = std::move(nest.body);
    nest.body = {std::move(*loop)};
  }
  return std::move(nest.body);
}

// A bool is a byte in memory.
void add_store(Statements& body, Local value, const std::string& buffer, const Dim& index) {
  if (value.dtype == DType::boolean) {
    const Operand one{DType::u8, Array::scalar(DType::u8, 1)}, zero{DType::u8, Array::scalar(DType::u8, 0)};
    const Operand flag = std::exchange(value, {value.name + "_as_byte", DType::u8});
    body.emplace_back(Call{value, Fn::where, {flag, one, zero}});
  }
  body.emplace_back(Store{buffer, index, value});
}

void add_load(Statements& body, const Local& value, const std::string& buffer, const Dim& index) {
  const bool is_byte = value.dtype == DType::boolean;
  const Local loaded{is_byte ? value.name + "_byte" : value.name, stored_dtype(value.dtype)};
  body.emplace_back(Load{loaded, buffer, index});
  if (is_byte) body.emplace_back(Call{value, Fn::not_equal, {loaded, {DType::u8, Array::scalar(DType::u8, 0)}}});
}

// The step that adds to the accumulator which `total` reads, if it is in the loop.
const Accumulate* step_in(const Statement& loop, const Statement& total) {
  if (!is<Total>(total)) return nullptr;
  const Accumulate* found = nullptr;
  for_each_statement(*body_of(loop), [&](const Statement& each) {
    if (is<Accumulate>(each) && local_of(each)->name == *total.as<Total>()->accumulator.name())
      found = each.as<Accumulate>();
  });
  return found;
}

Dim length_of(const Statement& loop) { return peel({loop}).count(); }

// Every loop must run over a box, and be a reduction that is finished at once or else the last statement.
bool is_plain(const Nest& rows) {
  for (auto each = rows.body.begin(); each != rows.body.end(); ++each) {
    const bool is_last = each + 1 == rows.body.end();
    if (is<Store>(*each) && !is_last) return false;
    if (!is<For>(*each)) continue;
    if (peel({*each}).loops.empty() || (!is_last && step_in(*each, *(each + 1)) == nullptr)) return false;
  }
  return std::ranges::all_of(rows.loops, [](const For& loop) { return loop.end.low() >= 0; });
}

bool is_worth_splitting(const Nest& rows) {
  const std::int64_t size = are_neighbours(rows) ? kWarp : kBlockThreads, shortest = kShortestTurn * size;
  const auto fills_gpu = [&](std::int64_t count) { return count >= kMultiprocessors * kBlockThreads / size; };
  // A lone reduction takes just one more launch, which is little to pay for an open length that may be long.
  const bool is_lone = std::ranges::count_if(rows.body, is<For>) == 1 && !fills_gpu(rows.count().high());
  return !fills_gpu(typical(rows.count())) && std::ranges::any_of(rows.body, [&](const Statement& each) {
    return is<For>(each) && (is_lone ? length_of(each).high() : typical(length_of(each))) >= shortest;
  });
}

// The map that ends the rows, with the rows innermost if it stores them side by side.
Statements in_storing_order(const Nest& rows) {
  Statements body = nested(rows);
  if (rows.loops.empty() || !is<For>(rows.body.back())) return body;
  Nest map = peel(body);
  const auto row = map.loops.begin() + std::ssize(rows.loops) - 1;
  if (!is<Store>(map.body.back()) || !runs_along(map.body.back(), row->symbol)) return body;
  std::rotate(row, row + 1, map.loops.end());
  return nested(std::move(map));
}

Grids split_rows(Kernel& kernel, Nest rows) {
  const Dim count = rows.count();
  const Team team = are_neighbours(rows) ? Team{typical(count) >= kWarp ? 8 : kWarp, true} : Team{kBlockThreads};
  const std::int64_t most =
      std::clamp<std::int64_t>(kBusyBlocks * kBlockThreads / team.size / typical(count), 1, kBusyBlocks);
  const Dim row = rows.position();

  Grids grids;
  const auto add_launches = [&](Statements body) {
    std::ranges::move(distribute(kernel, std::move(body)), std::back_inserter(grids));
  };
  Statements before;  // The row's statements so far, with a load in place of each reduction.
  for (auto each = rows.body.begin(); each != rows.body.end(); ++each) {
    if (!is<For>(*each) || each + 1 == rows.body.end()) {
      before.push_back(*each);
      continue;
    }
    const Statement &loop = *each++, &finish = *each;
    const Local& total = *local_of(finish);
    const Dim pieces = max(min(floor_divide(length_of(loop), kPieceTurn * team.size), most), 1);
    const Dim piece = kernel.new_position(max(pieces, 2), "piece");
    const std::string parts = add_scratch(kernel, {total.dtype, {most, count}});
    Statements part = {loop, finish};
    add_store(part, total, parts, piece * count + row);
    Nest cut{rows.loops, with_needed(before, std::move(part))};
    const For all_pieces{piece, 0, pieces};
    cut.loops.insert(cut.loops.begin(), all_pieces);
    grids.push_back(deal_reductions(kernel, std::move(cut), team, {piece, pieces}));

    const Local one_part{total.name + "_part", total.dtype};
    For joining = all_pieces;
    Accumulate step = *step_in(loop, finish);
    step.term = one_part;
    add_load(joining.body, one_part, parts, piece * count + row);
    joining.body.emplace_back(std::move(step));
    Statements whole = {std::move(joining), finish};
    if (std::none_of(each, rows.body.end(), is<For>)) {
      whole.insert(whole.end(), each + 1, rows.body.end());
      Nest last{rows.loops, with_needed(before, std::move(whole))};
      const Team joiners = choose_team(last);
      grids.push_back(deal_reductions(kernel, std::move(last), joiners));
      return grids;
    }
    const std::string totals = add_scratch(kernel, {total.dtype, {count}});
    add_store(whole, total, totals, row);
    add_launches(nested({rows.loops, with_needed(before, std::move(whole))}));
    add_load(before, total, totals, row);
  }
  Statements tail = {std::move(before.back())};
  before.pop_back();
  add_launches(in_storing_order({rows.loops, with_needed(before, std::move(tail))}));
  return grids;
}

}  // namespace

Grids deal_long_rows(Kernel& kernel, Nest rows) {
  const bool may_split = is_plain(rows);
  if (may_split && is_worth_splitting(rows)) return split_rows(kernel, std::move(rows));
  Grid whole = deal_reductions(kernel, rows, choose_team(rows));
  if (!may_split) return {std::move(whole)};
  Dim length = 0;
  for (const Statement& each : rows.body) length = is<For>(each) ? max(length, length_of(each)) : length;
  // The team was chosen for a short row, so splitting pays sooner.
  const std::int64_t size = are_neighbours(rows) ? kWarp : kBlockThreads, shortest = kShortestTurn * size / 2;
  const std::int64_t few = kBusyBlocks * kBlockThreads / size;
  const Dim count = rows.count();
  if (length.is_constant() || length.high() < shortest || count.low() >= few) return {std::move(whole)};
  return split_if_long(count, few, length, shortest, split_rows(kernel, std::move(rows)), std::move(whole));
}

Grids split_if_long(const Dim& rows, std::int64_t few, const Dim& length, std::int64_t shortest, Grids split,
                    Grid whole) {
  const auto reaches = [](const Dim& size, std::int64_t least) { return min(max(size - least + 1, 0), 1); };
  const Dim splits = min(reaches(length, shortest), 1 - reaches(rows, few));
  for (Grid& grid : split) grid.blocks = grid.blocks * splits;
  // This one may come to share a launch, so its rows must go too.
  For& teams = std::get<For>(whole.body.back());
  teams.end = teams.end * (1 - splits);
  whole.blocks = whole.blocks * (1 - splits);
  split.push_back(std::move(whole));
  return split;
}

}  // namespace ingot::codegen
