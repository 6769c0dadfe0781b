#include <algorithm>
#include <utility>

#include "codegen/host/graph_functions.h"

namespace ingot::codegen {
namespace {

// For a size that is only a number in the graph. A few of these can be added without overflow.
constexpr std::int64_t kLargestNumber = std::int64_t{1} << 60;

// The products of sizes that could grow large enough to overflow, each after those inside it.
class LargeProducts {
 public:
  explicit LargeProducts(std::int64_t limit) : limit_(limit) {}

  void add(const Dim& dim) {
    if (!seen_.insert(dim).second) return;
    for (const Term& term : dim.terms()) {
      for (const auto& atom : term.factors) {
        if (atom->kind == Atom::Kind::symbol) continue;
        for (const Dim& operand : atom->operands) add(operand);
      }
      const std::int64_t coefficient = std::abs(term.coefficient);
      const Dim product = Dim::from_terms({{1, term.factors}}, 0);
      if (product.high() <= limit_ / coefficient) continue;
      const auto [entry, is_new] = coefficients_.try_emplace(product, coefficient);
      entry->second = std::max(entry->second, coefficient);
      if (is_new) in_order_.push_back(product);
    }
  }

  void write_checks(std::string_view limit, SizeWriter& sizes, CodeWriter& out) const {
    std::vector<Dim> checked;
    for (const Dim& product : in_order_) {
      // Most tensors are no larger than one of the first few.
      constexpr std::size_t kMostProofs = 3;
      const Dim whole = product * coefficients_.at(product);
      const auto covers = [&](const Dim& other) { return provably_less_equal(whole, other); };
      if (whole.low() >= 0 && std::ranges::any_of(checked, covers)) continue;
      if (checked.size() < kMostProofs) checked.push_back(whole);
      std::vector<std::string> factors = {fmt::format("{}.0", coefficients_.at(product))};
      for (const auto& atom : product.terms().front().factors) factors.push_back(sizes.factor(atom));
      out.line("if ({} > {}) return refuse(self, kBadSize, \"the sizes are too large\");", join(factors, " * "), limit);
    }
  }

 private:
  std::int64_t limit_;
  std::set<Dim, DimOrder> seen_;
  std::map<Dim, std::int64_t, DimOrder> coefficients_;  // The largest of each product.
  std::vector<Dim> in_order_;
};

void read_input_sizes(const Program& program, SizeWriter& sizes, CodeWriter& out) {
  for (std::size_t i = 0; i < program.input_sizes.size(); ++i) {
    out.line("[[maybe_unused]] const Index {} = dims[{}];", sizes.expression(program.input_sizes[i]), i);
  }
}

// Leaves out a check that fails only if the next on the same symbols does, as in a chain of unpadded windows.
std::vector<const Node*> strongest(std::vector<const Node*> checks) {
  std::map<std::vector<std::string>, const Node**> latest;
  for (const Node*& check : checks) {
    const Dim zero = check->as<op::Require>().zero;
    const auto symbols = mapped(symbols_of(zero), [](const Dim& symbol) { return name_of(symbol); });
    if (const Node** earlier = std::exchange(latest[symbols], &check)) {
      const Dim weaker = (*earlier)->as<op::Require>().zero;
      if (weaker.low() >= 0 && provably_less_equal(weaker, zero)) *earlier = nullptr;
    }
  }
  std::erase(checks, nullptr);
  return checks;
}

void check_magnitudes(const Program& program, SizeWriter& sizes, CodeWriter& out) {
  LargeProducts large(static_cast<std::int64_t>(kLargestProduct)), numbers(kLargestNumber);
  for (const Buffer& buffer : program.buffers) large.add(buffer.bytes);
  for_each_node(program.graph->body, [&](const Node& node) {
    for (const Value output : node.outputs) large.add(program.capacity(output.type()));
    if (node.op == Op::require) large.add(program.capacity(node.as<op::Require>().zero));
    if (node.op != Op::sizes) return;
    for (const Dim& value : node.as<op::Sizes>().values) {
      if (program.capacity(value) == value) numbers.add(value);
    }
  });
  large.write_checks("kLargestProduct", sizes, out);
  numbers.write_checks(fmt::format("{}.0", kLargestNumber), sizes, out);
}

}  // namespace

std::string failure_text(const Node* node, const std::string& message, const Dim& sizes, SymbolNames& names) {
  const std::string place = node != nullptr ? brief(node->location) : "";
  std::string text = place.empty() ? message : place + ": " + message;
  std::vector<std::string> parts;
  for (const Dim& symbol : symbols_of(sizes)) {
    parts.push_back(string_literal(fmt::format("{}{} = ", parts.empty() ? text + ", with " : ", ", name_of(symbol))));
    parts.push_back(names(name_of(symbol)));
  }
  return parts.empty() ? string_literal(text) : join(parts);
}

void write_size_functions(const Program& program, const GraphInterface& interface, SymbolNames& names,
                          CodeWriter& out) {
  if (interface.sizes.empty()) return;
  out.block(fmt::format("int {}_sizes(Core* self, int64_t* dims)", internal_name(interface)), [&] {
    out.line("if (dims == nullptr) return refuse(self, kBadArgument, \"dims is null\");");
    SizeWriter sizes(names, out);
    read_input_sizes(program, sizes, out);
    for (const Dim& size : program.input_sizes) {
      const Atom& symbol = *size.as_symbol();
      out.line(
          "if ({0} < {1} || {0} > {2}) return refuse(self, kBadSize, {3}, {0}, \", but must be from {1} to \", "
          "Index{{{2}}});",
          fmt::format("dims[{}]", &size - program.input_sizes.data()), symbol.low, sizes.expression(symbol.operands[0]),
          string_literal(symbol.name + " is "));
    }
    check_magnitudes(program, sizes, out);
    for (const Node* check : strongest(program.entry_checks)) {
      const Dim zero = check->as<op::Require>().zero;
      out.line("if ({} != 0) return refuse(self, kBadSize, {});", sizes.expression(zero),
               failure_text(check, check->as<op::Require>().message, zero, names));
    }
    for (std::size_t i = interface.input_size_count; i < interface.sizes.size(); ++i) {
      const Dim capacity = program.capacity(interface.sizes[i].size);
      if (capacity.low() < 0) {
        out.line("if ({} < 0) return refuse(self, kBadSize, {});", sizes.expression(capacity),
                 failure_text(nullptr, "the size " + interface.sizes[i].name + " would be negative", capacity, names));
      }
    }
    for (std::size_t i = interface.input_size_count; i < interface.sizes.size(); ++i) {
      out.line("dims[{}] = {};", i, sizes.expression(program.capacity(interface.sizes[i].size)));
    }
    out.line("return kOk;");
  });
  out.blank();
  out.block(
      fmt::format("Index {}_plan([[maybe_unused]] const int64_t* dims, [[maybe_unused]] Index threads, Index* slots)",
                  internal_name(interface)),
      [&] {
        SizeWriter sizes(names, out);
        read_input_sizes(program, sizes, out);
        out.line("Index end = {};", program.fixed_bytes);
        for (std::size_t i = 0; i < program.slot_bytes.size(); ++i) {
          out.line("if (slots != nullptr) slots[{}] = end;", i);
          out.line("end += aligned({});", sizes.expression(program.slot_bytes[i]));
        }
        out.line("if (slots != nullptr) slots[{}] = end;", program.slot_bytes.size());
        if (program.spare_bytes != 0) out.line("end += (threads - 1) * ({});", sizes.expression(program.spare_bytes));
        out.line("return end;");
      });
  out.blank();
}

}  // namespace ingot::codegen
