// What the ways of dealing a nest to threads have in common: rows, and the teams that take them.
#pragma once

#include "codegen/cuda/nests.h"
#include "codegen/cuda/schedule.h"

namespace ingot::codegen {

// One of `count` teams that take turns in the loops of the same row.
struct Piece {
  Dim number = 0;
  Dim count = 1;
};

// Whether it is a load or a store whose address rises by one with the counter.
bool runs_along(const Statement& access, const Dim& counter);

// The iterations of a loop and of those nested in it.
std::int64_t typical_length(const For& loop);

// Whether the loops of a row read next to where the next row's do.
bool are_neighbours(const Nest& rows);

Team choose_team(const Nest& rows);

Grid deal_rows(Kernel& kernel, Nest rows, Team team);
Grid deal_reductions(Kernel& kernel, Nest rows, Team team, const Piece& piece = {});

// Adds a buffer to a kernel that has been lowered, and gives its name.
std::string add_scratch(Kernel& kernel, Type type);

// The rows end in a running total.
Grids deal_scan(Kernel& kernel, Nest rows);

// The rows end in ordered loops over a scatter's updates.
Grids deal_scatter(Kernel& kernel, Nest outer);

// The rows' loops are reductions, of which the last may be a map. If they are so few and long that a team for each
// would leave most of a GPU idle, they are split.
Grids deal_long_rows(Kernel& kernel, Nest rows);

// For sizes that only a call knows: it runs `split` if the rows are fewer than `few` and at least `shortest` long, and
// otherwise `whole`, which must come from deal_rows.
Grids split_if_long(const Dim& rows, std::int64_t few, const Dim& length, std::int64_t shortest, Grids split,
                    Grid whole);

}  // namespace ingot::codegen
