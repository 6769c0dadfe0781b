#include "tools/emulator/copies.h"

#include <ingot_emulator_ptx.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tools/emulator/grid.h"
#include "tools/emulator/memory.h"
#include "tools/emulator/shared_memory.h"

namespace ingot_emulator {
namespace {

constexpr std::size_t kChunkBytes = 16;

struct Copy {
  void* to;
  const void* from;
  int group;
};

struct Queue {
  std::vector<Copy> copies;
  int groups = 0;  // How many have been committed.
};

std::array<Queue, kMostThreads> queues;
bool has_copies = false;
// By address. All objects in shared memory lie within this many chunks.
std::array<bool, (1 << 20) / kChunkBytes> in_flight;

bool& is_in_flight(const void* chunk) { return in_flight[address_of(chunk) / kChunkBytes % in_flight.size()]; }

void require_shared(const void* memory, std::size_t bytes) {
  if (address_of(memory) % bytes != 0)
    fault(cudaErrorMisalignedAddress, "an access to shared memory is not aligned to its %zu bytes", bytes);
  if (!is_within_shared_object(memory, bytes))
    fault(cudaErrorIllegalAddress, "an access is not within one object in shared memory");
}

}  // namespace

void forget_copies() {
  if (!has_copies) return;
  for (Queue& queue : queues) {
    for (const Copy& copy : queue.copies) is_in_flight(copy.to) = false;
    queue.copies.clear();
    queue.groups = 0;
  }
  has_copies = false;
}

}  // namespace ingot_emulator

using namespace ingot_emulator;

void ingot_emulator_copy_async(void* to, const void* from) {
  require_shared(to, kChunkBytes);
  if (is_in_flight(to)) fault(cudaErrorLaunchFailure, "it copies over a copy that has not been waited for");
  is_in_flight(to) = has_copies = true;
  std::memset(to, kPoisonByte, kChunkBytes);
  Queue& queue = queues[threadIdx.x];
  queue.copies.push_back({to, from, queue.groups});
}

void ingot_emulator_commit_copies() { ++queues[threadIdx.x].groups; }

void ingot_emulator_wait_for_copies(int pending) {
  Queue& queue = queues[threadIdx.x];
  const auto end =
      std::ranges::find_if(queue.copies, [&](const Copy& copy) { return copy.group >= queue.groups - pending; });
  for (auto copy = queue.copies.begin(); copy != end; ++copy) {
    copy->from != nullptr ? std::memcpy(copy->to, copy->from, kChunkBytes) : std::memset(copy->to, 0, kChunkBytes);
    is_in_flight(copy->to) = false;
  }
  queue.copies.erase(queue.copies.begin(), end);
}

void ingot_emulator_check_shared(const void* from, size_t bytes) {
  require_shared(from, bytes);
  if (is_in_flight(from)) fault(cudaErrorLaunchFailure, "it reads shared memory before its copy has been waited for");
}
