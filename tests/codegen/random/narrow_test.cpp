// Every tile of bytes or of 16-bit floats must give the interpreter's bits. Bytes are at the ends of their types, with
// sums that are far past 16 bits. Floats are whole numbers, whose sums are exact in any order. Attention, whose
// keys may be narrow too, runs on the same processors.
#include <doctest/doctest.h>

#include <random>

#include "compiler/ops/attention.h"
#include "compiler/ops/block_weights.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/fixed_point.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/quantization.h"
#include "runtime/os/cpu.h"
#include "tests/codegen/random/runners.h"

namespace ingot::testing {
namespace {

enum class Work : std::uint8_t { bytes, floats, blocks, attention, few_bytes, tf32 };

class NarrowGraph {
 public:
  NarrowGraph(std::uint64_t seed, Work work)
      : seed_(seed),
        random_(seed),
        builder_(fmt::format("work{}_seed{}", static_cast<int>(work), seed)),
        work_(work),
        of_bytes_(work == Work::bytes) {}

  void add_to(RandomModule& drawn) {
    const Value sums = work_ == Work::blocks      ? block_product()
                       : work_ == Work::attention ? attention()
                       : work_ == Work::few_bytes ? in_fixed_point(small_convolution())
                       : seed_ % 3 == 0           ? product()
                                                  : convolution();
    const Graph& graph = drawn.module.graphs.emplace_back(builder_.finish({of_bytes_ ? after(sums) : sums}, {"y"}));
    // Attention's results are means of numbers up to 255.
    RandomGraph& calls = drawn.graphs.emplace_back(RandomGraph{seed_, {}, {work_ == Work::attention ? 255e-5 : 0}});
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

  // The sums, or bytes made of them, or those after a SiLU.
  Value after(Value sums) {
    const auto real = [&](double number) { return builder_.scalar(DType::f32, number); };
    const DType dtype = any_type();
    const Value zero = any_zero(dtype), scaled = ops::scaled_sums(builder_, sums, real(choose({0x1p-9, 3e-4, 1e-5})));
    const Value bytes = ops::quantize_scaled(builder_, scaled, zero, dtype);
    if (dtype == DType::i8 || random_() % 3 == 0) return choose({sums, bytes});
    const Value x = ops::dequantize(builder_, bytes, real(0.05), zero);
    const Value gated = builder_.map(Fn::multiply, {x, builder_.map(Fn::sigmoid, {x})});
    return ops::quantize(builder_, gated, real(0.03), builder_.scalar(dtype, 9), dtype);
  }

  // The sums, or bytes made of them with integers alone, or those widened again.
  Value in_fixed_point(Value sums) {
    ops::FixedScales scales(sums.shape().back().value());
    for (ops::FixedScale& each : scales) each = ops::to_fixed_scale(1.0 / static_cast<double>(200 + random_() % 9000));
    const ops::FixedRange range{DType::u8, choose({0, 120}), choose({0, 0, 7}), choose({255, 255, 190})};
    const Value bytes = ops::requantize(builder_, sums, scales, range);
    return choose({sums, sums, bytes, bytes, ops::add(builder_, builder_.cast(bytes, DType::i32), sums)});
  }

  // Both are narrow, as a model is written in such a type or as --precision leaves it, or only the weights are.
  Value of_floats(Op op, const Attributes& attributes, const Shape& left, const Ints& right) {
    const DType dtype = work_ == Work::tf32 ? DType::f32 : seed_ % 4 == 3 ? DType::f16 : DType::bf16;
    const int form = choose({0, 1, 1, 2});
    const Value x = builder_.parameter("x", {form == 2 ? DType::f32 : dtype, left});
    const Value weights = builder_.constant(whole_numbers(dtype, right, 15));
    if (form == 0) return builder_.add(op, {x, weights}, attributes);
    return builder_.add(op, {builder_.cast(x, DType::f32), builder_.cast(weights, DType::f32)}, attributes);
  }

  Array whole_numbers(DType dtype, const Ints& shape, int largest) {
    std::vector<double> elements(element_count(shape));
    for (double& each : elements) each = static_cast<double>(random_() % (2 * largest + 1)) - largest;
    return Array::from_reals(dtype, shape, elements);
  }

  DType any_type() { return choose({DType::u8, DType::i8}); }

  // All at one end of the type, at either end, anywhere, or mostly low, as after a ReLU.
  Array extremes(DType dtype, const Ints& shape) {
    if (is_float(dtype)) return whole_numbers(dtype, shape, 255);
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
    if (!of_bytes_) return of_floats(Op::dot, {}, {rows, depth}, {depth, columns});
    const ops::Offset a = left({rows, depth});
    return ops::integer_matmul(builder_, a, right({depth, columns}, {columns}));
  }

  // Every scale is 1 or -1.
  Value block_product() {
    const std::int64_t bits = choose({2, 4, 4, 8}), block = choose({16, 32, 32, 128}), columns = choose({5, 32, 70});
    const std::int64_t blocks = choose<std::int64_t>({block, bits == 8 ? 256 : 768}) / block;
    const Dim rows = choose<Dim>({1, 4, 140, builder_.input_size("n"), builder_.input_size("n")});
    const auto signs = [&](Value bytes) {
      return ops::where(builder_, ops::less(builder_, bytes, 0), builder_.scalar(DType::f32, -1), 1);
    };
    ops::BlockWeights weights{builder_.constant(extremes(DType::u8, {columns, blocks, block * bits / 8})),
                              signs(builder_.constant(whole_numbers(DType::i8, {columns, blocks}, 9))),
                              {},
                              bits};
    if (random_() % 2 == 0)
      weights.zeros =
          ops::elementwise(builder_, Fn::bitwise_and, {any_zero(DType::u8, {columns, blocks}), std::exp2(bits) - 1});
    if (random_() % 4 == 0)
      return ops::block_matmul(builder_, builder_.parameter("x", {DType::f32, {rows, blocks * block}}), weights, false);
    const Value bytes = builder_.parameter("x", {DType::u8, {rows, blocks, block}});
    const Value scales = signs(builder_.parameter("scales", {DType::i8, {rows, blocks, 1}}));
    const Value x = ops::dequantize(builder_, bytes, scales, builder_.scalar(DType::f32, 128));
    return ops::block_matmul(builder_, builder_.reshape(x, {rows, blocks * block}), weights, false);
  }

  Value attention() {
    const std::int64_t features = choose({12, 64}), columns = choose({20, 80}), past = choose({70, 300});
    const Dim rows = builder_.input_size("n");
    const DType dtype = choose({DType::f32, DType::f16, DType::i8});
    const Value query = builder_.parameter("q", {DType::f32, {4, rows, features}});
    const Value keys = builder_.cast(builder_.parameter("k", {dtype, {2, rows + past, features}}), DType::f32);
    const Value values = builder_.cast(builder_.parameter("v", {dtype, {2, rows + past, columns}}), DType::f32);
    Value scores = ops::attention_scores(builder_, query, keys, 1e-5);
    scores = ops::mask_future(builder_, scores, builder_.size(past));
    if (random_() % 2 == 0) scores = ops::mask_past(builder_, scores, builder_.size(past - 5));
    return ops::grouped_matmul(builder_, ops::attention_weights(builder_, scores), values);
  }

  Value convolution() {
    const std::int64_t channels = choose({3, 8, 19, 32, 64, 70, 260}), taps = choose({1, 3, 3, channels < 100 ? 5 : 2});
    const std::int64_t groups = seed_ % 6 == 1                        ? channels
                                : seed_ % 6 == 2 && channels % 4 == 0 ? channels / 4
                                : channels % 2 == 0                   ? choose({1, 1, 2})
                                                                      : 1;
    const std::int64_t outputs = groups > 2 ? channels : choose({8, 32, 42, 80}), dilation = choose({1, 1, 2});
    const std::int64_t reach = (taps - 1) * dilation, before = choose<std::int64_t>({reach / 2, 0});
    const Dim height = choose<Dim>({7, builder_.input_size("n")});
    const Shape image = {choose({1, 1, 2}), height, choose({6, 11}), channels};
    const Ints filter = {taps, taps, channels / groups, outputs};
    const op::Conv conv{{choose({1, 1, 2}), choose({1, 1, 2})},
                        {dilation, dilation},
                        {1, 1},
                        {before, before},
                        {reach - before, reach - before},
                        groups};
    if (!of_bytes_) return of_floats(Op::conv, op::Conv(conv).fields().written(), image, filter);
    const ops::Offset x = left(image);
    return ops::integer_conv(builder_, conv, x, right(filter, {outputs}));
  }

  // Nearly all have weights few enough to be staged.
  Value small_convolution() {
    const std::int64_t channels = choose({1, 3, 8, 13, 16}), high = choose({1, 1, 3, 4}),
                       wide = choose({1, 1, 2, 3, 5});
    const std::int64_t dilation = choose({1, 1, 2}), top = choose<std::int64_t>({0, 0, high}),
                       side = choose({0, 0, 2, 9});
    const Dim open = builder_.input_size("n");
    const Shape image =
        choose<Shape>({{2, 11, 13, channels}, {open, 20, 9, channels}, {1, 9, open, channels}, {1, 7, 301, channels}});
    const op::Conv conv{{choose({1, 1, 2}), choose({1, 1, 2, 3})},
                        {dilation, 1},
                        {1, 1},
                        {top, side},
                        {choose<std::int64_t>({0, top}), image[2] == open ? wide - 1 : choose<std::int64_t>({0, side})},
                        1};
    const ops::Offset x = left(image);
    const Value weights =
        builder_.constant(extremes(DType::i8, {high, wide, channels, choose({2, 8, 16, 24, 31, 80})}));
    return ops::integer_conv(builder_, conv, x, {weights, Value()});
  }

  std::uint64_t seed_;
  std::mt19937_64 random_;
  Builder builder_;
  Work work_;
  bool of_bytes_;
};

void compare_with_interpreter(const RandomModule& drawn, const Runner& run) {
  const Results results = run(drawn);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const RandomGraph& graph = drawn.graphs[i];
    const std::string difference =
        first_difference(interpret(drawn.module, drawn.module.graphs[i], graph.calls), results[i], graph.tolerances);
    CHECK_MESSAGE(difference.empty(), difference, ", in ", drawn.module.graphs[i].name);
  }
}

void check_tiles(const Seeds& seeds, const Runner& run) {
  if (!run) {
    MESSAGE("skipped: it needs the packages that .ci/run installs");
    return;
  }
  RandomModule drawn;
  for (int i = 0; i < seeds.count; ++i) {
    for (const Work work : {Work::bytes, Work::floats, Work::few_bytes})
      NarrowGraph(seeds.first + i, work).add_to(drawn);
    if (i % 2 == 0) NarrowGraph(seeds.first + i, Work::blocks).add_to(drawn);
    if (i % 6 == 0) NarrowGraph(seeds.first + i, Work::attention).add_to(drawn);
  }
  compare_with_interpreter(drawn, run);
}

TEST_CASE("narrow: this processor's tile") { check_tiles(seeds_to_try(30), in_process({})); }
TEST_CASE("narrow: the tile that a portable library picks") {
  check_tiles(seeds_to_try(3, 100), in_a_program({INGOT_TEST_COMPILER, "portable", {"-pthread"}}));
}
TEST_CASE("narrow: Clang's code") { check_tiles(seeds_to_try(6, 200), with_clang()); }
TEST_CASE("narrow: WebAssembly") { check_tiles(seeds_to_try(6, 300), as_webassembly()); }
TEST_CASE("narrow: CUDA, under the emulator") {
  check_tiles(seeds_to_try(9, 400), in_process({.device = Device::cuda_emulator}));
}
TEST_CASE("narrow: CUDA's tf32, which holds these whole numbers exactly") {
  const Seeds seeds = seeds_to_try(9, 500);
  RandomModule drawn;
  for (int i = 0; i < seeds.count; ++i) NarrowGraph(seeds.first + i, Work::tf32).add_to(drawn);
  compare_with_interpreter(drawn, in_process({.device = Device::cuda_emulator, .allows_tf32 = true}));
}
TEST_CASE("narrow: the tiles of microcontrollers") {
  check_tiles(seeds_to_try(9, 1500), on_cortex_m("cortex-m4"));
  check_tiles(seeds_to_try(9, 1600), on_cortex_m("cortex-m55"));
  const Command flags = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1"};
  check_tiles(seeds_to_try(9, 1700), in_a_program({INGOT_TEST_COMPILER, "cortex-m0", flags}));
}
TEST_CASE("narrow: within their buffers") {
  const Command flags = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-pthread"};
  check_tiles(seeds_to_try(6, 500), in_a_program({INGOT_TEST_COMPILER, "native", flags}));
}

#ifdef __x86_64__
TEST_CASE("narrow: SSE2") { check_tiles(seeds_to_try(6, 600), in_process({.toolchain = {.cpu = "x86-64"}})); }
TEST_CASE("narrow: AVX2") { check_tiles(seeds_to_try(6, 700), in_process({.toolchain = {.cpu = "x86-64-v3"}})); }
TEST_CASE("narrow: plain code, in the shape of AVX-512's tile") {
  check_tiles(seeds_to_try(3, 800), in_process({.toolchain = {.flags = {"-DINGOT_WIDEST_VECTORS"}}}));
}
TEST_CASE("narrow: models of AVX-VNNI, and of AVX-512's VNNI and bf16") {
  check_tiles(seeds_to_try(6, 900), in_process({.toolchain = {.cpu = "x86-64-v3", .flags = {"-DINGOT_MODEL_DOTS"}}}));
  check_tiles(seeds_to_try(3, 1000),
              in_process({.toolchain = {.flags = {"-DINGOT_MODEL_DOTS", "-DINGOT_WIDEST_VECTORS"}}}));
}
TEST_CASE("narrow: AMX's machine code, on a model of its instructions") {
  // A processor that has them raises no signal, and the first test runs them there.
  if (__builtin_cpu_supports("avx2") == 0 || ingot_runtime::cpu_extensions(ingot_runtime::kAmx) != 0) return;
  const Command flags = {"-DINGOT_MODEL_AMX", "-fsanitize=address", "-pthread"};
  check_tiles(seeds_to_try(9, 1400), in_a_program({INGOT_TEST_COMPILER, "x86-64-v3", flags}));
}
TEST_CASE("narrow: NEON, which picks the dot product or the matrix instructions as it runs, or neither") {
  check_tiles(seeds_to_try(4, 1100), on_aarch64("armv8-a", "cortex-a76"));
  check_tiles(seeds_to_try(4, 1200), on_aarch64("armv8-a", "cortex-a53"));
  check_tiles(seeds_to_try(6, 1300), on_aarch64("armv8-a", "max"));
}
#endif

}  // namespace
}  // namespace ingot::testing
