#include <algorithm>

#include "codegen/cpu/chains.h"
#include "codegen/cpu/tiled.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// As in runtime/kernels/chain.h.
constexpr std::int64_t kHeldFloats = 32;
constexpr std::int64_t kLineFloats = 16;

// The scratch for a band of the last stage, as Chain::lay_out counts it.
Dim floats_for(const ChainPlan& plan, Dim lines) {
  Dim floats = kHeldFloats;
  for (auto link = plan.links.rbegin() + 1; link != plan.links.rend(); ++link) {
    lines = min((lines - 1) * link->stride + link->span, link->lines);
    floats = floats + lines * link->width + kLineFloats;
  }
  return floats;
}

}  // namespace

Kernel lower_chain(const ChainPlan& plan, const GenerateOptions& options) {
  Emitter emitter;
  Statement call{.kind = Statement::Kind::invoke, .function = "chain", .group_width = 5};
  const auto add_sizes = [&](const Shape& sizes) {
    for (const Dim& size : sizes) call.operands.push_back({DType::i64, size});
  };
  Dim flops = 0;
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    const Node& kernel = *plan.stages[i];
    const Link& link = plan.links[i];
    const bool is_last = i + 1 == plan.stages.size();
    if (!is_last) add_sizes({link.lines, link.width, link.stride, link.span, link.top});
    flops = flops + count_flops(kernel);

    Kernel& whole = emitter.kernel();
    Band band{link.items, link.lines, whole.new_position(link.items, "item"), whole.new_position(link.lines, "first"),
              whole.new_position(link.lines + 1, "last")};
    band.scope = emitter.open_callback(emitter.root(), {band.item, band.first, band.last}, DType::f32, "from", "to");
    band.scope->owner.schedule = Statement::Schedule::stage;
    if (link.items == 1) band.item = 0;
    emitter.redirect(i > 0 ? plan.links[i - 1].value : Value(), "from", is_last ? Emitter::kOutput : "to");
    if (const std::optional<Product> product = find_product(kernel, options)) {
      lower_to_tiles(kernel, *product, emitter, band);
    } else {
      lower_to_loops(kernel, emitter, band);
    }
    call.body.push_back(std::move(band.scope->owner));
  }
  call.grouped = static_cast<int>(call.operands.size());

  const Link& result = plan.links.back();
  const std::int64_t step = least_band(*plan.stages.back());
  // A band's results leave most of the cache to the weights, and to the input and output that stream through.
  const std::int64_t band_floats = options.cache_bytes / 4 * 3 / 8;
  // This must not fall as a size grows, or room reserved for larger sizes would not do for smaller ones.
  const Dim floats = max(floats_for(plan, step), min(floats_for(plan, result.lines + step), band_floats));
  // A tile does 16 operations in the time of a plain one.
  add_sizes({result.items, result.lines, step, floor_divide(flops, 16 * result.items * result.lines), floats});
  const Type scratch{DType::f32, {floats}};
  for (const std::string& buffer : {emitter.scratch(scratch), emitter.spare(scratch)})
    call.operands.push_back({DType::f32, buffer});
  emitter.root()->owner.body.push_back(std::move(call));
  return emitter.finish(result.value.type());
}

}  // namespace ingot::codegen
