// The warp's barrier, shuffles and ballot, and the one maths function that C lacks.
#include <cmath>
#include <numbers>

#include "tools/emulator/grid.h"

using namespace ingot_emulator;

namespace {

struct Exchange {
  uint64_t given;
  unsigned source;
  uint64_t taken;
};

bool is_present(const Meeting& meeting, unsigned lane) { return (meeting.lanes >> lane & 1) != 0; }
Exchange& exchange_of(const Meeting& meeting, unsigned lane) { return *static_cast<Exchange*>(meeting.records[lane]); }

void shuffle_lanes(const Meeting& meeting) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (!is_present(meeting, lane)) continue;
    Exchange& own = exchange_of(meeting, lane);
    own.taken = is_present(meeting, own.source) ? exchange_of(meeting, own.source).given : ~uint64_t{0};
  }
}

void count_votes(const Meeting& meeting) {
  uint64_t votes = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (is_present(meeting, lane)) votes |= exchange_of(meeting, lane).given << lane;
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (is_present(meeting, lane)) exchange_of(meeting, lane).taken = votes;
  }
}

constexpr WarpOperation kSyncWarp = {"__syncwarp", [](const Meeting&) {}};
constexpr WarpOperation kShuffle = {"a shuffle", shuffle_lanes};
constexpr WarpOperation kBallot = {"__ballot_sync", count_votes};

uint64_t exchange(const WarpOperation& operation, unsigned mask, Exchange own, Place place) {
  if (mask != kAllLanes) {
    fault(cudaErrorNotSupported, "%s in %s:%d has the mask 0x%08x, and the emulator takes only the full one",
          operation.name, place.file, place.line, mask);
  }
  meet_warp(operation, &own, place);
  return own.taken;
}

}  // namespace

void ingot_emulator_sync_warp(unsigned mask, Place place) { exchange(kSyncWarp, mask, {}, place); }

uint64_t ingot_emulator_shuffle(unsigned mask, uint64_t value, unsigned lane, Place place) {
  return exchange(kShuffle, mask, {.given = value, .source = lane % kLanes}, place);
}

unsigned ingot_emulator_ballot(unsigned mask, bool vote, Place place) {
  return exchange(kBallot, mask, {.given = vote}, place);
}

void ingot_emulator_sincospi(double x, double* sine, double* cosine) {
  // Whole quarter turns come off exactly, so that they give exact zeros and ones.
  int quarters = 0;
  const double angle = std::remquo(x, 0.5, &quarters) * std::numbers::pi;
  const double rest_sine = std::sin(angle), rest_cosine = std::cos(angle);
  const double sines[] = {rest_sine, rest_cosine, -rest_sine, -rest_cosine};
  *sine = sines[quarters & 3];
  *cosine = sines[(quarters + 1) & 3];
  if (*sine == 0) *sine = std::copysign(0.0, x);
  if (*cosine == 0) *cosine = 0;
}
