#include "codegen/cpu/chains.h"
#include "codegen/cpu/tiled.h"
#include "codegen/cpu/tiny_product.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// The scratch for a band of the last stage, as Chain::lay_out counts it.
Dim floats_for(const ChainPlan& plan, Dim lines) {
  Dim floats = kHeldFloats;
  for (auto link = plan.links.rbegin() + 1; link != plan.links.rend(); ++link) {
    lines = min((lines - 1) * link->stride + link->span, link->lines);
    floats = floats + ceil_divide(lines * link->width, 4) + kLineFloats;
  }
  return floats;
}

}  // namespace

Kernel lower_alone(const Node& kernel, const Setting& setting) {
  const std::optional<Product> product = find_product(kernel, setting);
  std::optional<Kernel> tiny = setting.options.target.is_micro() ? std::nullopt : lower_tiny_product(kernel, product);
  return tiny ? std::move(*tiny) : product ? lower_to_tiles(kernel, *product) : lower_to_loops(kernel);
}

Kernel lower_chain(const ChainPlan& plan, const Setting& setting) {
  Emitter emitter;
  Arguments links;
  Statements stages;
  Dim flops = 0;
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    const Node& kernel = *plan.stages[i];
    const Link& link = plan.links[i];
    const bool is_last = i + 1 == plan.stages.size();
    if (!is_last) {
      links.push_back(Argument::group("", {{"lines", link.lines},
                                           {"width", link.width},
                                           {"stride", link.stride},
                                           {"span", link.span},
                                           {"top", link.top}}));
    }
    flops = flops + count_flops(kernel);

    Kernel& whole = emitter.kernel();
    Band band{link.items, link.lines, whole.new_position(link.items, "item"), whole.new_position(link.lines, "first"),
              whole.new_position(link.lines + 1, "last")};
    band.scope = emitter.open_callback(emitter.root(), {band.item, band.first, band.last}, DType::f32, "from", "to");
    auto& stage = std::get<Callback>(band.scope->owner);
    stage.takes_threads = true;
    if (i > 0) stage.read->dtype = plan.links[i - 1].value.dtype();
    stage.written->dtype = link.value.dtype();
    if (link.items == 1) band.item = 0;
    if (i > 0) emitter.find_in("from", plan.links[i - 1].value);
    emitter.write_to(is_last ? Emitter::kOutput : "to");
    if (const std::optional<Product> product = find_product(kernel, setting)) {
      lower_to_tiles(kernel, *product, emitter, &band);
    } else {
      lower_to_loops(kernel, emitter, band);
    }
    stages.push_back(std::move(band.scope->owner));
  }

  const Link& result = plan.links.back();
  const std::int64_t step = plan.step;
  // A band's results leave most of the cache to the weights, and to the input and output that stream through.
  const std::int64_t band_floats = setting.options.target.cache_bytes / 4 * 3 / 8;
  // This must not fall as a size grows, or room reserved for larger sizes would not do for smaller ones.
  const Dim floats = max(floats_for(plan, step), min(floats_for(plan, result.lines + step), band_floats));
  // A tile does 16 operations in the time of a plain one.
  const Dim line_work = floor_divide(flops, 16 * result.items * result.lines);
  const Type scratch{DType::f32, {floats}};
  emitter.root()->add(Invoke{"kernels/chain",
                             "chain",
                             {},
                             {Argument::group("links", links),
                              {"items", result.items},
                              {"lines", result.lines},
                              {"step", step},
                              {"line_work", line_work},
                              {"floats", floats},
                              {"scratch", emitter.scratch(scratch)},
                              {"spare", emitter.spare(scratch)}},
                             std::move(stages)});
  return emitter.finish(result.value.type());
}

}  // namespace ingot::codegen
