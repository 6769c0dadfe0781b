#include "compiler/ir/views.h"

namespace ingot::op {
namespace {

struct Reader {
  const Attributes& from;
  std::string_view name;

  void operator()(bool* field) const { *field = from.flag(name); }
  void operator()(std::int64_t* field) const { *field = from.integer(name); }
  void operator()(Dim* field) const { *field = from.dim(name); }
  void operator()(Ints* field) const { *field = from.integers(name); }
  void operator()(Shape* field) const { *field = from.dims(name); }
  void operator()(std::vector<Shape>* field) const { *field = from.shapes(name); }
  void operator()(std::string* field) const { *field = from.text(name); }
  void operator()(DType* field) const { *field = from.dtype(name); }
  void operator()(Array* field) const { *field = from.array(name); }
  void operator()(Fn* field) const { *field = function_named(from.text(name)); }
};

}  // namespace

std::vector<std::string_view> Fields::each_name() const {
  std::vector<std::string_view> each;
  for (std::size_t at = 0; each.size() < fields.size(); at += each.back().size() + 2)
    each.push_back(names.substr(at, names.find(',', at) - at));
  return each;
}

void Fields::read(const Attributes& attributes) const {
  for (auto field = fields.begin(); const std::string_view name : each_name())
    std::visit(Reader{attributes, name}, *field++);
}

Attributes Fields::written() const {
  Attributes attributes;
  for (auto field = fields.begin(); const std::string_view name : each_name())
    attributes.set(std::string(name), std::visit([](auto* value) { return Attribute(std::move(*value)); }, *field++));
  return attributes;
}

}  // namespace ingot::op
