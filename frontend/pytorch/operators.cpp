#include "frontend/pytorch/operators.h"

#include <algorithm>
#include <sstream>

#include "frontend/common/context.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/numbers.h"
#include "frontend/pytorch/pytorch.h"

namespace ingot::pytorch {
namespace {

constexpr std::string_view kGradMode = "higher_order.wrap_with_set_grad_enabled";
constexpr std::string_view kAutocast = "higher_order.wrap_with_autocast";

const Operator* row_named(std::string_view name) {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add : {add_activation_operators, add_control_operators, add_convolution_operators,
                           add_creation_operators, add_elementwise_operators, add_image_operators, add_index_operators,
                           add_linear_operators, add_movement_operators, add_norm_operators, add_quantized_operators,
                           add_recurrent_operators, add_reduction_operators, add_signal_operators, add_size_operators,
                           add_system_operators, add_view_operators, add_complex_operators})
      add(all);
    return all;
  }();
  const auto found = table.rows.find(name);
  return found != table.rows.end() ? &found->second : nullptr;
}

// "add" for "add_", and "__and__" for "__iand__". Nothing for an operator that does not work in place.
std::optional<std::string> out_of_place(const std::string& name) {
  if (name.ends_with("__")) return name.starts_with("__i") ? std::optional("__" + name.substr(3)) : std::nullopt;
  return name.ends_with('_') ? std::optional(name.substr(0, name.size() - 1)) : std::nullopt;
}

bool is_set(const Node& node, std::string_view name) {
  const Argument* flag = node.find(name);
  return flag != nullptr && (flag->integer != 0 || flag->real != 0);
}

const Argument* first_tensor(const Node& node) {
  return !node.inputs.empty() && node.inputs[0].second.kind == Argument::Kind::tensor ? &node.inputs[0].second
                                                                                      : nullptr;
}

struct Missing {
  const Node* first;
  int count;
};

void find_missing(const Graph& graph, std::map<std::string, Missing>& missing) {
  for (const Node& node : graph.nodes) {
    if (!reads_pytorch_operator(node.target)) ++missing.try_emplace(node.target, Missing{&node, 0}).first->second.count;
    for (const auto& [name, input] : node.inputs) {
      if (input.graph) find_missing(*input.graph, missing);
    }
  }
}

// A tensor's source is the position of the outermost graph's input whose memory it shares.
using Sources = std::vector<std::optional<std::size_t>>;

Sources trace_changes(const Graph& graph, const Sources& inputs, std::set<std::size_t>& changed) {
  std::map<std::string, std::optional<std::size_t>> sources;
  const auto source_of = [&](const Argument& argument) { return sources[argument.text]; };
  const auto define = [&](const std::vector<Argument>& names, const Sources& found) {
    for (std::size_t i = 0; i < std::min(names.size(), found.size()); ++i) {
      if (names[i].is_named()) sources[names[i].text] = found[i];
    }
  };
  define(graph.inputs, inputs);
  for (const Node& node : graph.nodes) {
    if (const std::optional<Inlined> inlined = inlined_by(node)) {
      define(node.outputs, trace_changes(inlined->graph, mapped(inlined->arguments, source_of), changed));
      continue;
    }
    const Argument* written = overwritten_by(graph, node);
    if (const Argument* shared = written != nullptr ? written : viewed_by(graph, node))
      define(node.outputs, Sources(node.outputs.size(), source_of(*shared)));
    const bool updates_statistics = (is_set(node, "training") || is_set(node, "use_input_stats")) &&
                                    !operator_of(node.target).ends_with("_functional");
    for (const Argument* target : {written, updates_statistics ? node.find("running_mean") : nullptr,
                                   updates_statistics ? node.find("running_var") : nullptr}) {
      if (target != nullptr && source_of(*target)) changed.insert(*source_of(*target));
    }
  }
  return mapped(graph.outputs, source_of);
}

}  // namespace

void OperatorTable::add(std::string_view names, const std::function<Results(Call&)>& build, Sharing sharing,
                        Complex complex) {
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) {
    const std::size_t digit = name.find('#');
    for (const char count : std::string_view(digit == std::string::npos ? "1" : "123")) {
      if (digit != std::string::npos) name[digit] = count;
      INGOT_ASSERT(rows.emplace(name, Operator{build, sharing, complex}).second);
    }
  }
}

const Operator* find_operator(std::string_view target) {
  static const Operator on_numbers{[](Call& call) {
    Values numbers;
    for (int i = 0; call.has(i); ++i) numbers.push_back(call.number(i));
    return apply_to_numbers(call.builder, call.name(), numbers);
  }};
  const std::string name = operator_of(target);
  if (name.find('.') != std::string::npos && is_number_function(name)) return &on_numbers;
  const Operator* row = row_named(name);
  return row != nullptr ? row : row_named(out_of_place(name).value_or(""));
}

void require_operators(const Graph& graph) {
  std::map<std::string, Missing> missing;
  find_missing(graph, missing);
  if (missing.empty()) return;
  std::string list;
  for (const auto& [target, use] : missing) {
    const Origin& source = use.first->source;
    list +=
        fmt::format("\n    {} in {}", target, use.first->module.empty() ? "the model's own code" : use.first->module);
    if (source.line > 0) list += fmt::format(", at {}:{}", source.file, source.line);
    if (use.count > 1) list += fmt::format(", and {}", count_of(use.count - 1, "other place"));
  }
  throw reader::Refusal(Error(
      fmt::format("the model uses {} that Ingot cannot read:{}", count_of(std::ssize(missing), "operator"), list),
      "PyTorch can write most operators in terms of others: ingot.compile has it do so, as does run_decompositions() "
      "before saving. Write the rest in plain PyTorch"));
}

const Argument* viewed_by(const Graph& graph, const Node& node) {
  const Operator* row = find_operator(node.target);
  const Argument* first = first_tensor(node);
  if (row == nullptr || row->sharing == Sharing::never || first == nullptr || node.outputs.empty()) return nullptr;
  if (row->sharing == Sharing::always) return first;
  const TensorMeta &from = graph.meta(first->text), &to = graph.meta(node.outputs[0].text);
  // A copy is contiguous, and so is a view only if its source is.
  if (row->sharing == Sharing::if_viewable) return from.is_contiguous() || !to.is_contiguous() ? first : nullptr;
  const bool copies = is_set(node, "copy") || (is_set(node, "train") && is_set(node, "p"));
  return !copies && from.is_laid_out_as(to) ? first : nullptr;
}

const Argument* overwritten_by(const Graph& graph, const Node& node) {
  if (const Argument* out = node.find("out"); out != nullptr && out->kind == Argument::Kind::tensor) return out;
  return out_of_place(operator_of(node.target)) && viewed_by(graph, node) == nullptr ? first_tensor(node) : nullptr;
}

std::optional<Inlined> inlined_by(const Node& node) {
  if (node.target != kGradMode && node.target != kAutocast) return std::nullopt;
  const auto body = std::ranges::find_if(node.inputs, [](const auto& input) { return input.second.graph != nullptr; });
  if (body == node.inputs.end()) fail("{} has no graph", node.target);
  Inlined inlined{*body->second.graph, {}, node.target == kGradMode && node.inputs[0].second.integer == 0};
  for (auto input = body + 1; input != node.inputs.end(); ++input) inlined.arguments.push_back(input->second);
  return inlined;
}

std::set<std::size_t> changed_inputs(const Graph& graph) {
  Sources inputs;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) inputs.emplace_back(i);
  std::set<std::size_t> changed;
  trace_changes(graph, inputs, changed);
  return changed;
}

}  // namespace ingot::pytorch

bool ingot::reads_pytorch_operator(std::string_view target) {
  const std::string name = pytorch::short_target(target);
  return name == pytorch::kGradMode || name == pytorch::kAutocast || pytorch::find_operator(name) != nullptr;
}
