// Scatters, whose updates may meet and must then take effect in their order. runtime/cuda/scatter.h has each way.
#include <algorithm>

#include "codegen/cuda/rows.h"
#include "codegen/cuda/sorts.h"

namespace ingot::codegen {
namespace {

// How many updates a warp should expect to apply, and the most warps that each read all the indices.
constexpr std::int64_t kUpdatesPerOwner = 4;
constexpr std::int64_t kMostOwners = 1024;
// From this many updates on, reading all their indices takes a warp longer than two more launches do.
constexpr std::int64_t kManyUpdates = 512;

// Each index in `body` selects along one axis, so together they number the places that an update can have.
Grids deal_replacements(Kernel& kernel, const Statements& body, const For& updates, const Dim& width,
                        const Callback& apply) {
  Dim place = 0;
  Shape places;
  for (const Statement& each : body) {
    const auto* lookup = each.as<Lookup>();
    if (lookup == nullptr || !mentions(*address_of(body.back()), name_of(lookup->symbol))) continue;
    place = place * lookup->size + lookup->symbol;
    places.push_back(lookup->size);
  }
  const Arguments latest = {{"latest", add_scratch(kernel, {DType::u64, places})}};
  const Callback locate{.symbols = {updates.symbol},
                        .body = with_needed(updates.body, with_needed(body, {Give{{DType::i64, place}}}))};
  const auto launch = [&](const char* routine, const Arguments& sizes, Statements callbacks) {
    return Grid{{Invoke{"cuda/scatter", routine, {}, sizes + latest, std::move(callbacks)}},
                ceil_divide(*sizes[0].value.index(), kBlockThreads)};
  };
  return {launch("clear_latest", {{"updates", updates.end}}, {locate}),
          launch("find_latest", {{"updates", updates.end}}, {locate}),
          launch("apply_latest", {{"elements", updates.end * width}, {"width", width}}, {locate, apply})};
}

Grids deal_sorted(Kernel& kernel, const Dim& updates, const Dim& width, const Callback& target, const Callback& apply) {
  const std::string targets = add_scratch(kernel, {DType::i64, {updates}}),
                    order = add_scratch(kernel, {DType::i64, {updates}});
  Launch sort = launch_sort(kernel, {1, updates, 1, updates, targets, order});
  const Arguments sorted = {{"elements", updates * width}, {"width", width}, {"targets", targets}, {"order", order}};
  return {{{Invoke{"cuda/scatter", "list_targets", {}, {{"updates", updates}, {"targets", targets}}, {target}}},
           sort.blocks},
          {std::move(sort.body), sort.blocks, sort.rounds},
          {{Invoke{"cuda/scatter", "apply_sorted", {}, sorted, {apply}}}, ceil_divide(updates * width, kBlockThreads)}};
}

}  // namespace

// The ordered loops run over the updates, and all the others over the slice that each one is.
Grids deal_scatter(Kernel& kernel, Nest outer) {
  Nest ordered = peel(std::move(outer.body), true);
  Nest slice = peel(std::move(ordered.body));
  slice.loops.insert(slice.loops.begin(), outer.loops.begin(), outer.loops.end());
  const For updates = collapse(kernel, {ordered.loops, {}}), positions = collapse(kernel, slice);
  const Callback apply{.symbols = {updates.symbol, positions.symbol},
                       .body = with_needed(updates.body, positions.body)};
  for (const For& loop : slice.loops) substitute(slice.body, loop.symbol, 0);
  const auto& store = std::get<Store>(slice.body.back());

  const bool replaces = std::ranges::none_of(
      slice.body, [&](const Statement& each) { return is<Load>(each) && *buffer_of(each) == store.buffer; });
  // An open number of wide updates is most often a few rows for a cache, and of single elements a mask's.
  if (replaces && (positions.end == 1 ? updates.end.high() : typical(updates.end)) >= kManyUpdates)
    return deal_replacements(kernel, slice.body, updates, positions.end, apply);

  Statements place = with_needed(slice.body, {Give{{DType::i64, store.index}}});
  const Dim warps = ceil_divide(positions.end, kWarp);
  const Dim owners = max(min(floor_divide(updates.end, kUpdatesPerOwner), floor_divide(kMostOwners, max(warps, 1))), 1);
  const Callback target{.symbols = {updates.symbol}, .body = with_needed(updates.body, std::move(place))};
  if (!replaces && updates.end.high() >= kManyUpdates)
    return deal_sorted(kernel, max(updates.end, 0), max(positions.end, 0), target, apply);
  const Arguments sizes = {{"updates", updates.end}, {"width", positions.end}, {"owners", owners}};
  return {{{Invoke{"cuda/scatter", "scatter", {}, sizes, {target, apply}}},
           ceil_divide(warps * owners, kBlockThreads / kWarp)}};
}

}  // namespace ingot::codegen
