#include <algorithm>

#include "codegen/host/graph_functions.h"

namespace ingot::codegen {
namespace {

// As in runtime/instance.h.
constexpr std::int64_t kLargestProduct = std::int64_t{1} << 48;

// The products of sizes that could grow large enough to overflow, each after those inside it.
class LargeProducts {
 public:
  void add(const Dim& dim) {
    if (!seen_.insert(dim).second) return;
    for (const Term& term : dim.terms()) {
      for (const auto& atom : term.factors) {
        if (atom->kind == Atom::Kind::symbol) continue;
        for (const Dim& operand : atom->operands) add(operand);
      }
      const std::int64_t coefficient = std::abs(term.coefficient);
      const Dim product = Dim::from_terms({{1, term.factors}}, 0);
      if (product.high() <= kLargestProduct / coefficient) continue;
      const auto found =
          std::find_if(products.begin(), products.end(), [&](const auto& entry) { return entry.first == product; });
      if (found == products.end()) {
        products.emplace_back(product, coefficient);
      } else {
        found->second = std::max(found->second, coefficient);
      }
    }
  }

  std::vector<std::pair<Dim, std::int64_t>> products;  // With the largest coefficient of each.

 private:
  std::set<Dim, DimOrder> seen_;
};

void read_input_sizes(const Program& program, SymbolNames& names, CodeWriter& out) {
  for (std::size_t i = 0; i < program.input_sizes.size(); ++i) {
    out.line("[[maybe_unused]] const Index {} = dims[{}];", names.expression(program.input_sizes[i]), i);
  }
}

void check_magnitudes(const Program& program, SymbolNames& names, CodeWriter& out) {
  LargeProducts large;
  for (const Buffer& buffer : program.buffers) large.add(buffer.bytes);
  for_each_node(program.graph->body, [&](const Node& node) {
    for (const Value output : node.outputs) large.add(program.capacity(output.type()));
    if (node.op == Op::require) large.add(program.capacity(node.attributes.dim("zero")));
  });
  for (const auto& [product, coefficient] : large.products) {
    std::vector<std::string> factors = {fmt::format("{}.0", coefficient)};
    for (const auto& atom : product.terms().front().factors) factors.push_back(names.factor(*atom));
    out.line("if ({} > kLargestProduct) return refuse(self, kBadSize, \"the sizes are too large\");",
             join(factors, " * "));
  }
}

}  // namespace

std::string failure_text(const Node* node, const std::string& message, const Dim& sizes, SymbolNames& names) {
  const std::string place = node != nullptr ? brief(node->location) : "";
  std::string text = place.empty() ? message : place + ": " + message;
  std::vector<std::string> parts;
  for (const Dim& symbol : symbols_of(sizes)) {
    parts.push_back(string_literal(fmt::format("{}{} = ", parts.empty() ? text + ", with " : ", ", name_of(symbol))));
    parts.push_back(names.expression(symbol));
  }
  return parts.empty() ? string_literal(text) : join(parts);
}

void write_size_functions(const Program& program, const GraphInterface& interface, SymbolNames& names,
                          CodeWriter& out) {
  if (interface.sizes.empty()) return;
  out.block(fmt::format("int {}_sizes(Core* self, int64_t* dims)", internal_name(interface)), [&] {
    out.line("if (dims == nullptr) return refuse(self, kBadArgument, \"dims is null\");");
    read_input_sizes(program, names, out);
    for (const Dim& size : program.input_sizes) {
      const Atom& symbol = *size.as_symbol();
      out.line(
          "if ({0} < {1} || {0} > {2}) return refuse(self, kBadSize, {3}, {0}, \", but must be from {1} to \", "
          "Index{{{2}}});",
          names.expression(size), symbol.low, names.expression(symbol.operands[0]),
          string_literal(symbol.name + " is "));
    }
    check_magnitudes(program, names, out);
    for (const Node* check : program.entry_checks) {
      const Dim zero = check->attributes.dim("zero");
      out.line("if ({} != 0) return refuse(self, kBadSize, {});", names.expression(zero),
               failure_text(check, check->attributes.text("message"), zero, names));
    }
    for (std::size_t i = interface.input_size_count; i < interface.sizes.size(); ++i) {
      const Dim capacity = program.capacity(interface.sizes[i].size);
      if (capacity.low() < 0) {
        out.line("if ({} < 0) return refuse(self, kBadSize, {});", names.expression(capacity),
                 failure_text(nullptr, "the size " + interface.sizes[i].name + " would be negative", capacity, names));
      }
    }
    for (std::size_t i = interface.input_size_count; i < interface.sizes.size(); ++i) {
      out.line("dims[{}] = {};", i, names.expression(program.capacity(interface.sizes[i].size)));
    }
    out.line("return kOk;");
  });
  out.blank();
  out.block(
      fmt::format("Index {}_plan([[maybe_unused]] const int64_t* dims, [[maybe_unused]] Index threads, Index* slots)",
                  internal_name(interface)),
      [&] {
        read_input_sizes(program, names, out);
        out.line("Index end = {};", program.fixed_bytes);
        for (std::size_t i = 0; i < program.slot_bytes.size(); ++i) {
          out.line("if (slots != nullptr) slots[{}] = end;", i);
          out.line("end += aligned({});", names.expression(program.slot_bytes[i]));
        }
        out.line("if (slots != nullptr) slots[{}] = end;", program.slot_bytes.size());
        if (program.spare_bytes != 0) out.line("end += (threads - 1) * ({});", names.expression(program.spare_bytes));
        out.line("return end;");
      });
  out.blank();
}

}  // namespace ingot::codegen
