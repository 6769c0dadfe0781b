// The thread's floating-point environment: rounding, flushing of denormals, traps and exception flags.
#pragma once

#include "../core/scalar.h"

namespace ingot_runtime {
namespace {

// The whole environment, as the bits of the processor's registers. The constants pick out its parts.
#if defined(__SSE2__)
constexpr uint64_t kFlagBits = 0x3f, kFlushBits = 0x8040, kTrapBits = 0x1f80, kNoTraps = kTrapBits;

inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlagBits = uint64_t{0xffffffff} << 32, kFlushBits = 1 << 24, kTrapBits = 0x9f00, kNoTraps = 0;

inline uint64_t float_mode() {
  uint64_t control = 0, flags = 0;
  __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(control), "=r"(flags));
  return flags << 32 | control;
}
inline void set_float_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(mode & ~kFlagBits), "r"(mode >> 32));
}
#elif defined(__ARM_FP)
constexpr uint64_t kFlagBits = 0xf800009f, kFlushBits = 1 << 24, kTrapBits = 0x9f00, kNoTraps = 0;

inline uint64_t float_mode() {
  uint32_t mode = 0;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { __asm__ volatile("vmsr fpscr, %0" : : "r"(static_cast<uint32_t>(mode))); }
#else
constexpr uint64_t kFlagBits = 0, kFlushBits = 0, kTrapBits = 0, kNoTraps = 0;

inline uint64_t float_mode() { return 0; }
inline void set_float_mode(uint64_t) {}
#endif

// A call never traps, since the spare lanes of a vector may divide zero by zero.
inline uint64_t mode_for_call(uint64_t callers, bool flush_denormals) {
  return (callers & ~kTrapBits) | kNoTraps | (flush_denormals ? kFlushBits : 0);
}

// Sets a mode for its lifetime, and then puts back all that it found. Writing is slow, and is seldom needed.
class FloatScope {
 public:
  FloatScope(uint64_t found, uint64_t wanted) : found_(found) {
    if (((found ^ wanted) & ~kFlagBits) != 0) set_float_mode(wanted);
  }
  FloatScope(const FloatScope&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;
  ~FloatScope() {
    if (float_mode() != found_) set_float_mode(found_);
  }

 private:
  uint64_t found_;
};

}  // namespace
}  // namespace ingot_runtime
