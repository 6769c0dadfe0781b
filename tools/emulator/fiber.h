// Stacks, and switching between them.
#pragma once

#include <cstddef>

#if !defined(__x86_64__) && !defined(__aarch64__)
#define INGOT_EMULATOR_UCONTEXT
#endif
#ifdef INGOT_EMULATOR_UCONTEXT
#include <ucontext.h>
#endif

namespace ingot_emulator {

#ifdef INGOT_EMULATOR_UCONTEXT
using Context = ucontext_t;

inline void switch_context(Context* save, Context* resume) { swapcontext(save, resume); }
#else
// The stack pointer. The registers are saved above it.
using Context = void*;

void switch_context(Context* save, Context* resume) __asm__("ingot_switch_context");
#endif

// Reserves `count` stacks, which last as long as the process. Their pages cost nothing until they are touched.
char* reserve_stacks(std::size_t count);

// Makes `context` start `entry`, which must not return, on one of those stacks.
void prepare_context(Context& context, char* stacks, std::size_t index, void (*entry)());

}  // namespace ingot_emulator
