// Device memory, shared memory and copies.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "tests/emulator/support.h"

namespace {

struct alignas(16) Quad {
  float lanes[4];
};

template <typename T>
INGOT_KERNEL read_one(T* from) {
  [[maybe_unused]] const auto value = *global(from);
}

template <size_t count>
struct Floats {
  float values[count];
};

INGOT_KERNEL read_then_write_shared(float* out, int32_t index) {
  float* values = shared<Floats<4>>().values;
  *global(out + blockIdx.x) = values[0];
  values[index] = 1;
}

// No one block uses both.
template <size_t count>
INGOT_KERNEL use_two_objects() {
  (blockIdx.x == 0 ? shared<Floats<8192>>().values[0] : shared<Floats<count>>().values[0]) = 1;
}

}  // namespace

TEST_CASE("the host cannot read device memory") {
  restart();
  const volatile int* pointer = allocate<int>(1);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    std::signal(SIGBUS, SIG_DFL);
    _exit(*pointer);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
}

TEST_CASE("a kernel reaches only the live allocations of its device") {
  restart();
  float* floats = allocate<float>(7);
  const float on_host = 0;
  const auto read_float = [](const float* from) { return run<read_one<const volatile float>>(1, 1, from); };
  ok(read_float(floats + 6));
  ok(run<read_one<Quad>>(1, 1, floats));
  SUBCASE("after") { fails(read_float(floats + 7), cudaErrorIllegalAddress, "offset 28 in an allocation of 28"); }
  SUBCASE("before") { fails(read_float(floats - 1), cudaErrorIllegalAddress, "4 bytes at offset -4"); }
  SUBCASE("across") { fails(run<read_one<Quad>>(1, 1, floats + 4), cudaErrorIllegalAddress, "16 bytes at offset 16"); }
  SUBCASE("misaligned") { fails(run<read_one<Quad>>(1, 1, floats + 2), cudaErrorMisalignedAddress, "to 16 bytes"); }
  SUBCASE("host") { fails(read_float(&on_host), cudaErrorIllegalAddress, "not device memory"); }
  SUBCASE("null") { fails(read_float(nullptr), cudaErrorIllegalAddress, "0x0, which is not device memory"); }
  SUBCASE("freed") {
    ok(cudaFree(floats));
    allocate<float>(7);
    fails(read_float(floats), cudaErrorIllegalAddress, "freed");
  }
  SUBCASE("another device's") {
    ok(cudaSetDevice(1));
    fails(cudaFree(floats), cudaErrorInvalidValue, "memory of device 0");
    fails(read_float(floats), cudaErrorIllegalAddress, "memory of device 0, not of device 1");
    ok(cudaSetDevice(0));
    ok(read_float(floats));
  }
}

TEST_CASE("fresh memory is poisoned, and shared memory is guarded and limited") {
  restart();
  CHECK(std::isnan(download(allocate<double>(1), 1)[0]));
  float* out = upload<float>({0, 0});
  ok(run<read_then_write_shared>(2, 1, out, 0));
  for (const float value : download(out, 2)) CHECK(std::isnan(value));
  ok(run<use_two_objects<4096>>(2, 1));
  SUBCASE("after") { fails(run<read_then_write_shared>(2, 1, out, 4), cudaErrorIllegalAddress, "wrote outside"); }
  SUBCASE("before") { fails(run<read_then_write_shared>(2, 1, out, -1), cudaErrorIllegalAddress, "wrote outside"); }
  SUBCASE("too much") { fails(run<use_two_objects<4097>>(2, 1), cudaErrorLaunchOutOfResources, "49156 bytes"); }
}

TEST_CASE("copies check their direction and range") {
  restart();
  int *device = upload<int>({1, 2, 3, 4}), host[4] = {};
  fails(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue, "destination is in device memory");
  fails(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue, "source is in host memory");
  fails(cudaMemcpy(host, device + 1, 16, cudaMemcpyDeviceToHost), cudaErrorInvalidValue, "source is out of bounds");
  fails(cudaMemcpy(device, device + 1, 8, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue, "overlap");
  fails(cudaMemsetAsync(device, 0, 17), cudaErrorInvalidValue, "cudaMemsetAsync: the destination is out of bounds");
  fails(cudaFree(device + 1), cudaErrorInvalidValue, "not the start");
  ok(cudaMemcpy(device, device + 2, 8, cudaMemcpyDefault));
  ok(cudaMemset(device + 3, 1, 4));
  CHECK(download(device, 4) == std::vector{3, 4, 3, 0x01010101});
  ok(cudaFree(device));
  fails(cudaFree(device), cudaErrorInvalidValue, "freed");
}

TEST_CASE("memory runs out at the limit") {
  restart();
  void* pointer = nullptr;
  fails(cudaMalloc(&pointer, size_t{1} << 45), cudaErrorMemoryAllocation, "INGOT_EMULATOR_MEGABYTES");
  restart("INGOT_EMULATOR_MEGABYTES", "1");
  char* all = allocate<char>(1 << 20);
  fails(cudaMalloc(&pointer, 1), cudaErrorMemoryAllocation, "0 are left");
  ok(cudaFree(all));
  allocate<char>(5);
  CHECK(ingot_emulator_read_counters().live_allocations == 1);
  CHECK(ingot_emulator_read_counters().live_bytes == 5);
}
