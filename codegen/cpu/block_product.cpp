#include "codegen/cpu/block_product.h"

#include "codegen/cpu/epilogue.h"
#include "codegen/kernel/blocks.h"

namespace ingot::codegen {

bool is_block_product(const Node& kernel) {
  const std::optional<Matrices> product = find_matrices(kernel);
  return product && find_block_operands(*product->node);
}

Kernel lower_block_product(const Node& kernel, const Target& target) {
  const Matrices product = *find_matrices(kernel);
  const auto [weights, bytes, scales] = *find_block_operands(*product.node);
  Emitter emitter;
  Elements elements(emitter, kernel.regions[0]);
  const PackedBlocks packed(emitter, *weights);
  const auto type_of = [&](std::size_t index) {
    return index < weights->inputs.size() ? fmt::format("Types::{}", name_of(weights->inputs[index].dtype())) : "void";
  };
  Invoke call{"kernels/block_contraction",
              bytes ? "contract_byte_blocks" : "contract_blocks",
              {{"Bits", packed.bits},
               {"Block", packed.block},
               {"Scale", type_of(1)},
               {"Zero", type_of(2)},
               {"MostRows", std::min<std::int64_t>(product.rows.high(), kManyRows)}},
              {Argument::group("weights", {{"columns", product.columns},
                                           {"blocks", packed.blocks},
                                           {"codes", packed.codes},
                                           {"scales", packed.scales},
                                           {"zeros", packed.zeros.empty() ? "nullptr" : packed.zeros}}),
               {"rows", product.rows}}};
  if (bytes) {
    call.constants.push_back(Argument::flag("Portable", target.is_portable()));
    call.tiles = tiles_for(target, DType::i8, DType::u8);
    const Type scratch{DType::i32, {product.rows, packed.blocks, packed.block / 4 + kBlockTerms}};
    call.arguments = call.arguments + Arguments{{"left", elements.dense_buffer(bytes)},
                                                {"left_scales", elements.dense_buffer(scales)},
                                                {"scratch", emitter.scratch(scratch)}};
  } else {
    call.tiles = tiles_for(target, DType::f32, DType::f32);
    call.arguments.emplace_back("left", elements.dense_buffer(product.node->inputs[0]));
  }
  call.callbacks.push_back(write_epilogue(emitter, elements, emitter.root(), product, kernel.regions[0].results[0]));
  emitter.root()->add(std::move(call));
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
