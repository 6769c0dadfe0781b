#include "frontend/tensorflow/graph.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "compiler/support/limits.h"
#include "frontend/arrays/arrays.h"
#include "frontend/common/context.h"
#include "frontend/common/protobuf.h"

namespace ingot::tensorflow {
namespace {

using protobuf::all_bytes;
using protobuf::find_bytes;
using protobuf::find_integer;

// AttrValue and its ListValue number their fields alike, but for the functions.
void parse_attribute(std::string_view bytes, AttributeDef& attribute, bool is_list) {
  enum Field : std::uint8_t { list = 1, text, integer, real, flag, type, shape, tensor, listed_function, function };
  for (protobuf::Message message(bytes); message.next();) {
    const unsigned field = message.field();
    if (field == list && !is_list) parse_attribute(message.bytes(), attribute, true);
    if (field == text) attribute.texts.emplace_back(message.bytes());
    if (field == integer || field == flag || field == type) message.append(attribute.integers);
    if (field == real) message.append(attribute.reals);
    if (field == shape) attribute.shapes.push_back(parse_shape(message.bytes()));
    if (field == tensor) attribute.tensor = message.bytes();
    if (field == (is_list ? listed_function : function))
      attribute.functions.emplace_back(find_bytes(message.bytes(), 1));
  }
}

NodeDef parse_node(std::string_view bytes) {
  NodeDef node{std::string(find_bytes(bytes, 1)), std::string(find_bytes(bytes, 2))};
  if (node.name.empty() || node.op.empty()) fail_on_damage("a node has no name or no operator");
  for (const std::string_view input : all_bytes(bytes, 3)) {
    if (input.starts_with('^')) {
      node.after.emplace_back(input.substr(1));
    } else {
      node.inputs.push_back(parse_port(input));
    }
  }
  for (const std::string_view entry : all_bytes(bytes, 5)) {
    // The others are notes for TensorFlow's own passes.
    if (const std::string_view key = find_bytes(entry, 1); !key.starts_with('_'))
      parse_attribute(find_bytes(entry, 2), node.attributes[std::string(key)], false);
  }
  return node;
}

Function parse_function(std::string_view bytes) {
  const std::string_view signature = find_bytes(bytes, 1);
  const auto name_in = [](std::string_view argument) { return std::string(find_bytes(argument, 1)); };
  Function function{mapped(all_bytes(signature, 2), name_in), mapped(all_bytes(bytes, 3), parse_node)};
  std::map<std::string, std::string_view> returned;
  for (const std::string_view entry : all_bytes(bytes, 4)) returned[name_in(entry)] = find_bytes(entry, 2);
  for (const std::string_view output : all_bytes(signature, 3))
    function.results.push_back(parse_port(returned[name_in(output)]));
  for (const std::string_view entry : all_bytes(bytes, 6)) function.effects.emplace_back(find_bytes(entry, 2));
  return function;
}

// The elements that a TensorProto lists one by one.
Array listed_elements(std::string_view bytes, DType dtype) {
  Ints integers;
  std::vector<double> reals;
  for (protobuf::Message message(bytes); message.next();) {
    const unsigned field = message.field();
    if (field == 5 || field == 9) message.append(reals);
    if (field == 6 || field == 12) message.append_doubles(reals);
    if (field == 7 || field == 10 || field == 11 || field == 13 || field == 16 || field == 17) message.append(integers);
  }
  if (is_float(dtype) && !is_half(dtype)) return Array::from_reals(dtype, {std::ssize(reals)}, reals);
  const Array array = Array::from_integers(is_half(dtype) ? DType::u16 : dtype, {std::ssize(integers)}, integers);
  return array_from_bytes(dtype, array.shape(), {bytes_of(array), std::make_shared<Array>(array)});
}

// The last number that is listed stands for all that follow it, and none for zeros.
Array repeat_last(const Array& listed, const Ints& shape, std::int64_t parts) {
  const std::int64_t width = parts * size_of(listed.dtype()), bytes = element_count(shape) * size_of(listed.dtype());
  if (listed.byte_count() > bytes || listed.size() % parts != 0) fail_on_damage("a tensor has too many elements");
  if (bytes - listed.byte_count() > kMostImpliedBytes)
    fail("a tensor of the shape {} repeats its elements to more than 1 GiB", to_string(shape));
  Array array(listed.dtype(), shape);
  if (listed.size() == 0) return array;
  std::byte* data = array.mutable_data();
  std::memcpy(data, listed.data(), listed.byte_count());
  for (std::int64_t done = listed.byte_count(), start = done - width; done < bytes;) {
    const std::int64_t count = std::min(done - start, bytes - done);
    std::memcpy(data + done, data + start, count);
    done += count;
  }
  return array;
}

}  // namespace

void fail_on_damage(const std::string& what) {
  throw Error("not a valid TensorFlow model" + (what.empty() ? "" : ": " + what),
              "the file is damaged, cut short or of another format");
}

Port parse_port(std::string_view text) {
  const std::size_t first = text.find(':'), last = text.rfind(':');
  Port port{std::string(text.substr(0, first))};
  if (first == std::string_view::npos) return port;
  if (first != last) port.output = text.substr(first + 1, last - first - 1);
  const auto [end, error] = std::from_chars(text.data() + last + 1, text.data() + text.size(), port.index);
  if (error != std::errc() || end != text.data() + text.size() || port.index < 0 || port.index > kMostGraphNodes)
    fail_on_damage(fmt::format("'{}' is not the name of a tensor", text));
  return port;
}

const AttributeDef& NodeDef::attribute(std::string_view key) const {
  static const AttributeDef none;
  const auto found = attributes.find(key);
  return found == attributes.end() ? none : found->second;
}

std::string NodeDef::text(std::string_view key, std::string_view fallback) const {
  const std::vector<std::string>& texts = attribute(key).texts;
  return texts.empty() ? std::string(fallback) : texts[0];
}

GraphDef parse_graph(std::string_view bytes) {
  GraphDef graph{.nodes = mapped(all_bytes(bytes, 1), parse_node), .producer = find_integer(find_bytes(bytes, 4), 1)};
  for (const std::string_view function : all_bytes(find_bytes(bytes, 2), 1))
    graph.functions[std::string(find_bytes(find_bytes(function, 1), 1))] = parse_function(function);
  return graph;
}

DeclaredShape parse_shape(std::string_view bytes) {
  if (find_integer(bytes, 3) != 0) return std::nullopt;
  return mapped(all_bytes(bytes, 2), [](std::string_view axis) { return find_integer(axis, 1); });
}

std::optional<ElementType> find_element_type(std::int64_t code) {
  // clang-format off
  static const std::map<std::int64_t, ElementType> types = {
      {1, {DType::f32}}, {2, {DType::f64}}, {3, {DType::i32}}, {4, {DType::u8}}, {5, {DType::i16}}, {6, {DType::i8}},
      {7, {DType::string}}, {8, {DType::f32, true}}, {9, {DType::i64}}, {10, {DType::boolean}}, {14, {DType::bf16}},
      {17, {DType::u16}}, {18, {DType::f64, true}}, {19, {DType::f16}}, {22, {DType::u32}}, {23, {DType::u64}}};
  // clang-format on
  constexpr std::int64_t kReference = 100;
  const auto found = types.find(code > kReference ? code - kReference : code);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

ElementType element_type(std::int64_t code) {
  if (const auto type = find_element_type(code)) return *type;
  static const std::map<std::int64_t, std::string> names = {
      {11, "qint8"}, {12, "quint8"}, {13, "qint32"}, {20, "resource"}, {21, "variant"}};
  const auto found = names.find(code);
  throw reader::Refusal(Error(fmt::format("the element type {} is not supported",
                                          found == names.end() ? std::to_string(code) : found->second)));
}

Array TensorDef::whole() const { return is_filled ? repeat_last(elements, shape, 1) : elements; }

TensorDef parse_tensor(const Bytes& message) try {
  const DeclaredShape declared = parse_shape(find_bytes(message.view, 2));
  if (!declared || std::ssize(*declared) >= kLargestRank) fail_on_damage("a tensor has no shape, or too many axes");
  TensorDef tensor{find_integer(message.view, 1), *declared};
  const std::int64_t count = element_count(tensor.shape);
  const auto [dtype, is_complex] = element_type(tensor.type);
  Ints shape = tensor.shape;
  if (is_complex) shape.push_back(2);
  if (const std::string_view content = find_bytes(message.view, 4); !content.empty()) {
    tensor.elements = array_from_bytes(dtype, shape, message.part(content));
    return tensor;
  }
  const auto texts = mapped(all_bytes(message.view, 8), [](std::string_view text) { return std::string(text); });
  const Array listed =
      dtype == DType::string ? Array::from_texts({std::ssize(texts)}, texts) : listed_elements(message.view, dtype);
  constexpr std::int64_t kLargestWrittenOut = 4096;
  tensor.is_filled = !is_complex && listed.size() <= 1 && count > kLargestWrittenOut;
  tensor.elements = repeat_last(listed, tensor.is_filled ? Ints() : shape, is_complex ? 2 : 1);
  return tensor;
} catch (const protozero::exception&) {
  fail_on_damage();
}

}  // namespace ingot::tensorflow
