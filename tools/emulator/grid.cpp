#include "tools/emulator/grid.h"

#include <bit>
#include <cfenv>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "tools/emulator/copies.h"
#include "tools/emulator/failure.h"
#include "tools/emulator/fiber.h"
#include "tools/emulator/requests.h"
#include "tools/emulator/shared_memory.h"

ingot_emulator::Position ingot_emulator_position;

namespace ingot_emulator {
namespace {

constexpr unsigned kMostWarps = kMostThreads / kLanes;

// Where the first thread to arrive is waiting.
struct Arrival {
  const WarpOperation* operation;  // Null if none is.
  Place place;
  unsigned thread;
};

// One warp runs at a time, until each of its lanes has returned or is at the block's barrier. That gives a missing
// barrier the most room to show, and means that the barrier is complete whenever the last warp has had its turn.
struct Scheduler {
  void (*run)(const char*);
  const char* arguments;
  bool reverse;
  char* stacks;
  Context host;
  cudaError_t error;
  char detail[512];

  // A plain loop runs the block's threads until one first waits. Only then are the members below set up.
  bool has_waited;
  unsigned warp;
  unsigned ready;                                    // The lanes of `warp` that can run.
  std::array<unsigned, kMostWarps> live, suspended;  // Lanes that have not returned; and those with a context.
  Arrival at_barrier, at_meeting;
  Meeting meeting;
  std::array<Context, kMostThreads> contexts;
};

Scheduler scheduler;
constexpr WarpOperation kBarrier = {"__syncthreads", nullptr};

unsigned& running_thread() { return ingot_emulator_position.thread.x; }
unsigned bit_of(unsigned thread) { return 1U << thread % kLanes; }

[[noreturn]] void leave_for(Context& context) {
  static Context dropped;
  switch_context(&dropped, &context);
  __builtin_unreachable();
}

void start_scheduling() {
  const unsigned current = running_thread();
  const unsigned first = scheduler.reverse ? 0 : current, end = scheduler.reverse ? current + 1 : blockDim.x;
  for (unsigned warp = 0; warp < kMostWarps; ++warp) {
    const auto lanes_below = [start = warp * kLanes](unsigned thread) {
      return thread <= start ? 0 : thread >= start + kLanes ? kAllLanes : bit_of(thread) - 1;
    };
    scheduler.live[warp] = lanes_below(end) & ~lanes_below(first);
  }
  scheduler.has_waited = true;
  scheduler.warp = current / kLanes;
  scheduler.ready = scheduler.live[scheduler.warp] & ~bit_of(current);
  scheduler.suspended = {};
  scheduler.at_barrier = scheduler.at_meeting = {};
  scheduler.meeting.lanes = 0;
}

[[noreturn]] void fault_apart(const Arrival& one, const Arrival& other) {
  running_thread() = one.thread;
  fault(cudaErrorLaunchFailure, "it waits at %s in %s:%d, but thread %u waits at %s in %s:%d", one.operation->name,
        one.place.file, one.place.line, other.thread, other.operation->name, other.place.file, other.place.line);
}

void arrive(Arrival& first, const WarpOperation& operation, Place place) {
  if (!scheduler.has_waited) start_scheduling();
  if (first.operation == nullptr) {
    first = {&operation, place, running_thread()};
  } else if (first.operation != &operation || first.place.line != place.line ||
             (first.place.file != place.file && std::strcmp(first.place.file, place.file) != 0)) {
    fault_apart({&operation, place, running_thread()}, first);
  }
}

// Finds lanes that can run, or ends the block.
[[gnu::noinline]] void release_lanes() {
  settle_requests();
  Meeting& meeting = scheduler.meeting;
  if (meeting.lanes != 0) {
    if (const unsigned absent = scheduler.live[scheduler.warp] & ~meeting.lanes) {
      scheduler.at_barrier.thread = scheduler.warp * kLanes + std::countr_zero(absent);
      fault_apart(scheduler.at_meeting, scheduler.at_barrier);
    }
    scheduler.at_meeting.operation->perform(meeting);
    scheduler.ready = meeting.lanes;
    scheduler.at_meeting = {};
    meeting.lanes = 0;
    return;
  }
  for (unsigned tried = 0; tried < kMostWarps; ++tried) {
    scheduler.warp += scheduler.reverse ? -1U : 1U;
    if (scheduler.warp >= kMostWarps) {
      scheduler.warp %= kMostWarps;
      scheduler.at_barrier = {};
    }
    scheduler.ready = scheduler.live[scheduler.warp];
    if (scheduler.ready != 0) return;
  }
  leave_for(scheduler.host);
}

// Makes the next thread the running one, and says whether it has a context to resume.
bool choose_thread() {
  if (scheduler.ready == 0) release_lanes();
  const unsigned lane = scheduler.reverse ? std::bit_width(scheduler.ready) - 1 : std::countr_zero(scheduler.ready);
  scheduler.ready &= ~bit_of(lane);
  running_thread() = scheduler.warp * kLanes + lane;
  return (scheduler.suspended[scheduler.warp] & bit_of(lane)) != 0;
}

// A thread that has returned leaves its stack to the next, unless that one already has its own.
[[noreturn]] void retire_thread() {
  for (;;) {
    scheduler.live[scheduler.warp] &= ~bit_of(running_thread());
    if (choose_thread()) leave_for(scheduler.contexts[running_thread()]);
    scheduler.run(scheduler.arguments);
  }
}

[[noreturn]] void enter_thread() {
  scheduler.run(scheduler.arguments);
  retire_thread();
}

[[noreturn]] void enter_block() {
  const unsigned threads = blockDim.x, step = scheduler.reverse ? -1U : 1U;
  for (unsigned thread = running_thread(); thread < threads; thread += step) {
    running_thread() = thread;
    scheduler.run(scheduler.arguments);
    if (scheduler.has_waited) retire_thread();
  }
  leave_for(scheduler.host);
}

// A thread starts at most once in a block, so the stack with its number is free.
Context& prepare_running_thread(void (*entry)()) {
  Context& context = scheduler.contexts[running_thread()];
  prepare_context(context, scheduler.stacks, running_thread(), entry);
  return context;
}

void suspend() {
  const unsigned thread = running_thread();
  scheduler.suspended[scheduler.warp] |= bit_of(thread);
  if (!choose_thread()) prepare_running_thread(enter_thread);
  if (running_thread() != thread) switch_context(&scheduler.contexts[thread], &scheduler.contexts[running_thread()]);
}

}  // namespace

std::string_view name_of(const Kernel& kernel) {
  std::string_view name = kernel.signature;
  name = name.substr(0, name.rfind(']'));
  return name.substr(name.find_last_of(" &:") + 1);
}

void run_grid(const Kernel& kernel, const char* arguments, unsigned blocks, unsigned threads, bool reverse) {
  if (scheduler.stacks == nullptr) scheduler.stacks = reserve_stacks(kMostThreads);
  scheduler.run = kernel.run;
  scheduler.arguments = arguments;
  scheduler.reverse = reverse;
  scheduler.error = cudaSuccess;
  Position& position = ingot_emulator_position;
  position.blocks.x = blocks;
  position.threads.x = threads;
  forget_shared_objects();

  // A GPU takes no notice of the host's rounding, traps or flushing of denormals.
  std::fenv_t environment;
  std::fegetenv(&environment);
  std::fesetenv(FE_DFL_ENV);
  bool overran = false;
  for (unsigned i = 0; i < blocks && scheduler.error == cudaSuccess && !overran; ++i) {
    ++position.block_serial;
    position.block.x = reverse ? blocks - 1 - i : i;
    position.thread.x = reverse ? threads - 1 : 0;
    scheduler.has_waited = false;
    switch_context(&scheduler.host, &prepare_running_thread(enter_block));
    settle_requests();
    forget_copies();
    overran = !shared_guards_are_whole();
  }
  std::fesetenv(&environment);

  if (scheduler.error == cudaSuccess && !overran) return;
  const std::string name(name_of(kernel));
  if (scheduler.error == cudaSuccess) {
    fail(cudaErrorIllegalAddress, "kernel %s, block %u: a thread wrote outside an object in shared memory",
         name.c_str(), blockIdx.x);
  }
  fail(scheduler.error, "kernel %s, block %u, thread %u: %s", name.c_str(), blockIdx.x, threadIdx.x, scheduler.detail);
}

void fault(cudaError_t error, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(scheduler.detail, sizeof scheduler.detail, format, arguments);
  va_end(arguments);
  scheduler.error = error;
  leave_for(scheduler.host);
}

void meet_warp(const WarpOperation& operation, void* record, Place place) {
  arrive(scheduler.at_meeting, operation, place);
  scheduler.meeting.lanes |= bit_of(running_thread());
  scheduler.meeting.records[running_thread() % kLanes] = record;
  suspend();
}

}  // namespace ingot_emulator

void ingot_emulator_sync_block(ingot_emulator::Place place) {
  using namespace ingot_emulator;
  arrive(scheduler.at_barrier, kBarrier, place);
  suspend();
}
