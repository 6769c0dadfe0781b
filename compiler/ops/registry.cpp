#include "compiler/ops/registry.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/ops/complex.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot {
namespace table {

Parameter input(std::string_view name, Literal literal) { return {name, Kind::tensor, false, {}, literal}; }
Parameter optional_input(std::string_view name, Literal literal) { return {name, Kind::tensor, true, {}, literal}; }
Parameter input_list(std::string_view name, Literal literal) { return {name, Kind::tensors, false, {}, literal}; }
Parameter required(std::string_view name, Kind kind) { return {name, kind}; }
Parameter defaulted(std::string_view name, Kind kind, Attribute fallback) {
  return {name, kind, true, std::move(fallback)};
}

void Table::add(std::string_view name, std::string_view summary, std::vector<Parameter> parameters,
                Value (*build)(Builder&, Inputs, Settings)) {
  add_many(name, summary, std::move(parameters),
           [build](Builder& builder, Inputs in, Settings at) { return Values{build(builder, in, at)}; });
}

Operator& Table::add_many(std::string_view name, std::string_view summary, std::vector<Parameter> parameters,
                          std::function<Values(Builder&, Inputs, Settings)> build) {
  return operators.emplace_back(Operator{name, summary, std::move(parameters), std::move(build)});
}

}  // namespace table

namespace {

using namespace table;

// The attributes of a primitive, after its inputs.
template <op::View T>
std::vector<Parameter> with_attributes(std::vector<Parameter> parameters = {}) {
  // In the order of op::Field.
  constexpr Kind kKinds[] = {Kind::flag,       Kind::integer, Kind::size,  Kind::integers, Kind::sizes,
                             Kind::size_lists, Kind::text,    Kind::dtype, Kind::array,    Kind::text};
  T view{};
  const op::Fields all = view.fields();
  for (auto field = all.fields.begin(); const std::string_view name : all.each_name())
    parameters.push_back(required(name, kKinds[field++->index()]));
  return parameters;
}

// The primitives that have no NumPy counterpart, and so are applied just as they are written.
void add_plain_primitives(Table& table) {
  const auto plain = [&](Op op, std::string_view summary, std::vector<Parameter> parameters) {
    table
        .add_many(primitive(op).name, summary, std::move(parameters),
                  [op](Builder& builder, Inputs in, Settings at) { return builder.add_node(op, in, at); })
        .results =
        op == Op::bind_size || op == Op::write || op == Op::print || op == Op::assert_ || op == Op::require ? 0 : 1;
  };
  const Parameter x = input("x");
  plain(Op::constant, "A tensor that holds the given array", with_attributes<op::Constant>());
  plain(Op::sizes, "An i64 tensor that holds the given sizes", with_attributes<op::Sizes>());
  plain(Op::iota, "Each element is its own position along an axis", with_attributes<op::Iota>());
  table.add(
      "dequantize_blocks",
      "f32[rows, depth] from constant codes that are packed as u8[rows, blocks, bytes], lowest bits first, with a "
      "scale and a zero point for each block: prefer dequantize",
      with_attributes<op::Blocks>(
          {input("codes", Literal::own), input("scales", Literal::own), optional_input("zeros", Literal::own)}),
      [](Builder& builder, Inputs in, Settings at) {
        return builder.add(Op::blocks, in[2] ? in : Values{in[0], in[1]}, at);
      });
  plain(Op::bind_size, "Gives a new size the value of an i64 scalar",
        with_attributes<op::BindSize>({input("k", Literal::index)}));
  plain(Op::slice, "x[start + i * step] on each axis. Open sizes are not checked: prefer x[a:b]",
        with_attributes<op::Slice>({x}));
  plain(Op::pad, "Surrounds x with a scalar, by amounts that are never negative: prefer pad",
        with_attributes<op::Pad>({x, input("value")}));
  plain(Op::reduce, "Joins elements with a scalar function along ascending axes, which stay with size 1",
        with_attributes<op::Reduce>({x}));
  plain(Op::window, "Joins the elements of each window with a scalar function", with_attributes<op::Window>({x}));
  plain(Op::cumulative, "Running results of a scalar function along an axis", with_attributes<op::Cumulative>({x}));
  std::vector<Parameter> conv = with_attributes<op::Conv>({x, input("weights")});
  table.add("integer_conv_channels_last", "conv_channels_last of u8 by i8, as i32, where padding holds `fill`",
            with_attributes<op::Conv>({input("x", Literal::own), input("weights", Literal::own)}),
            [](Builder& builder, Inputs in, Settings at) { return builder.add(Op::conv, in, at); });
  conv.pop_back();
  table.add("conv_channels_last", "Convolves [batch, space..., channels] with [window..., channels / groups, outputs]",
            conv, [](Builder& builder, Inputs in, Settings at) {
              Attributes filled = at;
              filled.set("fill", 0);
              return builder.add(Op::conv, in, filled);
            });
  plain(Op::read, "The value of a variable", with_attributes<op::Read>());
  plain(Op::write, "Sets a variable", with_attributes<op::Write>({x}));
  plain(Op::all_reduce, "The sum of x over all processes, by the host's hook. With none, it is x", {x});
  plain(Op::print, "Prints a line, with a value for each {} in the format",
        {required("format", Kind::text), {"values", Kind::tensors, true, {}, Literal::own}});
  plain(Op::assert_, "Fails the call unless a bool scalar is true",
        {input("condition", Literal::boolean), defaulted("message", Kind::text, "assertion failed")});
  plain(Op::require, "Fails the call unless an expression of sizes is 0", with_attributes<op::Require>());
}

std::vector<Operator> make_operators() {
  Table table;
  for (Family* add : {add_plain_primitives,      add_attention_operators,
                      add_batch_norm_operators,  add_complex_operators,
                      add_convolution_operators, add_creation_operators,
                      add_determinant_operators, add_elementwise_loss_operators,
                      add_elementwise_operators, add_gradient_operators,
                      add_initializer_operators, add_linear_operators,
                      add_lookup_operators,      add_loss_operators,
                      add_movement_operators,    add_neural_operators,
                      add_optimiser_operators,   add_quantization_operators,
                      add_random_operators,      add_recurrent_operators,
                      add_reduction_operators,   add_region_operators,
                      add_resize_operators,      add_sampling_operators,
                      add_shorthand_operators,   add_signal_operators,
                      add_suppression_operators, add_system_operators,
                      add_tangent_operators,     add_category_operators,
                      add_string_operators,      add_tree_operators,
                      add_unique_operators,      add_window_operators})
    add(table);
  std::ranges::sort(table.operators, {}, &Operator::name);
  INGOT_ASSERT(std::ranges::adjacent_find(table.operators, {}, &Operator::name) == table.operators.end());
  return std::move(table.operators);
}

// The one spelling of an attribute that may have been written in several, such as 1 for [1].
Attribute canonical(const Parameter& parameter, const Attributes& given) {
  const std::string_view name = parameter.name;
  switch (parameter.kind) {
    case Kind::flag:
      return given.flag(name);
    case Kind::integer:
      return given.integer(name);
    case Kind::integers:
      return given.integers(name);
    case Kind::size:
      return given.dim(name);
    case Kind::sizes:
      return given.dims(name);
    case Kind::real:
      return given.real(name);
    case Kind::text:
      return given.text(name);
    case Kind::dtype:
      return given.dtype(name);
    case Kind::array:
      return given.array(name);
    default:
      return given.at(name);
  }
}

[[noreturn]] void misuse(const Operator& op, const std::string& problem) {
  throw Error(fmt::format("{} {}", op.name, problem), "it is called as " + signature_of(op));
}

Attributes complete_attributes(const Operator& op, const Attributes& given) {
  for (const auto& [name, value] : given.entries()) {
    if (op.parameter(name).is_input()) misuse(op, fmt::format("takes '{}' as an input, not as an attribute", name));
  }
  Attributes complete;
  for (const Parameter& parameter : op.parameters) {
    if (parameter.is_input()) continue;
    const std::string name(parameter.name);
    if (given.has(name)) {
      complete.set(name, canonical(parameter, given));
    } else if (!parameter.optional) {
      misuse(op, fmt::format("needs the attribute '{}'", name));
    } else if (!parameter.fallback.is_none()) {
      complete.set(name, parameter.fallback);
    }
  }
  return complete;
}

Values complete_inputs(const Operator& op, Values inputs) {
  std::size_t next = 0;
  for (const Parameter& parameter : op.parameters) {
    if (!parameter.is_input()) continue;
    const bool given = next < inputs.size() && inputs[next];
    if (!given && !parameter.optional) misuse(op, fmt::format("needs the input '{}'", parameter.name));
    if (parameter.kind == Kind::tensors) {
      for (; next < inputs.size(); ++next) {
        if (!inputs[next]) misuse(op, fmt::format("cannot skip one of '{}'", parameter.name));
      }
    } else if (++next > inputs.size()) {
      inputs.emplace_back();
    }
  }
  if (next < inputs.size())
    misuse(op, fmt::format("takes at most {} input{}, not {}", next, next == 1 ? "" : "s", inputs.size()));
  return inputs;
}

}  // namespace

const Parameter* Operator::find_parameter(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

const Parameter& Operator::parameter(std::string_view parameter) const {
  if (const Parameter* found = find_parameter(parameter)) return *found;
  const auto names = mapped(parameters, [](const Parameter& each) { return std::string(each.name); });
  const std::string nearest = suggest(std::string(parameter), names);
  throw Error(fmt::format("{} has no argument '{}'", name, parameter),
              nearest.empty() ? "it is called as " + signature_of(*this) : nearest);
}

DType Operator::literal_dtype(DType own, DType stated) const {
  if (holds_reals(stated)) return stated;
  const bool holds_them =
      is_integer(decoded_dtype(stated)) && is_integer(own) && (!takes_bounds || bits_of(stated) == 64);
  return holds_them ? stated : own;
}

std::span<const Operator> all_operators() {
  static const std::vector<Operator> operators = make_operators();
  return operators;
}

const Operator* find_operator(std::string_view name) {
  const auto operators = all_operators();
  const auto found = std::ranges::lower_bound(operators, name, {}, &Operator::name);
  return found != operators.end() && found->name == name ? &*found : nullptr;
}

const Operator& operator_named(std::string_view name) {
  if (const Operator* found = find_operator(name)) return *found;
  std::vector<std::string> names;
  for (const Operator& candidate : all_operators()) names.emplace_back(candidate.name);
  const std::string nearest = suggest(std::string(name), names);
  throw Error(fmt::format("unknown operator '{}'", name), nearest.empty() ? "`ingot ops` lists them all" : nearest);
}

Values apply_operator(Builder& builder, const Operator& op, Values inputs, const Attributes& attributes) {
  try {
    inputs = complete_inputs(op, std::move(inputs));
    Values results = op.build(builder, inputs, complete_attributes(op, attributes));
    ops::require_parts_apart(op.name, inputs, results);
    INGOT_ASSERT(op.results == Operator::kAnyNumber || op.results == std::ssize(results));
    return results;
  } catch (const Error& error) {
    if (error.location()) throw;
    rethrow(error, error.at(builder.location()));
  }
}

Values apply_operator(Builder& builder, std::string_view name, Values inputs, const Attributes& attributes) {
  try {
    return apply_operator(builder, operator_named(name), std::move(inputs), attributes);
  } catch (const Error& error) {
    if (error.location()) throw;
    rethrow(error, error.at(builder.location()));
  }
}

std::string_view name_of(Parameter::Kind kind) {
  constexpr std::string_view kNames[] = {"tensor", "tensors",    "flag", "integer", "integers", "size",
                                         "sizes",  "size_lists", "real", "text",    "dtype",    "array"};
  return kNames[static_cast<int>(kind)];
}

std::string signature_of(const Operator& op) {
  std::string text;
  for (const Parameter& parameter : op.parameters) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", parameter.name);
    if (parameter.kind == Kind::tensors) {
      text += "...";
    } else if (parameter.optional) {
      text += "=" + (parameter.fallback.is_none() ? "None" : to_string(parameter.fallback));
    }
  }
  return fmt::format("{}({})", op.name, text);
}

}  // namespace ingot
