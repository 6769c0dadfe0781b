// What a library asks of the assembler and the linker, for each format of object file.
#pragma once

#include "../core/platform.h"

// Defines the array `name` as the bytes of a file. As literals they would take minutes to compile.
#if defined(__APPLE__)
#define INGOT_INCLUDE_BYTES(name, file) \
  ".pushsection __TEXT,__const\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.popsection"
#elif defined(__wasm__)
#define INGOT_INCLUDE_BYTES(name, file) \
  ".section .rodata." name ",\"\",@\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.size " name ", . - " name "\n.text"
#elif defined(_WIN32)
#define INGOT_INCLUDE_BYTES(name, file) \
  ".section .rdata$" name ",\"dr\"\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.text"
#else
#define INGOT_INCLUDE_BYTES(name, file) \
  ".pushsection .rodata." name ",\"a\"\n.p2align 6\n" name ":\n.incbin \"" file "\"\n.popsection"
#endif
#define INGOT_LINK_WEIGHTS(name, file)       \
  __asm__(INGOT_INCLUDE_BYTES(#name, file)); \
  extern "C" INGOT_HIDDEN const char name[] __asm__(#name)  // NOLINT(bugprone-macro-parentheses)

// Has a DLL export a function. The model's header then needs no attribute, and serves every kind of library.
#define INGOT_EXPORT_FROM_DLL(name) __asm__(".section .drectve,\"yn\"\n.ascii \" -export:" #name "\"\n.text")
