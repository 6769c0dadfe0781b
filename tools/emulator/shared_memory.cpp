#include "tools/emulator/shared_memory.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "tools/emulator/grid.h"
#include "tools/emulator/memory.h"

namespace ingot_emulator {
namespace {

constexpr std::size_t kMostSharedBytes = 48 << 10, kMostObjects = 64, kMostAlignment = 1024, kGuardBytes = 512;

struct Claim {
  const SharedObject* object;
  char* memory;
  std::size_t bytes;
};

// The objects that any block of the launch has used so far.
struct Arena {
  std::array<Claim, kMostObjects> claims;
  std::size_t count;
  std::size_t bytes_on_gpu, end;
  alignas(2 * kMostAlignment) char memory[kMostSharedBytes + kMostObjects * (2 * kGuardBytes + 3 * kMostAlignment)];
};

Arena arena;

std::span<Claim> claims() { return {arena.claims.data(), arena.count}; }

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Another NaN than fresh memory's, so that a stray read spoils results and a stray copy of poison is seen.
constexpr auto kGuard = [] {
  std::array<std::uint16_t, kGuardBytes / 2> guard;
  guard.fill(0xfffe);
  return guard;
}();

Claim& add_claim(const SharedObject* object, std::size_t bytes, std::size_t alignment) {
  arena.bytes_on_gpu = round_up(arena.bytes_on_gpu, alignment) + bytes;
  if (arena.bytes_on_gpu > kMostSharedBytes) {
    fault(cudaErrorLaunchOutOfResources, "the kernel uses %zu bytes of shared memory, and may have %zu",
          arena.bytes_on_gpu, kMostSharedBytes);
  }
  if (arena.count == kMostObjects || alignment > kMostAlignment) {
    fault(cudaErrorNotSupported, "the emulator holds up to %zu objects in shared memory, aligned to at most %zu bytes",
          kMostObjects, kMostAlignment);
  }
  // An odd multiple of the alignment, so that code which counts on more is caught.
  const std::size_t start = round_up(arena.end + kGuardBytes, 2 * alignment) + alignment;
  arena.end = start + bytes + kGuardBytes;
  char* memory = arena.memory + start;
  std::memcpy(memory - kGuardBytes, kGuard.data(), kGuardBytes);
  std::memcpy(memory + bytes, kGuard.data(), kGuardBytes);
  return arena.claims[arena.count++] = {object, memory, bytes};
}

}  // namespace

void forget_shared_objects() { arena.count = arena.bytes_on_gpu = arena.end = 0; }

bool shared_guards_are_whole() {
  return std::ranges::all_of(claims(), [](const Claim& claim) {
    return std::memcmp(claim.memory - kGuardBytes, kGuard.data(), kGuardBytes) == 0 &&
           std::memcmp(claim.memory + claim.bytes, kGuard.data(), kGuardBytes) == 0;
  });
}

bool is_within_shared_object(const void* memory, std::size_t bytes) {
  return std::ranges::any_of(claims(), [&](const Claim& claim) {
    const std::uint64_t offset = address_of(memory) - address_of(claim.memory);
    return offset <= claim.bytes && bytes <= claim.bytes - offset;
  });
}

}  // namespace ingot_emulator

void ingot_emulator_claim_shared(ingot_emulator::SharedObject* object, size_t bytes, size_t alignment) {
  using namespace ingot_emulator;
  const auto found = std::ranges::find(claims(), object, &Claim::object);
  const Claim& claim = found != claims().end() ? *found : add_claim(object, bytes, alignment);
  std::memset(claim.memory, kPoisonByte, bytes);
  *object = {claim.memory, ingot_emulator_position.block_serial};
}
