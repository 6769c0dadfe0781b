// Deals one nest to threads. Its outer loops become rows, each of which goes to a team: one thread for a map, and for
// a reduction as many as keep the GPU busy, placed so that neighbouring threads read neighbouring addresses.
#include <algorithm>

#include "codegen/cuda/rows.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

// With this many rows, a thread for each fills a GPU.
constexpr std::int64_t kManyRows = 32768;
constexpr std::int64_t kTypicalOpenLength = 512;
// A shorter map gains nothing from quads that would pay for a second loop.
constexpr std::int64_t kShortestRaggedMap = 4096;

bool is_access(const Statement& statement) { return statement.kind == Kind::load || statement.kind == Kind::store; }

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
    const Statement down = std::move(*found);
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

// One loop whose length need not be a multiple of four becomes one of quads, and another for what is left.
std::optional<Grid> try_ragged_quads(Kernel& kernel, Statements body) {
  Statement& loop = body.back();
  if (contains(loop.body, Kind::loop) || loop.end.high() < kShortestRaggedMap || loop.end.low() < 0 ||
      modulo(loop.end, kQuad) == 0)
    return std::nullopt;
  const Dim whole = kQuad * floor_divide(loop.end, kQuad);
  Statements rest = body;
  rest.back().symbol = kernel.new_position(kQuad);
  rest.back().end = loop.end - whole;
  substitute(rest.back().body, loop.symbol, whole + rest.back().symbol);
  loop.end = whole;
  use_quads(kernel, loop);
  if (!contains(loop.body, Kind::loop)) return std::nullopt;
  Grid grid = deal_rows(kernel, peel(std::move(body)), {});
  const Grid tail = deal_rows(kernel, peel(std::move(rest)), {});
  grid.body.push_back(tail.body[0]);
  grid.blocks = max(grid.blocks, tail.blocks);
  return grid;
}

}  // namespace

bool runs_along(const Statement& access, const Dim& counter) {
  return linear_coefficient(access.index, name_of(counter)) == Dim(1);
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

std::string add_scratch(Kernel& kernel, Type type) {
  std::string name = fmt::format("scratch{}", kernel.parameters.size());
  kernel.parameters.insert(kernel.parameters.end() - 1, {Parameter::Role::scratch, name, std::move(type)});
  return name;
}

std::int64_t typical_length(const Statement& loop) {
  const Nest nest = peel({loop}, loop.ordered);
  const Dim length = nest.loops.empty() ? std::min(loop.symbol.high(), kLargestSize) + 1 : nest.count();
  return std::min(length.high(), std::max(typical(length), kTypicalOpenLength));
}

bool are_neighbours(const Nest& rows) {
  if (rows.loops.empty() || rows.loops.back().end.high() < 8) return false;
  return std::ranges::any_of(rows.body, [&](const Statement& loop) {
    return loop.kind == Kind::loop && loads_along(loop.body, rows.loops.back().symbol);
  });
}

Team choose_team(const Nest& rows) {
  std::int64_t length = 0;
  for (const Statement& loop : rows.body) {
    if (loop.kind == Kind::loop) length = std::max(length, typical_length(loop));
  }
  const bool rows_are_neighbours = are_neighbours(rows);
  const std::int64_t count = typical(rows.count());
  if (length < 16 || (rows_are_neighbours && (length < 32 || count >= kManyRows))) return {};
  if (rows_are_neighbours) return {length >= 128 && count * 32 <= 2 * kManyRows ? 32 : 8, true};
  return {length >= 1024 && (count * kWarp < kManyRows || length >= 8192) ? kBlockThreads : kWarp};
}

// Every member computes what is the same for the whole row, and takes its turns in each loop.
Grid deal_reductions(Kernel& kernel, Nest rows, Team team, const Piece& piece) {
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
      statement.begin = statement.begin + piece.number * team.size;
    } else {
      continue;
    }
    statement.schedule = Schedule::members;
    statement.index = piece.count * team.size;
  }
  return deal_rows(kernel, std::move(rows), team);
}

Grids distribute(Kernel& kernel, Statements body) {
  Nest rows = peel(body);
  if (!contains(rows.body, Kind::loop)) {
    if (std::optional<Grid> tiled = try_transposing(kernel, std::move(rows))) return {std::move(*tiled)};
    if (body.back().kind == Kind::loop) {
      if (std::optional<Grid> ragged = try_ragged_quads(kernel, body)) return {std::move(*ragged)};
      use_quads(kernel, body.back());
    }
    return {deal_rows(kernel, peel(std::move(body)), {})};
  }
  if (const Statement& last = rows.body.back(); last.kind == Kind::loop && last.ordered) {
    return contains(last.body, Kind::accumulate) ? deal_scan(kernel, std::move(rows))
                                                 : deal_scatter(kernel, std::move(rows));
  }
  if (Grids pieces = split_long_rows(kernel, rows); !pieces.empty()) return pieces;
  const Team team = choose_team(rows);
  return {deal_reductions(kernel, std::move(rows), team)};
}

}  // namespace ingot::codegen
