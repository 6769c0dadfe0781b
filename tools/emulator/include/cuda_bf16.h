// The emulator's __nv_bfloat16: bits that WMMA can multiply, with no arithmetic of their own.
#pragma once

struct __nv_bfloat16 {  // NOLINT(bugprone-reserved-identifier)
  unsigned short bits;
};
