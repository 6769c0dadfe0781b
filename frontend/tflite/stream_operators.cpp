// TensorFlow Lite Micro's buffers for streams, which keep the end of a signal from one call to the next. Some have a
// second output, which says whether the first is ready.
#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/signal.h"
#include "frontend/tflite/call.h"
#include "frontend/tflite/custom_options.h"
#include "frontend/tflite/integer_math.h"

namespace ingot::tflite {
namespace {

constexpr std::int64_t kLongestHistory = 1 << 24;
const Type kCounter{DType::i32, {}};

// The first input's declared type, with `length` in place of its last `axes` sizes.
Type history_type(const Subgraph& subgraph, const Operation& operation, const Dim& length, int axes = 1) {
  const Tensor& input = subgraph.tensors[operation.inputs[0]];
  if (std::ssize(input.shape) < axes) fail("the input cannot have the shape {}", to_string(input.shape));
  Type type{input.stored_dtype(), {input.shape.begin(), input.shape.end() - axes}};
  type.shape.push_back(length);
  return type;
}

// The history and then the new samples, along the last axis. The end of that becomes the next history.
Value after_history(Call& call, Value history, Value samples) {
  const Value all = ops::concatenate(call.builder, {history, samples}, -1);
  call.set_state(0, ops::narrow(call.builder, all, all.rank() - 1, samples.shape().back(), history.shape().back()));
  return all;
}

std::vector<Type> delay_state(const Subgraph& subgraph, const Operation& operation) {
  return {history_type(subgraph, operation, CustomOptions(operation).integer("delay_length", 0, kLongestHistory))};
}

Value delay_samples(Call& call) {
  const Value x = call.stored(0), all = after_history(call, call.state(0), x);
  return ops::narrow(call.builder, all, x.rank() - 1, 0, x.shape().back());
}

struct Framing {
  explicit Framing(const CustomOptions& options)
      : size(options.integer("frame_size", 1, kLongestHistory)),
        step(options.integer("frame_step", 1, size)),
        waits(options.real("prefill") != 0 ? 0 : (size - 1) / step),
        history(options.real("prefill") != 0 ? size - step : waits * step) {}

  std::int64_t size, step;
  std::int64_t waits;  // The steps before the first whole frame. With prefill, zeros stand in for them.
  std::int64_t history;
};

std::vector<Type> framer_state(const Subgraph& subgraph, const Operation& operation) {
  return {history_type(subgraph, operation, Framing(CustomOptions(operation)).history), kCounter};
}

Values cut_frames(Call& call) {
  Builder& builder = call.builder;
  const Framing framing{CustomOptions(call.operation)};
  const Value x = call.stored(0), all = after_history(call, call.state(0), x);
  builder.require_equal(modulo(x.shape().back(), framing.step), 0, "the input must be a whole number of steps");
  const Formula seen{builder, call.state(1)};
  const Formula steps{builder, ops::size_as(builder, floor_divide(x.shape().back(), framing.step), DType::i32)};
  const auto waits = static_cast<double>(framing.waits);
  call.set_state(1, lesser_of(seen + steps, waits));
  return {ops::frames(builder, all, x.rank() - 1, framing.size, framing.step), equals(seen, waits)};
}

struct Stacking {
  explicit Stacking(const CustomOptions& options)
      : channels(options.integer("num_channels", 1, kLongestHistory)),
        left(options.integer("stacker_left_context", 0, kLongestHistory)),
        frames(left + 1 + options.integer("stacker_right_context", 0, kLongestHistory)),
        step(options.integer("stacker_step", 1, frames)) {}

  std::int64_t channels, left, frames, step;
};

std::vector<Type> stacker_state(const Subgraph& subgraph, const Operation& operation) {
  const Stacking stacking{CustomOptions(operation)};
  return {history_type(subgraph, operation, stacking.channels * (stacking.frames - 1)), kCounter};
}

// The first frame also stands for those before it. The counter is 0 until then, and afterwards says how many more
// frames are needed.
Values stack_frames(Call& call) {
  Builder& builder = call.builder;
  const Stacking stacking{CustomOptions(call.operation)};
  const Value x = ops::with_shape(builder, call.stored(0), {stacking.channels}, "the input must be one frame");
  const Formula counter{builder, call.state(1)}, is_first = equals(counter, 0);
  const Formula copies{builder, ops::tile(builder, x, {stacking.frames - 1})};
  const Value all = after_history(call, choose(is_first, copies, {builder, call.state(0)}), x);
  const Formula needed = choose(is_first, static_cast<double>(stacking.frames - stacking.left), counter) - 1;
  call.set_state(1, choose(equals(needed, 0), static_cast<double>(stacking.step), needed));
  return {all, equals(needed, 0)};
}

std::vector<Type> overlap_state(const Subgraph& subgraph, const Operation& operation) {
  const Ints& shape = subgraph.tensors[operation.inputs[0]].shape;
  return {history_type(subgraph, operation, shape.empty() ? 0 : shape.back(), 2)};
}

// From [..., frames, size] to [..., frames * step]. Integers saturate after each frame.
Value overlap_frames(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.values(0), pending = call.state(0);
  if (x.dtype() != DType::i16 && x.dtype() != DType::f32) call.refuse(std::string(name_of(x.dtype())));
  const int last = pending.rank() - 1;
  require_rank(x, last + 2, "the input");
  const Dim size = pending.shape()[last], frames = x.shape()[last];
  const Dim step = CustomOptions(call.operation).integer("frame_step", 1, size.value());
  Shape shape = x.shape(), after(pending.rank());
  shape.back() = after.back() = step;
  const Values results = ops::counted_loop(
      builder, frames, {pending, ops::zeros(builder, shape, x.dtype())}, [&](Value frame, const Values& now) {
        const Formula old{builder, now[0]}, added{builder, ops::take(builder, x, frame, last)};
        const Value total =
            is_float(x.dtype())
                ? old + added
                : cast_to(limited(cast_to(old, DType::i32) + cast_to(added, DType::i32), -32768, 32767), DType::i16);
        return Values{
            ops::pad(builder, ops::narrow(builder, total, last, step, size - step), Shape(after.size()), after),
            ops::scatter(builder, now[1], ops::narrow(builder, total, last, 0, step), {frame}, last)};
      });
  call.set_state(0, results[0]);
  shape.pop_back();
  shape.back() = frames * step;
  return builder.reshape(results[1], shape);
}

// The output is a variable of [1, slots, ...], whose oldest slot makes way for the input.
Values shift_into_buffer(Call& call) {
  Builder& builder = call.builder;
  const auto period = static_cast<double>(CustomOptions(call.operation).integer("cycles_max", 1, kLongestHistory));
  if (period > 1 && call.output_count() == 1) {
    call.refuse("a period and only one output, which ends some calls early,",
                "give it a second output, and put the layers after it in an IF");
  }
  if (!call.output_tensor().is_variable) fail("its output must be a variable");
  const std::int64_t buffer = call.operation.outputs[0];
  const Value old = call.frame.stored(buffer);
  require_rank(old, 4, "the output");
  builder.require_equal(old.shape()[0], 1, "the batch size must be 1");
  const Value kept = ops::narrow(builder, old, 1, 1, old.shape()[1] - 1);
  call.frame.update(buffer, ops::concatenate(builder, {kept, call.stored(0)}, 1));
  const Formula calls = Formula(builder, call.state(0)) + 1, is_ready = equals(calls, period);
  call.set_state(0, choose(is_ready, 0, calls));
  return {Value(),
          call.output_count() > 1 ? builder.reshape(is_ready, to_shape(call.output_tensor(1).shape)) : Value()};
}

}  // namespace

void add_stream_operators(OperatorTable& table) {
  table.add_custom("SignalDelay", delay_samples, delay_state);
  table.add_custom("SignalFramer", cut_frames, framer_state);
  table.add_custom("SignalStacker", stack_frames, stacker_state);
  table.add_custom("SignalOverlapAdd", overlap_frames, overlap_state);
  table.add_custom("CIRCULAR_BUFFER", shift_into_buffer,
                   [](const Subgraph&, const Operation&) { return std::vector{kCounter}; });
}

}  // namespace ingot::tflite
