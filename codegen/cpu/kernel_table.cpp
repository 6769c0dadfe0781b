#include "codegen/cpu/kernel_table.h"

#include <algorithm>
#include <cctype>

#include "codegen/cpu/chains.h"
#include "codegen/cpu/schedule.h"
#include "codegen/cpu/tiled.h"
#include "codegen/kernel/lower.h"
#include "compiler/primitives/primitive.h"

namespace ingot::codegen {
namespace {

// More than this many names in a comment help nobody.
constexpr std::size_t kMostListed = 24;

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (item.empty() || list.size() > kMostListed || std::count(list.begin(), list.end(), item) > 0) return;
  list.push_back(list.size() < kMostListed ? item : "and more");
}

KernelCall describe(const Chain& chain) {
  KernelCall call{.stage = chain.size() > 1 ? "chain" : chain[0]->attributes.text("stage")};
  std::vector<std::string> stages;
  for (const Node* kernel : chain) {
    std::vector<std::string> operators;
    const Block& region = kernel->regions[0];
    for (const auto& node : region.nodes) {
      const Trait trait = trait_of(*node);
      if (node->output() != region.results[0] && (trait == Trait::source || trait == Trait::view)) continue;
      add_once(operators,
               node->op == Op::reduce ? "reduce " + node->attributes.text("function") : operator_name(*node));
      add_once(call.sources, brief(node->location));
    }
    stages.push_back(join(operators));
  }
  call.description = fmt::format("{} -> {}", join(stages, "; "), to_string(chain.back()->output().type()));
  return call;
}

// The text with each open size called by its position, since kernels that differ only in those names are the same.
std::string with_numbered_sizes(const PrintedKernel& printed, SymbolNames& names) {
  std::map<std::string, std::string> numbers;
  for (const Dim& size : printed.sizes) numbers.emplace(names.expression(size), fmt::format("#{}", numbers.size()));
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

Program plan_for_cpu(const Module& module, const Graph& graph, const GenerateOptions& options) {
  const std::vector<ChainPlan> plans = find_chains(graph, options);
  std::vector<Chain> chains;
  NodeMap<const ChainPlan*> ending_in;
  for (const ChainPlan& plan : plans) ending_in[chains.emplace_back(plan.stages).back()] = &plan;
  const auto lower = [&](const Chain& chain) {
    if (chain.size() > 1) return lower_chain(*ending_in.at(chain.back()), options);
    const std::optional<Product> product = find_product(*chain[0], options);
    return product ? lower_to_tiles(*chain[0], *product) : lower_to_loops(*chain[0]);
  };
  return plan_program(module, graph, chains, [&](const Chain& chain) {
    Kernel kernel = lower(chain);
    reshape_loops(kernel);
    vectorise(kernel);
    parallelise(kernel);
    return kernel;
  });
}

const KernelTable::Entry& KernelTable::add_call(const std::string& graph, const Step& launch, Dim flops) {
  KernelCall& call = calls_.emplace_back(describe(launch.chain));
  PrintedKernel printed = print_kernel(*launch.kernel, names_);
  const auto [position, is_new] = by_text_.try_emplace(with_numbered_sizes(printed, names_));
  Entry& entry = position->second;
  entry.printed.sizes = printed.sizes;
  if (is_new) {
    entry = {fmt::format("{}_{}", call.stage, in_order_.size()), std::move(printed), {}, call.description};
    in_order_.push_back(&entry);
  }
  for (const std::string& source : call.sources) add_once(entry.sources, source);
  call.graph = graph;
  call.function = entry.name;
  call.flops = std::move(flops);
  return entry;
}

void KernelTable::write(CodeWriter& out) const {
  for (const Entry* entry : in_order_) {
    out.comment(entry->description);
    if (!entry->sources.empty()) out.comment("From " + join(entry->sources));
    out.append(fmt::format("{} void {}{}\n", entry->printed.has_loops ? "INGOT_NOINLINE" : "INGOT_INLINE inline",
                           entry->name, entry->printed.text));
  }
}

}  // namespace ingot::codegen
