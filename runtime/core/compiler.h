// Stops a compiler that could not build the runtime, before it reaches anything else to complain of.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#error "cl cannot build this model: use clang-cl, which Visual Studio installs as 'C++ Clang tools for Windows'"
#endif
#if defined(_WIN32) && !defined(_WIN64)
#error "on Windows, this model needs x86-64 or Arm64"
#endif
