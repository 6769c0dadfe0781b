#include "tests/compiler/stream/blocks.h"

#include <cmath>
#include <random>

#include "compiler/interpreter/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/transforms/stream/stream.h"
#include "frontend/language/text/text.h"

namespace ingot::testing {
namespace {

Array steps_of(const Array& signal, std::int64_t first, std::int64_t count) {
  Array part(DType::f32, {1, 2, count});
  for (std::int64_t i = 0; i < part.size(); ++i)
    part.set_real(i, signal.real(i / count * signal.shape()[2] + first + i % count));
  return part;
}

bool is_close(double actual, double expected) { return std::abs(actual - expected) <= 1e-4 * (1 + std::abs(expected)); }

// `part` should be the steps of `whole` from `first` on, and zeros before step 0.
std::string compare_steps(const Array& part, const Array& whole, int axis, std::int64_t first) {
  const std::int64_t inner = row_major_strides(whole.shape())[axis], count = part.shape()[axis],
                     length = whole.shape()[axis];
  for (std::int64_t i = 0; i < part.size(); ++i) {
    const std::int64_t step = first + i / inner % count;
    if (step >= length) continue;  // The whole graph has cropped it.
    const double expected = step < 0 ? 0 : whole.real((i / inner / count * length + step) * inner + i % inner);
    if (!is_close(part.real(i), expected)) return fmt::format("step {} is {}, not {}", step, part.real(i), expected);
  }
  return {};
}

std::string compare_blocks(const Module& whole, const Module& streamed, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const Streaming& streaming = *streamed.graph().streaming;
  const std::int64_t units = 600 / streaming.multiple + 24;
  Array signal(DType::f32, {1, 2, units * streaming.multiple});
  for (std::int64_t i = 0; i < signal.size(); ++i)
    signal.set_real(i, static_cast<double>(random() >> 11) * 0x1p-52 - 1);
  const auto result_for = [&](std::int64_t count) {
    return Interpreter(whole).run(whole.graph(), {steps_of(signal, 0, count * streaming.multiple)})[0];
  };
  const Array expected = result_for(units);
  const Shape& shape = streamed.graph().body.results[0].shape();
  const int axis = static_cast<int>(std::ranges::find(shape, false, &Dim::is_constant) - shape.begin());
  Interpreter interpreter(streamed);
  std::int64_t step = -streaming.delays[0].value_or(0);
  for (std::int64_t done = 0; done < units;) {
    // Some blocks are empty, and some are several pieces long.
    const auto wanted =
        static_cast<std::int64_t>(random() % (random() % 8 == 0 ? units : 7)) + (streaming.delays[0] ? 0 : 1);
    const std::int64_t count = std::min(wanted, units - done);
    const Array part =
        interpreter.run(streamed.graph(), {steps_of(signal, done * streaming.multiple, count * streaming.multiple)})[0];
    done += count;
    if (!streaming.delays[0] && done < 24) continue;
    const std::string difference = streaming.delays[0] ? compare_steps(part, expected, axis, step)
                                                       : compare_steps(part.reshaped({part.size()}),
                                                                       result_for(done).reshaped({part.size()}), 0, 0);
    if (!difference.empty()) return difference;
    if (streaming.delays[0]) step += part.shape()[axis];
  }
  return streaming.delays[0] && step < expected.shape()[axis] / 2 ? "it has given too few steps" : "";
}

}  // namespace

Streamed try_stream(const std::string& body, std::uint64_t seed, const std::string& declarations) {
  const std::string source = fmt::format(R"({}
    private graph noise(shape) -> (w) {{ z = zeros(shape); w = reshape(sin(f32(arange(z.size)) ** 2 + 1), z.shape) * 0.6 }}
    graph run(x: f32[1, 2, time]) -> (y) {{
      {}
    }})",
                                         declarations, body);
  Streamed result;
  try {
    const Module whole = parse_text(source);
    Module streamed = parse_text(source);
    stream_graphs(streamed, "time");
    result.streaming = *streamed.graph().streaming;
    result.difference = compare_blocks(whole, streamed, seed);
    if (result.difference.empty())
      result.difference = compare_blocks(whole, run_passes(std::move(streamed), {}), seed + 1);
  } catch (const std::exception& error) {
    result.difference = error.what();
  }
  if (!result.difference.empty()) result.difference += " in\n" + body;
  return result;
}

}  // namespace ingot::testing
