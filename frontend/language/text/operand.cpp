#include "frontend/language/text/operand.h"

#include <algorithm>
#include <bit>

namespace ingot::text {
namespace {

void collect_leaves(const Operand& operand, std::vector<const Operand*>& leaves) {
  if (!operand.is_list()) leaves.push_back(&operand);
  for (const Operand& item : operand.items) collect_leaves(item, leaves);
}

void check_literal(const Number& number, DType dtype) {
  if (dtype == DType::string)
    throw Mistake(fmt::format("cannot mix {} with strings", to_string(number)),
                  "put it in quotes, or cast the strings");
  if ((number.kind == Number::Kind::boolean) != (dtype == DType::boolean)) {
    throw Mistake(fmt::format("cannot mix {} with {}", to_string(number), name_of(dtype)),
                  dtype == DType::boolean ? "cast the bool to a number first, as in f32(x)" : "write 0 or 1 instead");
  }
  if (number.kind == Number::Kind::real && is_integer(decoded_dtype(dtype))) {
    throw Mistake(fmt::format("cannot mix the fractional literal {} with {}", to_string(number), name_of(dtype)),
                  "cast the integer first, as in f32(x)");
  }
}

// Operands and expressions hold their literals alike.
const std::vector<Operand>* items_of(const Operand& operand) { return operand.is_list() ? &operand.items : nullptr; }
const std::vector<Expression>* items_of(const Expression& expression) {
  return expression.kind == Expression::Kind::list ? &expression.operands : nullptr;
}

template <typename Literal, typename Visit>
void for_each_element(const Literal& literal, const Ints& shape, std::size_t axis, const Visit& visit) {
  const auto* items = items_of(literal);
  if (axis == shape.size() ? items != nullptr : items == nullptr || items->size() != shape[axis]) {
    throw Mistake(
        fmt::format("the rows of this literal differ: its first ones give it the shape {}", ingot::to_string(shape)),
        "give every row the same length");
  }
  if (items == nullptr) return visit(literal);
  for (const Literal& item : *items) for_each_element(item, shape, axis + 1, visit);
}

template <typename Literal>
Array to_array(const Literal& literal, DType dtype) {
  Ints shape;
  for (const auto* items = items_of(literal); items != nullptr;) {
    shape.push_back(static_cast<std::int64_t>(items->size()));
    items = items->empty() ? nullptr : items_of(items->front());
  }
  // Ragged rows must be refused before the shape that they imply is allocated.
  for_each_element(literal, shape, 0, [](const Literal&) {});
  Array array(dtype, shape);
  std::int64_t index = 0;
  for_each_element(literal, shape, 0, [&](const Literal& element) {
    if (element.kind == Literal::Kind::string) return array.set_text(index++, element.text);
    store(element.number, array, index++);
  });
  return array;
}

bool holds_only_literals(const Expression& expression) {
  if (expression.kind != Expression::Kind::list)
    return expression.kind == Expression::Kind::number || expression.kind == Expression::Kind::string;
  return std::all_of(expression.operands.begin(), expression.operands.end(), holds_only_literals);
}

}  // namespace

Operand Operand::of_results(const Values& values) {
  if (values.size() == 1) return of(values[0]);
  Operand results{Operand::Kind::results};
  for (const Value value : values) results.items.push_back(of(value));
  return results;
}

bool Operand::is_literal() const {
  if (kind != Operand::Kind::list) return kind == Operand::Kind::number || kind == Operand::Kind::string;
  return std::all_of(items.begin(), items.end(), [](const Operand& item) { return item.is_literal(); });
}

bool Operand::is_numeric() const {
  if (kind == Operand::Kind::results) return items.size() == 1;
  if (is_list()) return std::all_of(items.begin(), items.end(), [](const Operand& item) { return item.is_numeric(); });
  return kind == Operand::Kind::number || kind == Operand::Kind::size || kind == Operand::Kind::tensor ||
         kind == Operand::Kind::array || kind == Operand::Kind::string;
}

int Operand::rank() const {
  if (is_list()) return (kind == Operand::Kind::results ? 0 : 1) + (items.empty() ? 0 : items[0].rank());
  return kind == Operand::Kind::tensor ? tensor.rank() : kind == Operand::Kind::array ? array->rank() : 0;
}

std::optional<DType> Operand::own_dtype() const {
  if (kind == Operand::Kind::tensor) return tensor.dtype();
  if (kind == Operand::Kind::array) return array->dtype();
  if (kind == Operand::Kind::string) return DType::string;
  if (kind == Operand::Kind::size || kind == Operand::Kind::shape) return DType::i64;
  for (const Operand& item : items) {
    if (const std::optional<DType> found = item.own_dtype()) return found;
  }
  return {};
}

DType Operand::suggested_dtype() const { return common_dtype({this}); }

std::optional<Dim> Operand::known_size() const {
  if (kind == Operand::Kind::size) return size;
  if (kind == Operand::Kind::number) return number.as_integer();
  if (!is_numeric() || is_list() || rank() != 0 || !is_integer(*own_dtype())) return {};
  if (kind == Operand::Kind::tensor) return tensor.known() ? std::optional(tensor.known()->front()) : std::nullopt;
  if (array->dtype() == DType::u64 && array->integer(0) < 0) return {};
  return array->integer(0);
}

std::optional<bool> Operand::known_flag() const {
  if (kind == Operand::Kind::number && number.kind == Number::Kind::boolean) return number.magnitude != 0;
  if (is_list() || own_dtype() != DType::boolean || rank() != 0) return {};
  if (kind == Operand::Kind::array) return array->integer(0) != 0;
  if (!tensor.known() || !tensor.known()->front().is_constant()) return {};
  return tensor.known()->front().value() != 0;
}

bool same(const Operand& a, const Operand& b) {
  const auto bits = [](const Number& number) { return std::bit_cast<std::uint64_t>(number.real); };
  return a.kind == b.kind && a.dtype == b.dtype && a.number.kind == b.number.kind &&
         a.number.magnitude == b.number.magnitude && bits(a.number) == bits(b.number) && a.size == b.size &&
         a.tensor == b.tensor && a.array == b.array && a.text == b.text &&
         std::equal(a.items.begin(), a.items.end(), b.items.begin(), b.items.end(), same);
}

std::string describe(const Operand& operand) {
  switch (operand.kind) {
    case Operand::Kind::number:
      return "the literal " + to_string(operand.number);
    case Operand::Kind::size:
      return "i64";
    case Operand::Kind::tensor:
      return to_string(operand.tensor.type());
    case Operand::Kind::array:
      return to_string(operand.array->type());
    case Operand::Kind::list:
    case Operand::Kind::shape:
      return fmt::format("a list of {}", operand.items.size());
    case Operand::Kind::results:
      return operand.items.empty() ? "a call that gives no result" : fmt::format("{} results", operand.items.size());
    case Operand::Kind::string:
      return "a string";
    case Operand::Kind::dtype:
      return fmt::format("the type {}", name_of(operand.dtype));
    default:
      return "none";
  }
}

void adapt(const Operand& operand, DType dtype) {
  if (!operand.is_weakly_typed()) return;
  WeakType& weak_type = *operand.weak_type;
  if (dtype == DType::boolean || dtype == DType::string || (holds_reals(weak_type.dtype) && !holds_reals(dtype)))
    return;
  weak_type.settled = true;
  if (std::exchange(weak_type.dtype, dtype) != dtype) throw Retyped{&weak_type};
}

DType common_dtype(const std::vector<const Operand*>& operands) {
  std::vector<const Operand*> leaves;
  for (const Operand* operand : operands) collect_leaves(*operand, leaves);
  const Operand* firm = nullptr;
  const Operand* typed = nullptr;
  std::optional<DType> suggested;
  for (const Operand* leaf : leaves) {
    if (!leaf->is_numeric()) throw Mistake(fmt::format("expected a tensor, but found {}", describe(*leaf)));
    const bool literal = leaf->kind == Operand::Kind::number;
    if (!literal && typed == nullptr) typed = leaf;
    if (!literal && !leaf->is_weakly_typed() && firm == nullptr) firm = leaf;
    const DType own = literal ? leaf->number.suggested_dtype() : *leaf->own_dtype();
    if (!suggested || (is_integer(*suggested) && (is_float(own) || own == DType::u64))) suggested = own;
  }
  if (!suggested) return operands.empty() ? DType::f32 : operands[0]->own_dtype().value_or(DType::f32);
  const DType dtype = firm != nullptr ? *firm->own_dtype() : *suggested;
  for (const Operand* leaf : leaves) {
    if (leaf->kind == Operand::Kind::number) {
      check_literal(leaf->number, dtype);
      continue;
    }
    if (firm != nullptr) adapt(*leaf, dtype);
    if (leaf->own_dtype() == dtype) continue;
    if (firm == nullptr && dtype == DType::f32 && is_integer(leaf->weak_type->dtype)) {
      leaf->weak_type->dtype = dtype;  // It stays weak_type, as a fractional literal is.
      throw Retyped{leaf->weak_type.get()};
    }
    const std::string other = firm != nullptr ? describe(*firm) : std::string(name_of(dtype));
    throw Mistake(fmt::format("cannot mix {} with {}: the element types differ", other, describe(*leaf)),
                  fmt::format("cast one of them, as in {}(x)", name_of(is_float(dtype) ? dtype : *leaf->own_dtype())));
  }
  return dtype;
}

Array literal_array(const Operand& literal, DType dtype) { return to_array(literal, dtype); }

std::optional<Array> literal_array(const Source& source, const Expression& literal, DType dtype) {
  if (!holds_only_literals(literal)) return {};
  try {
    return to_array(literal, dtype);
  } catch (const Error& error) {
    source.refuse(literal.position, error.message(), error.hint());
  }
}

const Operand* Scope::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

void Scope::set(const std::string& name, Operand operand) {
  const auto [entry, is_new] = entries_.try_emplace(name);
  if (layers_ > 0) history_.emplace_back(name, is_new ? std::nullopt : std::optional(std::move(entry->second)));
  entry->second = std::move(operand);
}

Scope::Layer::~Layer() {
  for (auto& history = scope_.history_; history.size() > start_; history.pop_back()) {
    const auto entry = scope_.entries_.find(history.back().first);
    if (history.back().second) {
      entry->second = std::move(*history.back().second);
    } else {
      scope_.entries_.erase(entry);
    }
  }
  --scope_.layers_;
}

std::map<std::string, Operand> Scope::Layer::changes() const {
  std::map<std::string, Operand> changed;
  for (std::size_t i = start_; i < scope_.history_.size(); ++i) {
    const std::string& name = scope_.history_[i].first;
    changed.try_emplace(name, scope_.entries_.at(name));
  }
  return changed;
}

}  // namespace ingot::text
