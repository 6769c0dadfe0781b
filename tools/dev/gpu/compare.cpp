// compare LIBRARY [REFERENCE DEVICE SECONDS TOLERANCE]: loads a compiled model, and checks each graph against the same
// model compiled for the CPU. Unless SECONDS is 0, the tensors are on the device, and a graph that passes is timed.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

#include "net.h"

namespace {

constexpr int kCalls = 3;  // The second records a CUDA graph, and the third replays it.
double tolerance = 0;      // Of an array's largest value.
constexpr int kOpenSize = 5, kMemcpyDefault = 4, kStreamNonBlocking = 1;

[[noreturn]] void fail(const char* what, const char* why) { std::fprintf(stderr, "%s: %s\n", what, why), std::exit(1); }
double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// The CUDA runtime is reached through the library too, so this program needs none of the toolkit's files.
struct Library {
  template <class Result, class... Arguments>
  Result get(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(code, name))(arguments...);
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int status = get<int>(name, arguments...))
      fail(name, name[0] == 'c' ? get<char*>("cudaGetErrorString", status) : get<char*>("net_error", model));
  }
  void* code;
  net_model* model = nullptr;
};

size_t bytes_of(const net_tensor_description& tensor, const std::vector<int64_t>& sizes) {
  size_t bytes = std::max(1, std::atoi(tensor.dtype + std::strcspn(tensor.dtype, "123456789")) / 8);
  for (int i = 0; i < tensor.rank; ++i) bytes *= tensor.shape[i] < 0 ? sizes[-1 - tensor.shape[i]] : tensor.shape[i];
  return bytes;
}

template <class Real>
bool are_close(const void* got, const void* wanted, size_t bytes) {
  const Real *first = static_cast<const Real*>(wanted), *last = first + bytes / sizeof(Real);
  const auto [least, most] = std::minmax_element(first, last);
  const auto is_close = [limit = tolerance * std::max(-*least, *most)](Real a, Real b) { return fabs(a - b) <= limit; };
  return std::equal(first, last, static_cast<const Real*>(got), is_close);
}

// As `ingot check` does, this allows four units in the last place of the largest. An infinity or a NaN is far off.
bool are_close_halves(const void* got, const void* wanted, size_t bytes, int fraction_bits) {
  const auto value = [=](const void* halves, size_t at) {
    const int bits = static_cast<const uint16_t*>(halves)[at], one = 1 << fraction_bits;
    const int exponent = (bits & 0x7fff) / one;
    return std::ldexp((bits % one + (exponent > 0 ? one : 0)) * (bits >= 0x8000 ? -1.0 : 1.0), std::max(exponent, 1));
  };
  double largest = 0, error = 0;
  for (size_t at = 0; at < bytes / 2; ++at) {
    largest = std::max(largest, std::fabs(value(wanted, at)));
    error = std::max(error, std::fabs(value(got, at) - value(wanted, at)));
  }
  return error <= std::ldexp(4 * largest, -fraction_bits);
}

void check(const Library& library, const Library& reference, int index, double seconds, void* stream) {
  const net_graph_description& graph = library.get<net_model_description*>("net_info")->graphs[index];
  std::vector<int64_t> sizes(graph.dim_count, kOpenSize);
  library.call("net_sizes", index, sizes.data());
  std::vector<int64_t> wanted_sizes = sizes;
  const int inputs = graph.input_count, count = inputs + graph.output_count;
  std::vector<void*> wanted(count), got(count), on_device(count);
  for (int i = 0; i < count; ++i) {
    const net_tensor_description& tensor = i < inputs ? graph.inputs[i] : graph.outputs[i - inputs];
    const size_t bytes = bytes_of(tensor, sizes);
    wanted[i] = std::calloc(bytes, 1);
    for (size_t at = 0; at < bytes / 4; ++at) {
      // A pair of f16, each below 1 in size.
      if (std::strcmp(tensor.dtype, "f16") == 0)
        static_cast<uint32_t*>(wanted[i])[at] = (mrand48() & 0x8bff8bff) | 0x30003000;
      else if (tensor.dtype[0] == 'f')
        static_cast<float*>(wanted[i])[at] = drand48() * 2 - 1;
      if (tensor.dtype[0] == 'i' && at % 2 == 0) static_cast<int32_t*>(wanted[i])[at] = lrand48() % 2;
    }
    got[i] = std::memcpy(std::malloc(bytes), wanted[i], bytes);
    if (stream) library.call("cudaMalloc", &on_device[i], bytes);
    if (stream) library.call("cudaMemcpy", on_device[i], got[i], bytes, kMemcpyDefault);
  }
  if (stream) library.call("cudaDeviceSynchronize");
  const auto call = [&] {
    if (!stream) return library.call("net_call", library.model, index, sizes.data(), got.data(), &got[inputs]);
    library.call("net_call_async", library.model, index, sizes.data(), on_device.data(), &on_device[inputs], stream);
    library.call("cudaStreamSynchronize", stream);
  };
  for (int i = 0; i < kCalls; ++i, call())
    reference.call("net_call", reference.model, index, wanted_sizes.data(), wanted.data(), &wanted[inputs]);
  if (stream) library.call("net_synchronize", library.model);
  if (sizes != wanted_sizes) fail(graph.name, "an output's size is WRONG");
  for (int i = inputs; i < count; ++i) {
    const net_tensor_description& tensor = graph.outputs[i - inputs];
    const size_t bytes = bytes_of(tensor, sizes);
    if (stream) library.call("cudaMemcpy", got[i], on_device[i], bytes, kMemcpyDefault);
    if (std::memcmp(got[i], wanted[i], bytes) == 0) continue;
    if (std::strcmp(tensor.dtype, "f32") == 0 && are_close<float>(got[i], wanted[i], bytes)) continue;
    if (std::strcmp(tensor.dtype, "f64") == 0 && are_close<double>(got[i], wanted[i], bytes)) continue;
    if (std::strstr(tensor.dtype, "f16") && are_close_halves(got[i], wanted[i], bytes, tensor.dtype[0] == 'b' ? 7 : 10))
      continue;
    std::fprintf(stderr, "in graph %s, ", graph.name), fail(tensor.name, "the output is WRONG");
  }
  std::vector<double> times;
  for (double end = now() + seconds, start; (start = now()) < end; times.push_back(now() - start)) call();
  std::sort(times.begin(), times.end());
  if (!times.empty()) std::printf("passed | %.4g\n", 1e3 * times[times.size() / 2]);
}

}  // namespace

int main(int count, char** words) {
  Library library{dlopen(words[1], RTLD_NOW)}, reference{dlopen(words[count == 2 ? 1 : 2], RTLD_NOW)};
  if (!library.code || !reference.code) fail("cannot load the model", dlerror());
  if (count == 2) return 0;
  net_options options{};
  reference.call("net_create", &options, &reference.model);
  options.device = std::atoi(words[3]);
  library.call("net_create", &options, &library.model);
  const double seconds = std::atof(words[4]);
  tolerance = std::atof(words[5]);
  void* stream = nullptr;
  if (seconds > 0 && dlsym(library.code, "net_call_async")) {
    library.call("cudaSetDevice", options.device);
    library.call("cudaStreamCreateWithFlags", &stream, kStreamNonBlocking);
  }
  for (int i = 0; i < library.get<net_model_description*>("net_info")->graph_count; ++i)
    check(library, reference, i, seconds, stream);
}
