#include "tools/emulator/failure.h"

#include <cstdarg>
#include <cstdio>

namespace ingot_emulator {

void fail(cudaError_t error, const char* format, ...) {
  char detail[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(detail, sizeof detail, format, arguments);
  va_end(arguments);
  throw Failure{error, detail};
}

}  // namespace ingot_emulator
