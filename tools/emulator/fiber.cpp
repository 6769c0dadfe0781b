#include "tools/emulator/fiber.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "tools/emulator/failure.h"

// Only what a function must preserve is saved. All fibers share one floating-point mode.
#if defined(INGOT_EMULATOR_UCONTEXT)
#elif defined(__x86_64__)
constexpr int kFrameWords = 8, kReturnWord = 6;  // The last word stands for the entry's own return address.
__asm__(R"(
  .pushsection .text
  .p2align 4
  .globl ingot_switch_context
  .hidden ingot_switch_context
  .type ingot_switch_context, @function
ingot_switch_context:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq (%rsi), %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
  .size ingot_switch_context, . - ingot_switch_context
  .popsection
)");
#else
constexpr int kFrameWords = 20, kReturnWord = 1;
__asm__(R"(
  .pushsection .text
  .p2align 4
  .globl ingot_switch_context
  .hidden ingot_switch_context
  .type ingot_switch_context, %function
ingot_switch_context:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  ldr x2, [x1]
  mov sp, x2
  ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret
  .size ingot_switch_context, . - ingot_switch_context
  .popsection
)");
#endif

namespace ingot_emulator {
namespace {

// A GPU's thread has at most 512 KiB. The gap that catches an overflow is a whole number of pages on any machine, and
// the total is an odd number of gaps so that the stacks spread over the sets of the TLB.
constexpr std::size_t kGapBytes = 64 << 10, kStackBytes = 640 << 10, kStackStride = kGapBytes + kStackBytes;

}  // namespace

char* reserve_stacks(std::size_t count) {
  void* memory = mmap(nullptr, count * kStackStride, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail(cudaErrorLaunchOutOfResources, "there is no address space for the threads' stacks");
  char* stacks = static_cast<char*>(memory);
  for (std::size_t i = 0; i < count; ++i) {
    if (mprotect(stacks + i * kStackStride + kGapBytes, kStackBytes, PROT_READ | PROT_WRITE) != 0) {
      munmap(memory, count * kStackStride);
      fail(cudaErrorLaunchOutOfResources, "there is no memory for the threads' stacks");
    }
  }
  return stacks;
}

void prepare_context(Context& context, char* stacks, std::size_t index, void (*entry)()) {
  char* bottom = stacks + index * kStackStride + kGapBytes;
  // If all began at the end of a page, they would compete for the same few sets of the cache.
  const std::size_t bytes = kStackBytes - index * 7 % 1024 * 64;
#ifdef INGOT_EMULATOR_UCONTEXT
  getcontext(&context);
  context.uc_stack.ss_sp = bottom;
  context.uc_stack.ss_size = bytes;
  context.uc_link = nullptr;
  makecontext(&context, entry, 0);
#else
  std::uintptr_t* frame = reinterpret_cast<std::uintptr_t*>(bottom + bytes) - kFrameWords;
  std::fill_n(frame, kFrameWords, 0);
  frame[kReturnWord] = reinterpret_cast<std::uintptr_t>(entry);
  context = frame;
#endif
}

}  // namespace ingot_emulator
