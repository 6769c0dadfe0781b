// The compile-time arguments of nodes and operators.
#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/array.h"
#include "compiler/ir/function.h"

namespace ingot {

// Nothing, a flag, an integer (which may be symbolic), a real, a string, an element type, an array, or a list of these.
class Attribute {
 public:
  using List = std::vector<Attribute>;
  using Content = std::variant<std::monostate, bool, Dim, double, std::string, DType, Array, List>;

  Attribute() = default;
  Attribute(bool value) : content_(value) {}
  template <std::integral T>
  Attribute(T value) : content_(Dim(static_cast<std::int64_t>(value))) {}
  Attribute(Dim value) : content_(std::move(value)) {}
  Attribute(double value) : content_(value) {}
  Attribute(std::string value) : content_(std::move(value)) {}
  Attribute(const char* value) : content_(std::string(value)) {}
  Attribute(DType value) : content_(value) {}
  Attribute(Fn value) : content_(std::string(name_of(value))) {}
  Attribute(Array value) : content_(std::move(value)) {}
  Attribute(List values) : content_(std::move(values)) {}
  Attribute(const Ints& values);
  Attribute(const Shape& values);
  Attribute(const std::vector<Shape>& values);

  const Content& content() const { return content_; }
  bool is_none() const { return content_.index() == 0; }

  friend bool operator==(const Attribute& a, const Attribute& b);

 private:
  Content content_;
};

// Named attributes. A getter throws an Error that names the attribute if it is missing or of another kind.
// Getters accept what a user would mean: one number for a list of them, an integer for a real, 0 or 1 for a flag,
// and a type's name for the type.
class Attributes {
 public:
  using Map = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Map::value_type> entries);

  const Map& entries() const;
  bool has(std::string_view name) const;  // Present, and not none.
  void set(const std::string& name, Attribute value);
  void erase(const std::string& name);

  const Attribute& at(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  Dim dim(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  DType dtype(std::string_view name) const;
  const Array& array(std::string_view name) const;
  Ints integers(std::string_view name) const;
  Shape dims(std::string_view name) const;
  std::vector<Shape> shapes(std::string_view name) const;  // A list of lists.

  friend bool operator==(const Attributes& a, const Attributes& b);

 private:
  Map& own_entries();

  std::shared_ptr<Map> entries_;  // Copies share it until one changes. May be null.
};

// For messages and keys. An array is shown by its type alone.
std::string to_string(const Attribute& attribute);

// Calls `visit` on every integer in the attribute.
void for_each_dim(const Attribute& attribute, const std::function<void(const Dim&)>& visit);

}  // namespace ingot
