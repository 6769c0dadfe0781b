#include "tools/emulator/settings.h"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "tools/emulator/failure.h"

namespace ingot_emulator {
namespace {

std::string variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

std::uint64_t number_in(const char* name, std::uint64_t otherwise, unsigned most) {
  const std::string text = variable(name);
  if (text.empty()) return otherwise;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number > most) {
    fail(cudaErrorInitializationError, "%s is '%s'; set it to a whole number up to %u", name, text.c_str(), most);
  }
  return number;
}

}  // namespace

Settings read_settings() {
  if (sizeof(void*) < 8) fail(cudaErrorNoDevice, "the emulator needs a 64-bit machine");
  const std::string order = variable("INGOT_EMULATOR_ORDER");
  if (!order.empty() && order != "forward" && order != "reverse") {
    fail(cudaErrorInitializationError, "INGOT_EMULATOR_ORDER is '%s'; set it to forward or reverse", order.c_str());
  }
  const std::uint64_t machine_bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return {.devices = static_cast<int>(number_in("INGOT_EMULATOR_DEVICES", 2, 64)),
          .memory_bytes = number_in("INGOT_EMULATOR_MEGABYTES", machine_bytes / 2 >> 20, 1 << 24) << 20,
          .reverse = order == "reverse"};
}

}  // namespace ingot_emulator
