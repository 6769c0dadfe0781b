// The emulator's __half: bits that WMMA can multiply, with no arithmetic of their own.
#pragma once

struct __half {  // NOLINT(bugprone-reserved-identifier)
  unsigned short bits;
};
