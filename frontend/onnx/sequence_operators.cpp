// ONNX's operators on sequences and optional values.
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/movement.h"
#include "frontend/common/forms.h"
#include "frontend/common/loops.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

// A map over no more elements than this, or over a list, is written out for each, so that their sizes stay known.
constexpr std::int64_t kMostMappedInline = 8;

Sequence sequence_input(Call& call) {
  const Datum datum = call.datum(0);
  if (datum.is_left_out()) fail("input 0 is missing");
  if (!datum.sequence || datum.present) fail("input 0 is {}, not a sequence", datum.kind());
  return *datum.sequence;
}

Results construct(Call& call) {
  Sequence sequence;
  for (const Value tensor : call.inputs_from(0)) sequence = insert(call.builder, std::move(sequence), tensor, {});
  return Datum(sequence);
}

Datum split_to_sequence(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const int axis = ops::normalize_axis(call.integer("axis", 0), x.rank());
  const bool keeps_axis = call.flag("keepdims", true);
  const Value split = call.optional_input(1);
  if (split && (split.rank() > 1 || !is_integer(split.dtype())))
    fail("the lengths must be an integer or a vector of them, not {}", to_string(split.type()));
  if (!split || split.rank() == 0) {
    const Dim length = split ? call.sizes(split, max(x.shape()[axis], 1), true)[0] : 1;
    // The specification ignores keepdims beside a length, but this is how PyTorch writes unbind.
    return length == 1 && !keeps_axis ? unbind(builder, x, axis) : split_into_chunks(builder, x, axis, length);
  }
  const Dim count = split.shape()[0];
  if (!count.is_constant() || (count.value() > 2 * kLargestRank && !evaluate_constant(split)))
    return split_by_lengths(builder, x, axis, split);
  return Sequence{ops::split(builder, x, call.sizes(split, x.shape()[axis]), axis)};
}

Results sequence_map(Call& call) {
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  const Sequence first = sequence_input(call);
  const Data inputs = call.data_from(0);
  Dim count = length_of(first);
  bool has_list = false;
  for (const Datum& input : inputs) {
    if (!input.sequence) continue;
    builder.require_equal(length_of(*input.sequence), count, "the sequences of SequenceMap differ in length");
    if (input.sequence->rows) continue;
    has_list = true;
    count = length_of(*input.sequence);
  }
  const auto map_one = [&](Value position, Data outputs) {
    const Values arguments = mapped(inputs, [&](const Datum& input) {
      return input.sequence ? element_at(builder, *input.sequence, position, call.name()) : input.tensor;
    });
    const Values results = call.import_graph(graph, arguments);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = insert(builder, std::move(*outputs[i].sequence), results[i], {});
    return outputs;
  };
  Data outputs(graph.outputs.size(), Sequence());
  if (has_list || (count.is_constant() && count.value() <= kMostMappedInline)) {
    for (std::int64_t i = 0; i < count.value(); ++i) outputs = map_one(builder.size(i), std::move(outputs));
    return outputs;
  }
  return call.run_loop({builder.size(count), {}, outputs, [&](Value trip, const Data& states) {
                          Data next = map_one(trip, states);
                          next.insert(next.begin(), builder.scalar(DType::boolean, 1));
                          return next;
                        }});
}

Results make_optional(Call& call) {
  call.ignore({"type"});  // An empty value takes the type of those that it meets.
  Datum datum = call.datum(0);
  if (datum.present) fail("an optional value cannot hold another");
  datum.present = call.builder.scalar(DType::boolean, datum.is_left_out() ? 0 : 1);
  return datum;
}

Results has_element(Call& call) {
  const Datum datum = call.datum(0);
  return datum.present ? datum.present : call.builder.scalar(DType::boolean, datum.is_left_out() ? 0 : 1);
}

}  // namespace

void add_sequence_operators(OperatorTable& table) {
  table["Identity"] = [](Call& call) { return call.datum(0).is_left_out() ? call.input(0) : call.datum(0); };

  table["SequenceEmpty"] = [](Call& call) {
    call.ignore({"dtype"});  // Exporters leave it out, whatever they go on to insert.
    return Datum(Sequence());
  };
  table["SequenceConstruct"] = construct;
  table["SplitToSequence"] = split_to_sequence;
  table["SequenceInsert"] = [](Call& call) {
    return Datum(insert(call.builder, sequence_input(call), call.input(1), call.scalar_input(2)));
  };
  table["SequenceErase"] = [](Call& call) {
    return Datum(erase(call.builder, sequence_input(call), call.scalar_input(1), call.name()));
  };
  table["SequenceAt"] = [](Call& call) {
    return element_at(call.builder, sequence_input(call), call.builder.reshape(call.input(1), {}), call.name());
  };
  table["SequenceLength"] = [](Call& call) { return call.builder.size(length_of(sequence_input(call))); };
  table["ConcatFromSequence"] = [](Call& call) {
    return concatenate(call.builder, sequence_input(call), call.integer("axis"), call.flag("new_axis"), call.name());
  };
  table["SequenceMap"] = sequence_map;

  table["Optional"] = make_optional;
  table["OptionalHasElement"] = has_element;
  table["OptionalGetElement"] = [](Call& call) { return contents_of(call.builder, call.datum(0)); };
}

}  // namespace ingot::onnx
