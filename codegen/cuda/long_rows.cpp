// Reductions over rows that are few and long. Each becomes a launch in which many blocks take a piece of a row, and
// another that joins the pieces in a fixed order. What follows the last of them is then an ordinary map.
#include <algorithm>

#include "codegen/cuda/rows.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// With less than this for each thread of a team, the added launches cost more than they save.
constexpr std::int64_t kShortestTurn = 64;
// What each thread of a piece should have to do.
constexpr std::int64_t kPieceTurn = 16;

bool is_loop(const Statement& statement) { return statement.kind == Kind::loop; }

Statements nested(Nest nest) {
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    loop->body = std::move(nest.body);
    nest.body = {std::move(*loop)};
  }
  return std::move(nest.body);
}

// A bool is a byte in memory.
void add_store(Statements& body, const Statement& value, const std::string& buffer, const Dim& index) {
  Operand stored{value.dtype, value.name};
  if (value.dtype == DType::boolean) {
    const Operand one{DType::u8, Array::scalar(DType::u8, 1)}, zero{DType::u8, Array::scalar(DType::u8, 0)};
    const std::string name = value.name + "_as_byte";
    body.push_back(
        {.kind = Kind::call, .name = name, .dtype = DType::u8, .function = "where", .operands = {stored, one, zero}});
    stored = {DType::u8, name};
  }
  body.push_back({.kind = Kind::store, .dtype = stored.dtype, .buffer = buffer, .operands = {stored}, .index = index});
}

void add_load(Statements& body, const Operand& value, const std::string& buffer, const Dim& index) {
  const auto& name = std::get<std::string>(value.content);
  const bool is_byte = value.dtype == DType::boolean;
  const std::string loaded = is_byte ? name + "_byte" : name;
  body.push_back(
      {.kind = Kind::load, .name = loaded, .dtype = stored_dtype(value.dtype), .buffer = buffer, .index = index});
  if (!is_byte) return;
  body.push_back({.kind = Kind::call,
                  .name = name,
                  .dtype = DType::boolean,
                  .function = "not_equal",
                  .operands = {{DType::u8, loaded}, {DType::u8, Array::scalar(DType::u8, 0)}}});
}

// The statement that adds to the accumulator which `finish` reads, if it is in the loop.
const Statement* step_in(const Statement& loop, const Statement& finish) {
  if (finish.kind != Kind::finish) return nullptr;
  const Statement* found = nullptr;
  for_each_statement(loop.body, [&](const Statement& each) {
    if (each.kind == Kind::accumulate && each.name == std::get<std::string>(finish.operands[0].content)) found = &each;
  });
  return found;
}

Dim length_of(const Statement& loop) { return peel({loop}).count(); }

// Every loop must run over a box, and be a reduction that is finished at once or else the last statement.
bool is_plain(const Nest& rows) {
  for (auto each = rows.body.begin(); each != rows.body.end(); ++each) {
    const bool is_last = each + 1 == rows.body.end();
    if (each->kind == Kind::store && !is_last) return false;
    if (!is_loop(*each)) continue;
    if (peel({*each}).loops.empty() || (!is_last && step_in(*each, *(each + 1)) == nullptr)) return false;
  }
  return std::ranges::all_of(rows.loops, [](const Statement& loop) { return loop.end.low() >= 0; });
}

bool is_worth_splitting(const Nest& rows) {
  const std::int64_t size = are_neighbours(rows) ? kWarp : kBlockThreads, shortest = kShortestTurn * size;
  const auto fills_gpu = [&](std::int64_t count) { return count >= kMultiprocessors * kBlockThreads / size; };
  // A lone reduction takes just one more launch, which is little to pay for an open length that may be long.
  const bool is_lone = std::ranges::count_if(rows.body, is_loop) == 1 && !fills_gpu(rows.count().high());
  return !fills_gpu(typical(rows.count())) && std::ranges::any_of(rows.body, [&](const Statement& each) {
    return is_loop(each) && (is_lone ? length_of(each).high() : typical(length_of(each))) >= shortest;
  });
}

// The map that ends the rows, with the rows innermost if it stores them side by side.
Statements in_storing_order(const Nest& rows) {
  Statements body = nested(rows);
  if (rows.loops.empty() || !is_loop(rows.body.back())) return body;
  Nest map = peel(body);
  const auto row = map.loops.begin() + std::ssize(rows.loops) - 1;
  if (map.body.back().kind != Kind::store || !runs_along(map.body.back(), row->symbol)) return body;
  std::rotate(row, row + 1, map.loops.end());
  return nested(std::move(map));
}

}  // namespace

Grids split_long_rows(Kernel& kernel, Nest rows) {
  if (!is_plain(rows) || !is_worth_splitting(rows)) return {};
  const Dim count = rows.count();
  const Team team = are_neighbours(rows) ? Team{typical(count) >= kWarp ? 8 : kWarp, true} : Team{kBlockThreads};
  const std::int64_t most =
      std::clamp<std::int64_t>(kBusyBlocks * kBlockThreads / team.size / typical(count), 1, kBusyBlocks);
  Dim row = 0;
  for (const Statement& loop : rows.loops) row = row * loop.end + loop.symbol;

  Grids grids;
  const auto add_launches = [&](Statements body) {
    std::ranges::move(distribute(kernel, std::move(body)), std::back_inserter(grids));
  };
  Statements before;  // The row's statements so far, with a load in place of each reduction.
  for (auto each = rows.body.begin(); each != rows.body.end(); ++each) {
    if (!is_loop(*each) || each + 1 == rows.body.end()) {
      before.push_back(*each);
      continue;
    }
    const Statement &loop = *each++, &finish = *each;
    const Dim pieces = max(min(floor_divide(length_of(loop), kPieceTurn * team.size), most), 1);
    const Dim piece = kernel.new_position(max(pieces, 2), "piece");
    const std::string parts = add_scratch(kernel, {finish.dtype, {most, count}});
    Statements part = {loop, finish};
    add_store(part, finish, parts, piece * count + row);
    Nest cut{rows.loops, with_needed(before, std::move(part))};
    const Statement all_pieces{.kind = Kind::loop, .symbol = piece, .end = pieces};
    cut.loops.insert(cut.loops.begin(), all_pieces);
    grids.push_back(deal_reductions(kernel, std::move(cut), team, {piece, pieces}));

    Statement joining = all_pieces, step = *step_in(loop, finish);
    step.operands[0] = {finish.dtype, finish.name + "_part"};
    add_load(joining.body, step.operands[0], parts, piece * count + row);
    joining.body.push_back(std::move(step));
    Statements whole = {std::move(joining), finish};
    if (std::none_of(each, rows.body.end(), is_loop)) {
      whole.insert(whole.end(), each + 1, rows.body.end());
      Nest last{rows.loops, with_needed(before, std::move(whole))};
      const Team joiners = choose_team(last);
      grids.push_back(deal_reductions(kernel, std::move(last), joiners));
      return grids;
    }
    const std::string totals = add_scratch(kernel, {finish.dtype, {count}});
    add_store(whole, finish, totals, row);
    add_launches(nested({rows.loops, with_needed(before, std::move(whole))}));
    add_load(before, {finish.dtype, finish.name}, totals, row);
  }
  Statements tail = {std::move(before.back())};
  before.pop_back();
  add_launches(in_storing_order({rows.loops, with_needed(before, std::move(tail))}));
  return grids;
}

}  // namespace ingot::codegen
