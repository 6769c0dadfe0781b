// The running totals of a line that is too long for one block. It is cut into pieces of `span` elements, whose totals
// one launch stores from `totals[first]` on, so that the next can scan all the pieces at once.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

template <typename Sum, typename Stored, typename T, typename Join, typename Read>
INGOT_FUNCTION void total_piece(Index length, Index span, Index piece, Index first, Stored* totals, T identity,
                                Join both, Read read) {
  const Team<kBlockThreads> team(0);
  const Index end = smaller((piece + 1) * span, length);
  Sum total = identity;
  for (Index at = piece * span + team.rank(); at < end; at += kBlockThreads) total = both(total, read(at));
  total = team.join(total, both);
  if (team.rank() == 0) store(totals + first + piece, static_cast<Stored>(total));
}

template <typename Sum, typename Stored, typename T, typename Join, typename Read, typename Write>
INGOT_FUNCTION void scan_piece(Index length, Index span, Index piece, Index first, const Stored* totals, T identity,
                               Join both, Read read, Write write) {
  const Team<kBlockThreads> team(0);
  Sum before = identity;
  for (Index other = team.rank(); other < piece; other += kBlockThreads)
    before = both(before, static_cast<Sum>(load(totals + first + other)));
  team.scan_from(team.join(before, both), piece * span, smaller((piece + 1) * span, length), identity, both, read,
                 write);
}

}  // namespace
}  // namespace ingot_runtime
