#include "frontend/tensorflow/frame.h"

#include <algorithm>

#include "compiler/support/limits.h"
#include "frontend/common/operations.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

constexpr int kDeepestCall = 64;

bool is_missing(const Item& item) { return item.kind == Item::Kind::missing; }

Items apply_by_parts(const Operator& row, Call& call) {
  Items results = row.build(call).items;
  call.takes_imaginary = true;
  const Items others = row.build(call).items;
  for (std::size_t i = 0; i < results.size(); ++i) results[i].imaginary = others.at(i).tensor;
  return results;
}

}  // namespace

void Reading::refuse_missing() const {
  if (missing.empty())
    throw reader::MissingOperators(Error("the model needs a value of a type that Ingot does not have"));
  const bool is_xla = missing.contains("XlaCallModule");
  throw reader::MissingOperators(reader::missing_operators(
      missing, is_xla
                   ? Message("export it with Keras's TensorFlow back end, not with JAX")
                   : "save the model without them, or end it before them with " + option(Option::output, {}, "NODE")));
}

Items Frame::run(const Items& arguments) {
  if (reading.depth > kDeepestCall)
    throw reader::Refusal(Error("the model's functions are nested too deeply, or call themselves"));
  reading.nodes_read += std::ssize(function_.nodes) + std::ssize(arguments) + 1;
  if (reading.nodes_read > kMostGraphNodes) throw reader::Refusal(too_many_nodes());
  if (arguments.size() != function_.arguments.size())
    fail("a function of {} is given {}", count_of(std::ssize(function_.arguments), "argument"), arguments.size());
  const reader::Nested nested(reading.depth);
  for (std::size_t i = 0; i < arguments.size(); ++i) done_[function_.arguments[i]] = {nullptr, {arguments[i]}};
  // What is waited for may have an effect, unless Ingot knows better.
  const auto wait_for = [&](const std::string& name) {
    const NodeDef* source = producer({name});
    if (source != nullptr && !reading.is_cut && find_operator(source->op) == nullptr &&
        !reading.contents.library.has(source->op))
      reading.lost_effect = true;
  };
  const Location outer = reading.builder.location();
  for (const NodeDef& node : function_.nodes) {
    std::ranges::for_each(node.after, wait_for);
    reader::at_operation(reading.builder, make_location({.file = reading.path, .node = node.name}), node.op, [&] {
      Items results = apply(node);
      if (reading.labels) label(node, results);
      done_[node.name] = {&node, std::move(results)};
    });
  }
  std::ranges::for_each(function_.effects, wait_for);
  reading.builder.set_location(outer);
  return mapped(function_.results, [&](const Port& port) { return item(port); });
}

Items Frame::apply(const NodeDef& node) {
  Call call(*this, node);
  Library& library = reading.contents.library;
  if (library.has(node.op)) return Frame(reading, library[node.op]).run(call.inputs);
  const Operator* row = find_operator(node.op);
  const bool is_complex =
      std::ranges::any_of(call.inputs, [](const Item& input) { return static_cast<bool>(input.imaginary); });
  if (row == nullptr || (is_complex && row->takes == Operator::Takes::reals)) {
    reading.missing.emplace(row == nullptr ? node.op : node.op + " of complex numbers", node.name);
    const auto is_state = [&](const Item& input) { return reading.variables.contains(input.text); };
    reading.lost_effect = reading.lost_effect || std::ranges::any_of(call.inputs, is_state);
    return give_up_on(node);
  }
  if (row->takes != kAnything && std::ranges::any_of(call.inputs, is_missing)) return give_up_on(node);
  return is_complex && row->takes == kByParts ? apply_by_parts(*row, call) : row->build(call).items;
}

Items Frame::give_up_on(const NodeDef& node) {
  const Operator* row = find_operator(node.op);
  reading.lost_effect =
      reading.lost_effect || (row != nullptr && row->has_effect && (row->writes > 0 || !reading.is_cut));
  for (const std::string& function : reading.contents.library.called_by(node)) note_missing_in(function);
  return {Item()};
}

void Frame::note_missing_in(const std::string& function) {
  Library& library = reading.contents.library;
  if (reading.depth > kDeepestCall || !reading.scanned.insert(function).second) return;
  const reader::Nested nested(reading.depth);
  for (const NodeDef& node : library[function].nodes) {
    if (find_operator(node.op) == nullptr && !library.has(node.op)) reading.missing.emplace(node.op, node.name);
    give_up_on(node);
  }
}

void Frame::label(const NodeDef& node, const Items& results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].kind != Item::Kind::tensor || results[i].imaginary) continue;
    if (i == 0) reading.builder.label(results[i].tensor, node.name);
    if (i > 0 || reading.is_cut || !reading.options.states.empty())
      reading.builder.label(results[i].tensor, fmt::format("{}:{}", node.name, i));
  }
}

const NodeDef* Frame::producer(const Port& port) const {
  const auto found = done_.find(port.node);
  return found == done_.end() ? nullptr : found->second.node;
}

Item Frame::item(const Port& port) const {
  const auto found = done_.find(port.node);
  if (found == done_.end()) fail_on_damage(fmt::format("'{}' is read before it is made", port.node));
  const auto& [node, results] = found->second;
  std::size_t number = node == nullptr ? 0 : result_number(*node, port);
  if (number < results.size()) return results[number];
  if (results.size() != 1 || !is_missing(results[0]))
    fail_on_damage(fmt::format("'{}' has no output {}", port.node, number));
  return {};
}

}  // namespace ingot::tensorflow
