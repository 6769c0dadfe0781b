// Scatters, whose updates may meet and must then take effect in their order. runtime/cuda/scatter.h has both ways.
#include <algorithm>

#include "codegen/cuda/rows.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// How many updates a warp should expect to apply, and the most warps that each read all the indices.
constexpr std::int64_t kUpdatesPerOwner = 4;
constexpr std::int64_t kMostOwners = 1024;
// From this many updates on, reading all their indices takes a warp longer than two more launches do.
constexpr std::int64_t kManyUpdates = 512;

// Each index in `body` selects along one axis, so together they number the places that an update can have.
Grids deal_replacements(Kernel& kernel, const Statements& body, const Statement& updates, const Dim& width,
                        const Statement& apply) {
  Dim place = 0;
  Shape places;
  for (const Statement& each : body) {
    if (each.kind != Kind::lookup || !mentions(body.back().index, name_of(each.symbol))) continue;
    place = place * each.end + each.symbol;
    places.push_back(each.end);
  }
  const std::string latest = add_scratch(kernel, {DType::u64, places});
  const Statement locate =
      callback_of({updates.symbol}, with_needed(updates.body, with_needed(body, {giving({DType::i64, place})})));
  const auto launch = [&](const char* function, const Shape& sizes, Statements callbacks) {
    Statement call = routine(function, sizes, std::move(callbacks));
    call.operands.push_back({DType::u64, latest});
    return Grid{{std::move(call)}, ceil_divide(sizes[0], kBlockThreads)};
  };
  return {launch("clear_latest", {updates.end}, {locate}), launch("find_latest", {updates.end}, {locate}),
          launch("apply_latest", {updates.end * width, width}, {locate, apply})};
}

}  // namespace

// The ordered loops run over the updates, and all the others over the slice that each one is.
Grids deal_scatter(Kernel& kernel, Nest outer) {
  Nest ordered = peel(std::move(outer.body), true);
  Nest slice = peel(std::move(ordered.body));
  slice.loops.insert(slice.loops.begin(), outer.loops.begin(), outer.loops.end());
  const Statement updates = collapse(kernel, {ordered.loops, {}}), positions = collapse(kernel, slice);
  Statement apply = callback_of({updates.symbol, positions.symbol}, with_needed(updates.body, positions.body));
  const std::string result = slice.body.back().buffer;
  for (const Statement& loop : slice.loops) substitute(slice.body, loop.symbol, 0);

  const bool replaces = std::ranges::none_of(
      slice.body, [&](const Statement& each) { return each.kind == Kind::load && each.buffer == result; });
  // An open number of wide updates is most often a few rows for a cache, and of single elements a mask's.
  if (replaces && (positions.end == 1 ? updates.end.high() : typical(updates.end)) >= kManyUpdates)
    return deal_replacements(kernel, slice.body, updates, positions.end, apply);

  Statements place = with_needed(slice.body, {giving({DType::i64, slice.body.back().index})});
  const Dim warps = ceil_divide(positions.end, kWarp);
  const Dim owners = max(min(floor_divide(updates.end, kUpdatesPerOwner), floor_divide(kMostOwners, max(warps, 1))), 1);
  Statements callbacks = {callback_of({updates.symbol}, with_needed(updates.body, std::move(place))), std::move(apply)};
  return {{{routine("scatter", {updates.end, positions.end, owners}, std::move(callbacks))},
           ceil_divide(warps * owners, kBlockThreads / kWarp)}};
}

}  // namespace ingot::codegen
