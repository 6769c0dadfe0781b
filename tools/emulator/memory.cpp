#include "tools/emulator/memory.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tools/emulator/failure.h"
#include "tools/emulator/grid.h"

ingot_emulator::Allocation ingot_emulator_allocations[ingot_emulator::kSlots];

namespace ingot_emulator {
namespace {

constexpr std::size_t kAlignment = 256;

// A program on x86-64 cannot use an address with any of its top 8 bits set. AArch64 ignores those, but gives every
// address with the next bit set to the operating system. The top bit stays clear, so that pointers are positive.
constexpr unsigned kFirstSlot = 0x0180, kEndOfSlots = 0x8000, kSlotMark = 0x0080;

struct Owned {
  Allocation allocation;
  int device;
};

struct Heap {
  std::map<unsigned, Owned> live;
  std::uint64_t bytes = 0;
  unsigned last_slot = kEndOfSlots;
  int exposed_device = 0;
};

// It is never destroyed, since a static destructor may free device memory.
Heap& heap() {
  static Heap& instance = *new Heap;
  return instance;
}

bool is_device_slot(std::uint64_t slot) { return slot >= kFirstSlot && slot < kEndOfSlots && (slot & kSlotMark) != 0; }

// Slots are taken in rotation, so that a stale pointer stays invalid for as long as possible.
unsigned take_slot() {
  unsigned& slot = heap().last_slot;
  for (unsigned tried = 0; tried < kEndOfSlots; ++tried) {
    slot = (slot + 1) % kEndOfSlots;
    if (is_device_slot(slot) && !heap().live.contains(slot)) return slot;
  }
  fail(cudaErrorMemoryAllocation, "out of memory: the emulator holds no more than %zu allocations", heap().live.size());
}

// An offset this large is a small negative one from the next slot.
std::uint64_t slot_of(std::uint64_t address) { return (address + kOffsetMask / 2) >> kOffsetBits; }

// It owns no memory, since a kernel's fault does not unwind the stack.
using Complaint = std::array<char, 160>;

// Why the device cannot use this range, or an empty text if it can.
Complaint complaint_about(int device, std::uint64_t address, std::size_t bytes) {
  Complaint text = {};
  const std::uint64_t slot = slot_of(address), offset = address - (slot << kOffsetBits);
  const auto found = heap().live.find(slot);
  if (!is_device_slot(slot)) {
    std::snprintf(text.data(), text.size(), "is at 0x%llx, which is not device memory",
                  static_cast<unsigned long long>(address));
  } else if (found == heap().live.end()) {
    std::snprintf(text.data(), text.size(), "is in memory that has been freed");
  } else if (found->second.device != device) {
    std::snprintf(text.data(), text.size(), "is in the memory of device %d, not of device %d", found->second.device,
                  device);
  } else if (const std::uint64_t size = found->second.allocation.bytes; offset > size || bytes > size - offset) {
    std::snprintf(text.data(), text.size(), "is out of bounds: %zu bytes at offset %lld in an allocation of %llu",
                  bytes, static_cast<long long>(offset), static_cast<unsigned long long>(size));
  }
  return text;
}

void publish(unsigned slot, const Owned& owned) {
  ingot_emulator_allocations[slot] = owned.device == heap().exposed_device ? owned.allocation : Allocation{};
}

void release_slot(unsigned slot) {
  const Allocation allocation = heap().live.at(slot).allocation;
  std::free(allocation.memory);
  heap().bytes -= allocation.bytes;
  heap().live.erase(slot);
  ingot_emulator_allocations[slot] = {};
}

}  // namespace

bool is_device_pointer(const void* pointer) { return is_device_slot(slot_of(address_of(pointer))); }

void* allocate(int device, std::size_t bytes, std::uint64_t limit_bytes) {
  if (const unsigned long long left = limit_bytes - heap().bytes; bytes > left) {
    fail(cudaErrorMemoryAllocation,
         "out of memory: %zu bytes were asked for and %llu are left; INGOT_EMULATOR_MEGABYTES sets the limit", bytes,
         left);
  }
  const unsigned slot = take_slot();
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, bytes) != 0) {
    fail(cudaErrorMemoryAllocation, "out of memory: this machine cannot spare %zu bytes", bytes);
  }
  std::memset(memory, kPoisonByte, bytes);
  publish(slot, heap().live[slot] = {{static_cast<char*>(memory), bytes}, device});
  heap().bytes += bytes;
  return reinterpret_cast<void*>(std::uint64_t{slot} << kOffsetBits);
}

void check_can_release(int device, const void* pointer) {
  resolve(device, pointer, 0, "the pointer");
  if ((address_of(pointer) & kOffsetMask) != 0) {
    fail(cudaErrorInvalidValue, "the pointer is not the start of an allocation");
  }
}

void release(const void* pointer) { release_slot(slot_of(address_of(pointer))); }

void release_everything() {
  while (!heap().live.empty()) release_slot(heap().live.begin()->first);
}

char* resolve(int device, const void* pointer, std::size_t bytes, const char* what) {
  const std::uint64_t address = address_of(pointer);
  const Complaint complaint = complaint_about(device, address, bytes);
  if (complaint[0] != '\0') fail(cudaErrorInvalidValue, "%s %s", what, complaint.data());
  return heap().live.at(slot_of(address)).allocation.memory + (address & kOffsetMask);
}

void expose_to_kernels(int device) {
  if (heap().exposed_device == device) return;
  heap().exposed_device = device;
  for (const auto& [slot, owned] : heap().live) publish(slot, owned);
}

MemoryInUse memory_in_use() { return {std::ssize(heap().live), static_cast<long long>(heap().bytes)}; }

}  // namespace ingot_emulator

void ingot_emulator_bad_access(uint64_t address, size_t bytes, size_t alignment) {
  using namespace ingot_emulator;
  const Complaint complaint = complaint_about(heap().exposed_device, address, bytes);
  if (complaint[0] != '\0') fault(cudaErrorIllegalAddress, "an access %s", complaint.data());
  fault(cudaErrorMisalignedAddress, "an access at offset %llu of an allocation is not aligned to %zu bytes",
        static_cast<unsigned long long>(address & kOffsetMask), alignment);
}
