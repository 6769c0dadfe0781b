// Deals one nest to threads. Its outer loops become rows, each of which goes to a team: one thread for a map, and for
// a reduction as many as keep the GPU busy, placed so that neighbouring threads read neighbouring addresses.
#include <algorithm>

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"
#include "codegen/kernel/printer.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

// With this many rows, a thread for each fills a GPU.
constexpr std::int64_t kManyRows = 32768;
constexpr std::int64_t kTypicalOpenLength = 512;
// How many updates of a scatter a warp should expect to apply, and the most warps that each read all the indices.
constexpr std::int64_t kUpdatesPerOwner = 4;
constexpr std::int64_t kMostOwners = 1024;

struct Team {
  std::int64_t size = 1;
  bool interleaved = false;
};

bool is_access(const Statement& statement) { return statement.kind == Kind::load || statement.kind == Kind::store; }

bool runs_along(const Statement& access, const Dim& counter) {
  return linear_coefficient(access.index, name_of(counter)) == Dim(1);
}

bool loads_along(const Statements& body, const Dim& counter) {
  bool found = false;
  for_each_statement(
      body, [&](const Statement& each) { found = found || (each.kind == Kind::load && runs_along(each, counter)); });
  return found;
}

// Makes the innermost loop of a nest take four iterations at a time, if it then reads and writes whole quads.
void use_quads(Kernel& kernel, Statement& outer) {
  Statement* loop = &outer;
  while (!loop->body.empty() && loop->body.back().kind == Kind::loop) loop = &loop->body.back();
  if (loop->ordered || loop->begin != 0 || modulo(loop->end, kQuad) != 0 || contains(loop->body, Kind::loop)) return;
  const auto varies = [&](const Statement& each) {
    return is_access(each) && mentions(each.index, name_of(loop->symbol));
  };
  const auto spoils = [&](const Statement& each) {
    return each.kind == Kind::lookup || each.kind == Kind::define || (varies(each) && !runs_along(each, loop->symbol));
  };
  if (std::ranges::any_of(loop->body, spoils) || std::ranges::none_of(loop->body, varies)) return;
  for (Statement& statement : loop->body) statement.vector = varies(statement);
  const Dim count = floor_divide(loop->end, kQuad), quad = kernel.new_position(count);
  Statement lanes = std::exchange(*loop, {.kind = Kind::loop, .symbol = quad, .end = count});
  lanes.begin = kQuad * quad;
  lanes.end = lanes.begin + kQuad;
  lanes.schedule = Schedule::lanes;
  loop->body.push_back(std::move(lanes));
}

Grid deal_rows(Kernel& kernel, Nest rows, Team team) {
  Statement loop = collapse(kernel, std::move(rows));
  loop.schedule = Schedule::teams;
  loop.function = fmt::format("Team<{}{}>", team.size, team.interleaved ? ", true" : "");
  const Dim blocks = ceil_divide(loop.end, kBlockThreads / team.size);
  return {{std::move(loop)}, blocks};
}

Statement routine(std::string function, const Shape& sizes, Statements callbacks) {
  Statement call{.kind = Kind::invoke, .function = std::move(function), .body = std::move(callbacks)};
  for (const Dim& size : sizes) call.operands.push_back({DType::i64, size});
  return call;
}

Statement giving(const Operand& value) { return {.kind = Kind::give, .operands = {value}}; }

// A map with a load that runs along another loop than its store does.
std::optional<Grid> try_transposing(Kernel& kernel, Nest map) {
  constexpr std::int64_t kShortestSide = 12;
  if (map.loops.size() < 2 || map.body.back().kind != Kind::store) return std::nullopt;
  const Statement across = std::move(map.loops.back());
  map.loops.pop_back();
  if (across.end.high() < kShortestSide || contains(map.body, Kind::lookup) || contains(map.body, Kind::define))
    return std::nullopt;
  for (auto load = map.body.begin(); load != map.body.end(); ++load) {
    if (load->kind != Kind::load || !mentions(load->index, name_of(across.symbol)) || runs_along(*load, across.symbol))
      continue;
    const auto found = std::ranges::find_if(map.loops, [&](const Statement& loop) {
      return loop.end.high() >= kShortestSide && runs_along(*load, loop.symbol);
    });
    if (found == map.loops.end()) continue;
    const Statement down = *found;
    map.loops.erase(found);
    const Statement items = collapse(kernel, {map.loops, {}});
    const Shape symbols = {items.symbol, down.symbol, across.symbol};
    const Operand value{load->dtype, load->name};
    Statement read = callback_of(symbols, with_needed(items.body, {*load, giving(value)}));
    map.body.erase(load);
    Statement write = callback_of(symbols, with_needed(items.body, std::move(map.body)));
    write.operands.push_back(value);
    return Grid{
        {routine("transpose", {items.end, max(down.end, 0), max(across.end, 0)}, {std::move(read), std::move(write)})},
        items.end * ceil_divide(down.end, kWarp) * ceil_divide(across.end, kWarp)};
  }
  return std::nullopt;
}

// The ordered loops run over the updates, and all the others over the slice that each one is.
Grid deal_scatter(Kernel& kernel, Nest outer) {
  Nest ordered = peel(std::move(outer.body), true);
  Nest slice = peel(std::move(ordered.body));
  slice.loops.insert(slice.loops.begin(), outer.loops.begin(), outer.loops.end());
  const Statement updates = collapse(kernel, {ordered.loops, {}});

  Statements place = with_needed(slice.body, {giving({DType::i64, slice.body.back().index})});
  for (const Statement& loop : slice.loops) substitute(place, loop.symbol, 0);
  const Statement positions = collapse(kernel, std::move(slice));
  const Dim warps = ceil_divide(positions.end, kWarp);
  const Dim owners = max(min(floor_divide(updates.end, kUpdatesPerOwner), floor_divide(kMostOwners, max(warps, 1))), 1);
  Statements callbacks = {callback_of({updates.symbol}, with_needed(updates.body, std::move(place))),
                          callback_of({updates.symbol, positions.symbol}, with_needed(updates.body, positions.body))};
  return {{routine("scatter", {updates.end, positions.end, owners}, std::move(callbacks))},
          ceil_divide(warps * owners, kBlockThreads / kWarp)};
}

std::int64_t typical_length(const Statement& loop) {
  const Nest nest = peel({loop}, loop.ordered);
  const Dim length = nest.loops.empty() ? std::min(loop.symbol.high(), kLargestSize) + 1 : nest.count();
  return length.is_constant() && length.value() <= kLargestSize ? length.value()
                                                                : std::min(length.high(), kTypicalOpenLength);
}

Team choose_team(const Nest& rows) {
  std::int64_t length = 0;
  bool rows_are_neighbours = false;
  for (const Statement& loop : rows.body) {
    if (loop.kind != Kind::loop) continue;
    length = std::max(length, typical_length(loop));
    rows_are_neighbours = rows_are_neighbours || (!rows.loops.empty() && rows.loops.back().end.high() >= 8 &&
                                                  loads_along(loop.body, rows.loops.back().symbol));
  }
  const std::int64_t count = typical(rows.count());
  if (length < 16 || (rows_are_neighbours && (length < 32 || count >= kManyRows))) return {};
  if (rows_are_neighbours) return {length >= 128 && count * 32 <= 2 * kManyRows ? 32 : 8, true};
  return {length >= 1024 && (count * kWarp < kManyRows || length >= 8192) ? kBlockThreads : kWarp};
}

// The rows end in a running total, which a team computes a stretch at a time.
Grid deal_scan(Kernel& kernel, Nest rows) {
  const Team team = choose_team(rows);
  if (team.size == 1 || team.interleaved) return deal_rows(kernel, std::move(rows), {});
  const Statement line = collapse(kernel, peel({std::move(rows.body.back())}, true));
  const auto step = std::ranges::find(line.body, Kind::accumulate, &Statement::kind), total = step + 1;
  const Statements before(line.body.begin(), step);
  const std::string_view sum = step->wide ? "double" : value_type(step->dtype);
  Statement write = callback_of({line.symbol}, with_needed(before, Statements(total + 1, line.body.end())));
  write.operands.push_back({total->dtype, total->name});
  rows.body.back() =
      routine(fmt::format("team.scan<{}>", sum), {line.end},
              {callback_of({line.symbol}, with_needed(before, {giving(step->operands[0])})), std::move(write)});
  rows.body.back().operands.push_back(step->operands[1]);
  rows.body.back().operands.push_back({step->dtype, joining_lambda(step->function, sum)});
  std::erase_if(rows.body,
                [&](const Statement& each) { return each.kind == Kind::declare && each.name == step->name; });
  return deal_rows(kernel, std::move(rows), team);
}

// Every member computes what is the same for the whole row, and takes its turns in each loop.
Grid deal_reductions(Kernel& kernel, Nest rows) {
  const Team team = choose_team(rows);
  std::vector<std::string> spread;  // The accumulators of which each member has a part.
  for (Statement& statement : rows.body) {
    if (team.size == 1) break;
    if (statement.kind == Kind::finish)
      statement.operands[0].vector =
          std::ranges::count(spread, std::get<std::string>(statement.operands[0].content)) > 0;
    if (statement.kind == Kind::store) {
      statement = {.kind = Kind::loop, .symbol = kernel.new_position(1), .end = 1, .body = {statement}};
    } else if (statement.kind == Kind::loop) {
      for_each_statement(statement.body, [&](Statement& inner) {
        if (inner.kind == Kind::accumulate) spread.push_back(inner.name);
      });
      if (!team.interleaved && typical_length(statement) >= kQuad * team.size) use_quads(kernel, statement);
      if (Nest nest = peel({statement}); nest.loops.size() > 1) statement = collapse(kernel, std::move(nest));
    } else {
      continue;
    }
    statement.schedule = Schedule::members;
    statement.multiple = static_cast<int>(team.size);
  }
  return deal_rows(kernel, std::move(rows), team);
}

}  // namespace

Grid distribute(Kernel& kernel, Statements body) {
  Nest rows = peel(body);
  if (!contains(rows.body, Kind::loop)) {
    if (std::optional<Grid> tiled = try_transposing(kernel, std::move(rows))) return std::move(*tiled);
    if (body.back().kind == Kind::loop) use_quads(kernel, body.back());
    return deal_rows(kernel, peel(std::move(body)), {});
  }
  const Statement& last = rows.body.back();
  if (last.kind != Kind::loop || !last.ordered) return deal_reductions(kernel, std::move(rows));
  return contains(last.body, Kind::accumulate) ? deal_scan(kernel, std::move(rows))
                                               : deal_scatter(kernel, std::move(rows));
}

}  // namespace ingot::codegen
