#include "codegen/host/kernel_table.h"

#include <algorithm>
#include <cctype>

#include "codegen/kernel/matrices.h"
#include "compiler/analysis/block_operands.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// More than this many names in a comment help nobody.
constexpr std::size_t kMostListed = 24;

void add_listed(std::vector<std::string>& list, const std::string& item) {
  if (item.empty() || list.size() > kMostListed || std::count(list.begin(), list.end(), item) > 0) return;
  list.push_back(list.size() < kMostListed ? item : "and more");
}

std::vector<Routine> routines_in(const Kernel& kernel) {
  std::vector<Routine> routines;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto* call = statement.as<Invoke>();
    if (call != nullptr && call->routine != "chain" && call->routine != "parallel_for")
      routines.push_back({call->routine, call->tiles});
  });
  return routines;
}

std::string precision_of(const Node& kernel, const Node& contraction) {
  if (const std::optional<BlockOperands> blocks = find_block_operands(contraction))
    return fmt::format("{} by u{} in blocks", blocks->bytes ? "i8" : "f32", blocks->weights->as<op::Blocks>().bits);
  const std::optional<Matrices> product = find_matrices(kernel);
  const DType left = (product ? product->left : contraction.inputs[0]).dtype();
  const DType right = (product ? product->right : contraction.inputs[1]).dtype();
  return left == right ? std::string(name_of(left)) : fmt::format("{} by {}", name_of(left), name_of(right));
}

KernelCall describe(const Chain& chain) {
  KernelCall call{.stage = chain.size() > 1 ? "chain" : chain[0]->as<op::Kernel>().stage};
  std::vector<std::string> stages, precisions;
  for (const Node* kernel : chain) {
    std::vector<std::string> operators;
    const Block& region = kernel->regions[0];
    for (const auto& node : region.nodes) {
      const Trait trait = trait_of(*node);
      if (node->output() != region.results[0] && (trait == Trait::source || trait == Trait::view)) continue;
      add_listed(operators,
                 node->op == Op::reduce ? fmt::format("reduce {}", name_of(node->function())) : operator_name(*node));
      add_listed(call.sources, brief(node->location));
      if (trait != Trait::contraction) continue;
      if (precisions.empty()) call.layer = brief(node->location);
      add_once(call.subjects, subject_of(*node));
      add_once(precisions, precision_of(*kernel, *node));
    }
    stages.push_back(join(operators));
  }
  call.precision = join(precisions);
  call.description = fmt::format("{} -> {}", join(stages, "; "), to_string(chain.back()->output().type()));
  return call;
}

// The text with each open size called by its position, since kernels that differ only in those names are the same.
std::string with_numbered_sizes(const PrintedKernel& printed, SymbolNames& names) {
  std::map<std::string, std::string> numbers;
  for (const Dim& size : printed.sizes) {
    if (size.as_symbol() != nullptr) numbers.emplace(names(name_of(size)), fmt::format("#{}", numbers.size()));
  }
  std::string text, word;
  for (const char c : printed.text) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    const auto found = numbers.find(word);
    text.append(found == numbers.end() ? word : found->second).push_back(c);
    word.clear();
  }
  return text + word;
}

}  // namespace

void KernelTable::add_call(const std::string& graph, const Chain& chain, const Kernel& kernel, Dim flops) {
  KernelCall& call = calls_.emplace_back(describe(chain));
  call.graph = graph;
  if (!kernel.stage.empty()) call.stage = kernel.stage;
  if (kernel.stage == kPackingStage) call.precision.clear();
  if (!call.precision.empty()) call.routines = routines_in(kernel);
  call.flops = std::move(flops);
}

const std::string& KernelTable::add_function(const PrintedKernel& printed) {
  KernelCall& call = calls_.back();
  const auto [position, is_new] = by_text_.try_emplace(with_numbered_sizes(printed, names_));
  Entry& entry = position->second;
  if (is_new) {
    entry = {fmt::format("{}_{}", call.stage, in_order_.size()), printed, {}, call.description};
    in_order_.push_back(&entry);
    headers_.insert(printed.headers.begin(), printed.headers.end());
  }
  for (const std::string& source : call.sources) add_listed(entry.sources, source);
  call.function = entry.name;
  return entry.name;
}

std::vector<std::string> KernelTable::function_names() const { return mapped(in_order_, &Entry::name); }

void KernelTable::write(CodeWriter& out) const {
  for (const Entry* entry : in_order_) {
    out.comment(entry->description);
    if (!entry->sources.empty()) out.comment("From " + join(entry->sources));
    out.append(fmt::format("{} {}{}\n", entry->printed.opening, entry->name, entry->printed.text));
  }
}

}  // namespace ingot::codegen

std::string ingot::KernelCall::tile(std::uint64_t usable) const {
  std::vector<std::string> names;
  for (const auto& [name, tiles] : routines) {
    const auto taken =
        std::ranges::find_if(tiles, [&](const codegen::Tile& each) { return (usable >> each.row & 1) != 0; });
    add_once(names, taken == tiles.end() ? std::string(name)
                                         : fmt::format("{} ({}, {})", name, taken->type, taken->instruction_set));
  }
  return names.empty() && !precision.empty() ? "loops" : join(names);
}
