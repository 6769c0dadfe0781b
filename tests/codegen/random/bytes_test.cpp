// Every tile of u8 by i8 must give the interpreter's bits, with operands at the ends of their types and sums that are
// far past 16 bits.
#include <doctest/doctest.h>

#include <random>

#include "compiler/ops/integer_products.h"
#include "compiler/ops/quantization.h"
#include "tests/codegen/random/runners.h"

namespace ingot::testing {
namespace {

class ByteGraph {
 public:
  explicit ByteGraph(std::uint64_t seed) : seed_(seed), random_(seed), builder_(fmt::format("g{}", seed)) {}

  void add_to(RandomModule& drawn) {
    const Value sums = seed_ % 3 == 0 ? product() : convolution();
    const Value scale = builder_.scalar(DType::f32, choose({0x1p-9, 3e-4, 1e-5}));
    const DType dtype = any_type();
    const Value bytes = ops::quantize_scaled(builder_, ops::scaled_sums(builder_, sums, scale), any_zero(dtype), dtype);
    const Graph& graph = drawn.module.graphs.emplace_back(builder_.finish({choose({sums, bytes})}, {"y"}));
    RandomGraph& calls = drawn.graphs.emplace_back(RandomGraph{seed_, {}, {0}});
    for (const std::int64_t open : {1, 2, 13}) {
      calls.calls.push_back(mapped(graph.body.parameters, [&](Value input) {
        return extremes(input.dtype(), evaluate(input.shape(), {{"n", open}}));
      }));
    }
  }

 private:
  template <typename T>
  T choose(std::initializer_list<T> options) {
    return options.begin()[random_() % options.size()];
  }

  DType any_type() { return choose({DType::u8, DType::i8}); }

  // All at one end of the type, at either end, anywhere, or mostly low, as after a ReLU.
  Array extremes(DType dtype, const Ints& shape) {
    const std::int64_t low = lowest_integer(dtype), kind = choose({0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4});
    Ints elements(element_count(shape));
    for (std::int64_t& each : elements) {
      const auto any = static_cast<std::int64_t>(random_() % 256);
      const std::int64_t of_kind[] = {0, 255, any / 128 * 255, any, random_() % 40 == 0 ? 255 : any % 130};
      each = low + of_kind[kind];
    }
    return Array::from_integers(dtype, shape, elements);
  }

  Value any_zero(DType dtype, const Ints& shape = {}) { return builder_.constant(extremes(dtype, shape)); }

  ops::Offset left(const Shape& shape) {
    const DType dtype = any_type();
    const Value values = builder_.parameter("x", {dtype, shape});
    return {values, random_() % 4 == 0 ? builder_.parameter("zero", {dtype, {}}) : any_zero(dtype)};
  }

  ops::Offset right(const Ints& shape, const Ints& zero_shape) {
    const DType dtype = choose({DType::i8, DType::i8, DType::i8, DType::u8});
    const Value values = random_() % 5 == 0 ? builder_.parameter("w", {dtype, to_shape(shape)})
                                            : builder_.constant(extremes(dtype, shape));
    return {values, dtype == DType::u8 ? any_zero(dtype, choose({Ints{}, zero_shape})) : Value()};
  }

  Value product() {
    const Dim rows = choose<Dim>({1, 2, 5, 23, 40, builder_.input_size("n")});
    const std::int64_t depth = choose({1, 3, 16, 30, 64, 515, 1200}), columns = choose({2, 16, 24, 47, 64, 100, 270});
    const ops::Offset a = left({rows, depth});
    return ops::integer_matmul(builder_, a, right({depth, columns}, {columns}));
  }

  Value convolution() {
    const std::int64_t channels = choose({3, 8, 18, 32, 70, 260}), taps = choose({1, 3, 3, channels < 100 ? 5 : 2});
    const std::int64_t groups = seed_ % 6 == 1                        ? channels
                                : seed_ % 6 == 2 && channels % 4 == 0 ? channels / 4
                                : channels % 2 == 0                   ? choose({1, 1, 2})
                                                                      : 1;
    const std::int64_t outputs = groups > 2 ? channels : choose({8, 32, 42, 80}), dilation = choose({1, 1, 2});
    const std::int64_t reach = (taps - 1) * dilation, before = choose<std::int64_t>({reach / 2, 0});
    const Dim height = choose<Dim>({7, builder_.input_size("n")});
    const ops::Offset x = left({choose({1, 1, 2}), height, choose({6, 11}), channels});
    const op::Conv conv{{choose({1, 1, 2}), choose({1, 1, 2})},
                        {dilation, dilation},
                        {1, 1},
                        {before, before},
                        {reach - before, reach - before},
                        groups};
    return ops::integer_conv(builder_, conv, x, right({taps, taps, channels / groups, outputs}, {outputs}));
  }

  std::uint64_t seed_;
  std::mt19937_64 random_;
  Builder builder_;
};

void check_bytes(const Seeds& seeds, const Runner& run) {
  if (!run) {
    MESSAGE("skipped: it needs the packages that .ci/run installs");
    return;
  }
  RandomModule drawn;
  for (int i = 0; i < seeds.count; ++i) ByteGraph(seeds.first + i).add_to(drawn);
  const Results results = run(drawn);
  for (int i = 0; i < seeds.count; ++i) {
    const RandomGraph& graph = drawn.graphs[i];
    const std::string difference =
        first_difference(interpret(drawn.module, drawn.module.graphs[i], graph.calls), results[i], graph.tolerances);
    CHECK_MESSAGE(difference.empty(), difference, ", for seed ", graph.seed);
  }
}

TEST_CASE("bytes: this processor's tile") { check_bytes(seeds_to_try(30), in_process({})); }
TEST_CASE("bytes: the tile that a portable library picks") {
  check_bytes(seeds_to_try(3, 100), in_a_program({INGOT_TEST_COMPILER, "portable", {"-pthread"}}));
}
TEST_CASE("bytes: Clang's code") { check_bytes(seeds_to_try(6, 200), with_clang()); }
TEST_CASE("bytes: WebAssembly") { check_bytes(seeds_to_try(6, 300), as_webassembly()); }
TEST_CASE("bytes: CUDA, under the emulator") {
  check_bytes(seeds_to_try(9, 400), in_process({.device = Device::cuda_emulator}));
}
TEST_CASE("bytes: within their buffers") {
  const Command flags = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-pthread"};
  check_bytes(seeds_to_try(6, 500), in_a_program({INGOT_TEST_COMPILER, "native", flags}));
}

#ifdef __x86_64__
TEST_CASE("bytes: SSE2") { check_bytes(seeds_to_try(6, 600), in_process({.toolchain = {.cpu = "x86-64"}})); }
TEST_CASE("bytes: AVX2") { check_bytes(seeds_to_try(6, 700), in_process({.toolchain = {.cpu = "x86-64-v3"}})); }
TEST_CASE("bytes: plain code, in the shape of AVX-512's tile") {
  check_bytes(seeds_to_try(3, 800), in_process({.toolchain = {.flags = {"-DINGOT_WIDEST_VECTORS"}}}));
}
TEST_CASE("bytes: models of AVX-VNNI and of AVX-512 VNNI") {
  check_bytes(seeds_to_try(6, 900), in_process({.toolchain = {.cpu = "x86-64-v3", .flags = {"-DINGOT_MODEL_QUADS"}}}));
  check_bytes(seeds_to_try(3, 1000),
              in_process({.toolchain = {.flags = {"-DINGOT_MODEL_QUADS", "-DINGOT_WIDEST_VECTORS"}}}));
}
TEST_CASE("bytes: NEON, with the dot product picked as it runs, without it, and with i8mm") {
  check_bytes(seeds_to_try(6, 1100), on_aarch64("armv8-a", "cortex-a76"));
  check_bytes(seeds_to_try(6, 1200), on_aarch64("armv8-a", "cortex-a53"));
  check_bytes(seeds_to_try(3, 1300), on_aarch64("armv8.6-a"));
}
#endif

}  // namespace
}  // namespace ingot::testing
