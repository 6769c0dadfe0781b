// Deals one nest to threads. Its outer loops become rows, each of which goes to a team: one thread for a map, and for
// a reduction as many as keep the GPU busy, placed so that neighbouring threads read neighbouring addresses.
#include <algorithm>

#include "codegen/cuda/rows.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kRowsToFillGpu = 32768;  // With a thread for each.
constexpr std::int64_t kTypicalOpenLength = 512;
// A shorter map gains nothing from quads that would pay for a second loop.
constexpr std::int64_t kShortestRaggedMap = 4096;

// Makes the innermost loop of a nest take four iterations at a time, if it then reads and writes whole quads.
void use_quads(Kernel& kernel, For& outer) {
  For* loop = &outer;
  while (!loop->body.empty() && is<For>(loop->body.back())) loop = loop->body.back().as<For>();
  if (loop->ordered || loop->begin != 0 || modulo(loop->end, kQuad) != 0 || contains<For>(loop->body)) return;
  const auto varies = [&](const Statement& each) {
    return address_of(each) != nullptr && mentions(*address_of(each), name_of(loop->symbol));
  };
  const auto spoils = [&](const Statement& each) {
    return is<Lookup>(each) || is<Define>(each) || (varies(each) && !runs_along(each, loop->symbol));
  };
  if (std::ranges::any_of(loop->body, spoils) || std::ranges::none_of(loop->body, varies)) return;
  for (Statement& each : loop->body) {
    if (varies(each)) (is<Load>(each) ? local_of(each)->vector : each.as<Store>()->vector) = true;
  }
  const Dim count = floor_divide(loop->end, kQuad), quad = kernel.new_position(count);
  For lanes = std::exchange(*loop, {quad, 0, count});
  lanes.begin = kQuad * quad;
  lanes.end = lanes.begin + kQuad;
  lanes.schedule = Schedule::lanes;
  loop->body.emplace_back(std::move(lanes));
}

// A map with a load that runs along another loop than its store does.
std::optional<Grid> try_transposing(Kernel& kernel, Nest map) {
  constexpr std::int64_t kShortestSide = 12;
  if (map.loops.size() < 2 || !is<Store>(map.body.back())) return std::nullopt;
  const For across = std::move(map.loops.back());
  map.loops.pop_back();
  if (across.end.high() < kShortestSide || contains<Lookup>(map.body) || contains<Define>(map.body))
    return std::nullopt;
  for (auto load = map.body.begin(); load != map.body.end(); ++load) {
    if (!is<Load>(*load) || !mentions(*address_of(*load), name_of(across.symbol)) || runs_along(*load, across.symbol))
      continue;
    const auto found = std::ranges::find_if(
        map.loops, [&](const For& loop) { return loop.end.high() >= kShortestSide && runs_along(*load, loop.symbol); });
    if (found == map.loops.end()) continue;
    const For down = std::move(*found);
    map.loops.erase(found);
    const For items = collapse(kernel, {map.loops, {}});
    const Shape symbols = {items.symbol, down.symbol, across.symbol};
    const Operand value = *local_of(*load);
    const Callback read{.symbols = symbols, .body = with_needed(items.body, {*load, Give{value}})};
    map.body.erase(load);
    const Callback write{.symbols = symbols, .read = value, .body = with_needed(items.body, std::move(map.body))};
    const Arguments sizes = {{"items", items.end}, {"down", max(down.end, 0)}, {"across", max(across.end, 0)}};
    return Grid{{Invoke{"cuda/transpose", "transpose", {}, sizes, {read, write}}},
                items.end * ceil_divide(down.end, kWarp) * ceil_divide(across.end, kWarp)};
  }
  return std::nullopt;
}

// One loop whose length need not be a multiple of four becomes one of quads, and another for what is left.
std::optional<Grid> try_ragged_quads(Kernel& kernel, Statements body) {
  For& loop = std::get<For>(body.back());
  if (contains<For>(loop.body) || loop.end.high() < kShortestRaggedMap || loop.end.low() < 0 ||
      modulo(loop.end, kQuad) == 0)
    return std::nullopt;
  const Dim whole = kQuad * floor_divide(loop.end, kQuad);
  Statements rest = body;
  For& last = std::get<For>(rest.back());
  last.symbol = kernel.new_position(kQuad);
  last.end = loop.end - whole;
  substitute(last.body, loop.symbol, whole + last.symbol);
  loop.end = whole;
  use_quads(kernel, loop);
  if (!contains<For>(loop.body)) return std::nullopt;
  Grid grid = deal_rows(kernel, peel(std::move(body)), {});
  const Grid tail = deal_rows(kernel, peel(std::move(rest)), {});
  grid.body.push_back(tail.body[0]);
  grid.blocks = max(grid.blocks, tail.blocks);
  return grid;
}

}  // namespace

bool runs_along(const Statement& access, const Dim& counter) {
  return address_of(access) != nullptr && linear_coefficient(*address_of(access), name_of(counter)) == Dim(1);
}

Grid deal_rows(Kernel& kernel, Nest rows, Team team) {
  For loop = collapse(kernel, std::move(rows));
  loop.schedule = Schedule::teams;
  loop.team = team;
  const Dim blocks = ceil_divide(loop.end, kBlockThreads / team.size);
  return {{std::move(loop)}, blocks};
}

std::string add_scratch(Kernel& kernel, Type type) {
  std::string name = fmt::format("scratch{}", kernel.parameters.size());
  kernel.parameters.insert(kernel.parameters.end() - 1, {Parameter::Role::scratch, name, std::move(type)});
  return name;
}

std::int64_t typical_length(const For& loop) {
  const Nest nest = peel({loop}, loop.ordered);
  const Dim length = nest.loops.empty() ? std::min(loop.symbol.high(), kLargestSize) + 1 : nest.count();
  return std::min(length.high(), std::max(typical(length), kTypicalOpenLength));
}

bool are_neighbours(const Nest& rows) {
  if (rows.loops.empty() || rows.loops.back().end.high() < 8) return false;
  const auto loads_along = [&](const Statement& each) {
    return is<Load>(each) && runs_along(each, rows.loops.back().symbol);
  };
  return std::ranges::any_of(
      rows.body, [&](const Statement& each) { return is<For>(each) && any_statement(*body_of(each), loads_along); });
}

Team choose_team(const Nest& rows) {
  std::int64_t length = 0;
  for (const Statement& each : rows.body) {
    if (const For* loop = each.as<For>()) length = std::max(length, typical_length(*loop));
  }
  const bool rows_are_neighbours = are_neighbours(rows);
  const std::int64_t count = typical(rows.count());
  if (length < 16 || (rows_are_neighbours && (length < 32 || count >= kRowsToFillGpu))) return {};
  if (rows_are_neighbours) return {length >= 128 && count * 32 <= 2 * kRowsToFillGpu ? 32 : 8, true};
  return {length >= 1024 && (count * kWarp < kRowsToFillGpu || length >= 8192) ? kBlockThreads : kWarp};
}

// Every member computes what is the same for the whole row, and takes its turns in each loop.
Grid deal_reductions(Kernel& kernel, Nest rows, Team team, const Piece& piece) {
  std::vector<std::string> spread;  // The accumulators of which each member has a part.
  for (Statement& statement : rows.body) {
    if (team.size == 1) break;
    if (auto* total = statement.as<Total>())
      total->accumulator.vector = std::ranges::count(spread, *total->accumulator.name()) > 0;
    For* loop = statement.as<For>();
    if (is<Store>(statement)) {
      statement = For{kernel.new_position(1), 0, 1, {statement}};
      loop = statement.as<For>();
    } else if (loop != nullptr) {
      for_each_statement(loop->body, [&](Statement& inner) {
        if (is<Accumulate>(inner)) spread.push_back(local_of(inner)->name);
      });
      if (!team.interleaved && typical_length(*loop) >= kQuad * team.size) use_quads(kernel, *loop);
      if (Nest nest = peel({statement}); nest.loops.size() > 1) *loop = collapse(kernel, std::move(nest));
      loop->begin = loop->begin + piece.number * team.size;
    } else {
      continue;
    }
    loop->schedule = Schedule::members;
    loop->step = piece.count * team.size;
  }
  return deal_rows(kernel, std::move(rows), team);
}

Grids distribute(Kernel& kernel, Statements body) {
  Nest rows = peel(body);
  if (!contains<For>(rows.body)) {
    if (std::optional<Grid> tiled = try_transposing(kernel, std::move(rows))) return {std::move(*tiled)};
    if (For* loop = body.back().as<For>()) {
      if (std::optional<Grid> ragged = try_ragged_quads(kernel, body)) return {std::move(*ragged)};
      use_quads(kernel, *loop);
    }
    return {deal_rows(kernel, peel(std::move(body)), {})};
  }
  if (const For* last = rows.body.back().as<For>(); last != nullptr && last->ordered) {
    return contains<Accumulate>(last->body) ? deal_scan(kernel, std::move(rows))
                                            : deal_scatter(kernel, std::move(rows));
  }
  return deal_long_rows(kernel, std::move(rows));
}

}  // namespace ingot::codegen
