// A shared object that is built as a model is, and finds the emulator in the program that loads it.
#include <dlfcn.h>

#include "tests/emulator/support.h"

TEST_CASE("a shared object in C and C++17 runs under the undefined-behaviour sanitizer, and can be unloaded") {
  restart();
  void* module = dlopen(INGOT_TEST_MODULE, RTLD_NOW | RTLD_LOCAL);
  REQUIRE_MESSAGE(module != nullptr, std::string(dlerror()));
  const auto sum = reinterpret_cast<cudaError_t (*)(const unsigned*, unsigned*)>(dlsym(module, "sum_of_1024"));
  std::vector<unsigned> values(1024);
  for (unsigned i = 0; i < values.size(); ++i) values[i] = i;
  unsigned total = 0;
  ok(sum(values.data(), &total));
  CHECK(total == 1023 * 1024 / 2);
  CHECK(ingot_emulator_read_counters().kernel_launches == 1);
  dlclose(module);
  CHECK(dlopen(INGOT_TEST_MODULE, RTLD_NOW | RTLD_NOLOAD) == nullptr);
}
