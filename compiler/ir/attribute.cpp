#include "compiler/ir/attribute.h"

#include <bit>

#include "compiler/support/error.h"

namespace ingot {
namespace {

[[noreturn]] void wrong_kind(std::string_view name, const Attribute& found, std::string_view expected) {
  fail("the attribute '{}' must be {}, but is {}", name, expected, to_string(found));
}

template <typename T>
const T& expect(std::string_view name, const Attribute& attribute, std::string_view expected) {
  const T* value = std::get_if<T>(&attribute.content());
  if (value == nullptr) wrong_kind(name, attribute, expected);
  return *value;
}

Shape to_dims(std::string_view name, const Attribute& attribute) {
  if (const auto* single = std::get_if<Dim>(&attribute.content())) return {*single};
  Shape dims;
  for (const Attribute& item : expect<Attribute::List>(name, attribute, "a list of integers")) {
    if (!std::holds_alternative<Dim>(item.content())) wrong_kind(name, attribute, "a list of integers");
    dims.push_back(std::get<Dim>(item.content()));
  }
  return dims;
}

}  // namespace

Attribute::Attribute(const Ints& values) : content_(List(values.begin(), values.end())) {}
Attribute::Attribute(const Shape& values) : content_(List(values.begin(), values.end())) {}
Attribute::Attribute(const std::vector<Shape>& values) : content_(List(values.begin(), values.end())) {}

bool operator==(const Attribute& a, const Attribute& b) {
  const auto* left = std::get_if<double>(&a.content_);
  const auto* right = std::get_if<double>(&b.content_);
  if (left != nullptr && right != nullptr)
    return std::bit_cast<std::uint64_t>(*left) == std::bit_cast<std::uint64_t>(*right);
  return a.content_ == b.content_;
}

Attributes::Attributes(std::initializer_list<Map::value_type> entries) : entries_(std::make_shared<Map>(entries)) {}

const Attributes::Map& Attributes::entries() const {
  static const Map none;
  return entries_ ? *entries_ : none;
}

Attributes::Map& Attributes::own_entries() {
  if (entries_.use_count() != 1) entries_ = std::make_shared<Map>(entries());
  return *entries_;
}

bool Attributes::has(std::string_view name) const {
  const auto found = entries().find(name);
  return found != entries().end() && !found->second.is_none();
}

void Attributes::set(const std::string& name, Attribute value) {
  own_entries().insert_or_assign(name, std::move(value));
}
void Attributes::erase(const std::string& name) { own_entries().erase(name); }

const Attribute& Attributes::at(std::string_view name) const {
  const auto found = entries().find(name);
  if (found == entries().end()) fail("the attribute '{}' is missing", name);
  return found->second;
}

bool Attributes::flag(std::string_view name) const {
  const Attribute& attribute = at(name);
  if (attribute == Attribute(0) || attribute == Attribute(1)) return attribute == Attribute(1);
  return expect<bool>(name, attribute, "true or false");
}

std::int64_t Attributes::integer(std::string_view name) const { return dim(name).value(); }
Dim Attributes::dim(std::string_view name) const { return expect<Dim>(name, at(name), "an integer"); }

double Attributes::real(std::string_view name) const {
  if (const auto* whole = std::get_if<Dim>(&at(name).content())) return static_cast<double>(whole->value());
  return expect<double>(name, at(name), "a number");
}

const std::string& Attributes::text(std::string_view name) const {
  return expect<std::string>(name, at(name), "a string");
}

DType Attributes::dtype(std::string_view name) const {
  if (const auto* written = std::get_if<std::string>(&at(name).content())) {
    if (const std::optional<DType> parsed = parse_dtype(*written)) return *parsed;
  }
  return expect<DType>(name, at(name), "an element type such as f32");
}

const Array& Attributes::array(std::string_view name) const { return expect<Array>(name, at(name), "an array"); }
Ints Attributes::integers(std::string_view name) const { return evaluate(dims(name)); }
Shape Attributes::dims(std::string_view name) const { return to_dims(name, at(name)); }

std::vector<Shape> Attributes::shapes(std::string_view name) const {
  return mapped(expect<Attribute::List>(name, at(name), "a list of lists of integers"),
                [&](const Attribute& item) { return to_dims(name, item); });
}

bool operator==(const Attributes& a, const Attributes& b) {
  return a.entries_ == b.entries_ || a.entries() == b.entries();
}

std::string to_string(const Attribute& attribute) {
  struct Writer {
    std::string operator()(std::monostate) const { return "none"; }
    std::string operator()(bool value) const { return value ? "true" : "false"; }
    std::string operator()(const Dim& value) const { return to_string(value); }
    std::string operator()(double value) const { return fmt::format("{:#}", value); }
    std::string operator()(const std::string& value) const { return '"' + value + '"'; }
    std::string operator()(DType value) const { return std::string(name_of(value)); }
    std::string operator()(const Array& value) const { return "an array of " + to_string(value.type()); }
    std::string operator()(const Attribute::List& items) const {
      std::string text;
      for (const Attribute& item : items) text += (text.empty() ? "" : ", ") + to_string(item);
      return "[" + text + "]";
    }
  };
  return std::visit(Writer(), attribute.content());
}

void for_each_dim(const Attribute& attribute, const std::function<void(const Dim&)>& visit) {
  if (const auto* dim = std::get_if<Dim>(&attribute.content())) visit(*dim);
  if (const auto* items = std::get_if<Attribute::List>(&attribute.content())) {
    for (const Attribute& item : *items) for_each_dim(item, visit);
  }
}

}  // namespace ingot
