#include "tools/emulator/requests.h"

#include <algorithm>
#include <utility>

#include "tools/emulator/grid.h"
#include "tools/emulator/machine.h"

namespace ingot_emulator {
namespace {

constexpr std::uint64_t kSectorBytes = 32, kBanks = 32, kBankBytes = 4;

struct Access {
  std::uint64_t address;
  std::size_t bytes;
};
using Request = std::array<Access, kLanes>;  // A lane that takes no part has 0 bytes.

struct Requests {
  std::vector<Request> list;
  std::array<std::size_t, kLanes> made;
};

std::array<Requests, 2> pending;  // For each Space.
unsigned pending_warp;

// The units of this size that some lanes touch.
std::set<std::uint64_t> units_of(const Request& request, std::size_t first, std::size_t end, std::uint64_t unit) {
  std::set<std::uint64_t> units;
  for (std::size_t lane = first; lane < end; ++lane) {
    const auto [address, bytes] = request[lane];
    for (std::uint64_t at = address / unit; bytes > 0 && at * unit < address + bytes; ++at) units.insert(at);
  }
  return units;
}

void count_global(const Request& request) {
  machine().counters.global_bytes += std::ssize(units_of(request, 0, kLanes, 1));
  machine().counters.global_sectors += std::ssize(units_of(request, 0, kLanes, kSectorBytes));
}

// A pass serves a word from each bank, to as many lanes as could fill them all. Lanes may share a word.
void count_shared(const Request& request) {
  const std::size_t bytes = std::ranges::max(request, {}, &Access::bytes).bytes;
  const std::size_t together = std::min<std::size_t>(kLanes, kBanks * kBankBytes / bytes);
  ++machine().counters.shared_requests;
  for (std::size_t first = 0; first < kLanes; first += together) {
    std::array<int, kBanks> words{};
    for (const std::uint64_t word : units_of(request, first, first + together, kBankBytes)) ++words[word % kBanks];
    machine().counters.bank_conflicts += std::max(std::ranges::max(words) - 1, 0);
  }
}

}  // namespace

void settle_requests() {
  for (const Space space : {Space::global, Space::shared}) {
    Requests& requests = pending[static_cast<int>(space)];
    if (requests.list.empty()) continue;
    std::ranges::for_each(requests.list, space == Space::global ? count_global : count_shared);
    requests = {};
  }
}

}  // namespace ingot_emulator

void ingot_emulator_count(ingot_emulator::Space space, const volatile void* address, size_t bytes) {
  using namespace ingot_emulator;
  if (std::exchange(pending_warp, threadIdx.x / kLanes) != threadIdx.x / kLanes) settle_requests();
  Requests& requests = pending[static_cast<int>(space)];
  const unsigned lane = threadIdx.x % kLanes;
  const std::size_t number = requests.made[lane]++;
  if (number == requests.list.size()) requests.list.emplace_back();
  requests.list[number][lane] = {reinterpret_cast<std::uintptr_t>(address), bytes};
}
