#include "frontend/pytorch/input_sizes.h"

#include <algorithm>
#include <cctype>

#include "compiler/ops/movement.h"
#include "frontend/common/context.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

// Export takes an open size to be at least 2, but PyTorch then runs the program on 1 too.
SizeRange allowed_range(const Program& program, const std::string& symbol) {
  const auto found = program.ranges.find(symbol);
  const Range range = found != program.ranges.end() ? found->second : Range{};
  const std::int64_t low = std::clamp<std::int64_t>(range.low.value_or(0), 0, kLargestSize);
  return {low == 2 ? 1 : low, std::clamp(range.high.value_or(kLargestSize), low, kLargestSize)};
}

// As torch.export names an input after the keys that lead to it.
std::string placeholder_name(std::span<const std::string> path) {
  std::string name = join({path.begin(), path.end()}, "_");
  for (char& c : name) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? static_cast<char>(std::tolower(c)) : '_';
  return name;
}

// "x.shape[1]" for "L['x'].size()[1]"
std::string as_users_write(std::string guard) {
  for (const auto& [from, to] : {std::pair<std::string_view, std::string_view>{".size()", ".shape"}, {"L['", "\1"}}) {
    for (std::size_t at = 0; (at = guard.find(from, at)) != std::string::npos;) guard.replace(at, from.size(), to);
  }
  for (std::size_t at = 0; (at = guard.find('\1', at)) != std::string::npos;) {
    guard.erase(std::min(guard.find("']", at), guard.size()), 2).erase(at, 1);
  }
  return guard;
}

}  // namespace

std::vector<std::size_t> given_inputs(const Program& program) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    if (program.inputs[i].kind == Spec::Kind::user && program.graph.inputs[i].is_named()) positions.push_back(i);
  }
  return positions;
}

std::vector<InputDeclaration> declare_given_inputs(Builder& sizes, const Program& program) {
  std::vector<InputDeclaration> declared;
  std::map<std::string, Dim> open;  // By expression.
  std::set<std::string> names;
  for (const std::size_t position : given_inputs(program)) {
    const Argument& input = program.graph.inputs[position];
    if (input.text.empty() || !names.insert(input.text).second) fail("the model has two inputs named '{}'", input.text);
    Type& type = declared.emplace_back(InputDeclaration{input.text}).type;
    if (input.kind == Argument::Kind::symbol) {
      type.dtype = program.graph.symbols.contains(input.text) ? DType::i64 : DType::f64;
      continue;
    }
    const TensorMeta& meta = program.graph.meta(input.text);
    type.dtype = meta.dtype;
    for (const Size& size : meta.sizes) {
      if (!size.expression.empty() && !open.contains(size.expression)) {
        const SizeRange range = allowed_range(program, symbol_in(size.expression).value_or(""));
        open[size.expression] = sizes.input_size(fmt::format("{}_{}", input.text, type.rank()), range);
      }
      type.shape.push_back(size.expression.empty() ? Dim(size.example.value_or(-1)) : open[size.expression]);
    }
    if (meta.is_complex) type.shape.emplace_back(2);
  }
  return declared;
}

InputSizes::InputSizes(Builder& builder, const Program& program, Values arguments)
    : builder_(builder), program_(program), arguments_(std::move(arguments)) {
  const std::vector<std::size_t> positions = given_inputs(program);
  const auto input = [&](std::size_t i) -> const Argument& { return program.graph.inputs[positions[i]]; };
  // Plain symbols come first, since the expressions need them.
  for (const bool is_plain : {true, false}) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      if (input(i).kind != Argument::Kind::tensor) continue;
      const std::vector<Size>& sizes = program.graph.meta(input(i).text).sizes;
      for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (!sizes[axis].expression.empty() && symbol_in(sizes[axis].expression).has_value() == is_plain)
          bind_axis(fmt::format("axis {} of '{}'", axis, input(i).text), sizes[axis], arguments_[i].shape()[axis]);
      }
    }
  }
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const auto declared = program.graph.symbols.find(input(i).text);
    const auto symbol = declared != program.graph.symbols.end() ? symbol_in(declared->second.expression) : std::nullopt;
    if (!symbol || input(i).kind != Argument::Kind::symbol || symbols_.emplace(*symbol, arguments_[i]).second) continue;
    require_true(builder, apply_to_numbers(builder, "eq", {arguments_[i], symbols_[*symbol]}),
                 fmt::format("input '{}' must equal the size that it was exported as", input(i).text));
    arguments_[i] = symbols_[*symbol];
  }
  for (const auto& [symbol, value] : symbols_) check_range(symbol, value);
  const Names names{.input = [&](const auto&... parts) { return input_in_guard(parts...); }};
  for (const std::string& guard : program.guards) {
    const Value holds = evaluate_expression(builder, guard, names);
    require_true(builder, holds, "the model was exported only for sizes where " + as_users_write(guard.substr(0, 500)));
  }
}

// A size such as 2 * s0 + 1 may be all that tells what s0 is.
void InputSizes::bind_axis(const std::string& input, const Size& declared, const Dim& size) {
  std::set<std::string> unknown;
  const auto symbol = [&](const std::string& name) {
    if (symbols_.contains(name) && symbols_[name].known()) return symbols_[name].known()->front();
    unknown.insert(name);
    return Dim::symbol(" " + name);
  };
  Builder scratch;
  const Value value = evaluate_expression(scratch, declared.expression,
                                          {[&](const std::string& name) { return scratch.size(symbol(name)); }});
  if (!value.known() || unknown.size() > 1) return;
  Dim expected = value.known()->front();
  if (!unknown.empty()) {
    const std::string stand_in = " " + *unknown.begin();
    const std::optional<Dim> factor = linear_coefficient(expected, stand_in);
    if (!factor || !factor->is_constant() || factor->value() <= 0) return;
    const Dim solution = floor_divide(size - substitute(expected, stand_in, 0), *factor);
    symbols_[*unknown.begin()] = builder_.size(solution);
    expected = substitute(expected, stand_in, solution);
  }
  builder_.require_equal(size, expected,
                         fmt::format("{} must have the size {}, as when it was exported", input, to_string(expected)));
}

void InputSizes::check_range(const std::string& symbol, Value value) {
  const auto found = program_.ranges.find(symbol);
  if (found == program_.ranges.end()) return;
  const std::string what = value.known() ? to_string(value.known()->front()) : value.name();
  const auto [low, high] = found->second;
  if (low && (*low > 2 || !value.known())) {
    require_true(
        builder_,
        apply_to_numbers(builder_, "ge", {value, builder_.size(*low > 2 ? *low : std::min<std::int64_t>(*low, 0))}),
        fmt::format("the model was exported only for {} >= {}", what, *low));
  }
  if (high) {
    require_true(builder_, apply_to_numbers(builder_, "le", {value, builder_.size(*high)}),
                 fmt::format("the model was exported only for {} <= {}", what, *high));
  }
}

Value InputSizes::input_in_guard(const std::vector<std::string>& path, const std::string& method,
                                 std::int64_t index) const {
  const std::vector<std::size_t> positions = given_inputs(program_);
  const auto name_at = [&](std::size_t position) { return program_.graph.inputs[position].text; };
  // The keys of **kwargs are named without it, a taken name gets a number, and strict export only counts the inputs.
  const std::string whole = placeholder_name(path);
  std::vector<std::string> candidates = {whole, placeholder_name(std::span(path).subspan(path.size() > 1 ? 1 : 0)),
                                         whole + "_1"};
  for (std::size_t i = 0, leaf = 0; i < program_.inputs.size(); ++i) {
    const bool is_leaf = program_.inputs[i].kind == Spec::Kind::user || program_.inputs[i].kind == Spec::Kind::unused;
    if (is_leaf && whole == fmt::format("flat_args_{}", leaf++)) candidates.push_back(name_at(i));
  }
  for (const std::string& name : candidates) {
    const auto found = std::ranges::find(positions, name, name_at);
    if (found == positions.end()) continue;
    const Value argument = arguments_[found - positions.begin()];
    if (method.empty() || method == "item") return as_number(builder_, argument);
    const TensorMeta& meta = program_.graph.meta(name);
    if (method == "storage_offset") return evaluate(meta.offset);
    const int axis = ops::normalize_axis(index, static_cast<int>(meta.sizes.size()));
    if (method == "size") return builder_.size(argument.shape()[axis]);
    if (method == "stride") return evaluate(meta.strides[axis]);
  }
  throw reader::Refusal(
      Error(fmt::format("the model is right only for some sizes of '{}', which cannot be checked", join(path, ".")),
            "export it with that tensor as an argument of its own, or with fixed sizes"));
}

Value InputSizes::evaluate(const Size& size) const {
  if (size.expression.empty()) return builder_.size(size.example.value_or(0));
  return evaluate_expression(
      builder_, size.expression, {[&](const std::string& name) {
        if (symbols_.contains(name)) return symbols_.at(name);
        throw reader::Refusal(Error(fmt::format("a stride depends on the size {}, which no input has", name)));
      }});
}

Range InputSizes::range_of(const Size& size) const {
  const auto found = program_.ranges.find(symbol_in(size.expression).value_or(""));
  return found != program_.ranges.end() ? found->second : Range{};
}

bool InputSizes::may_be_one() const {
  return std::ranges::any_of(
      symbols_, [](const auto& entry) { return entry.second.known() && entry.second.known()->front().high() < 2; });
}

}  // namespace ingot::pytorch
