#include "codegen/package/checkpoint.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kWithoutVariables = R"(
int {0}_save({0}_model* model, const char*) {{
  return rt::refuse(rt::instance(model), rt::kBadArgument, "the model has no variables");
}}
int {0}_load({0}_model* model, const char* path) {{ return {0}_save(model, path); }}
int {0}_load_memory({0}_model* model, const void*, size_t) {{ return {0}_save(model, nullptr); }}
)";

constexpr std::string_view kWithVariables = R"(
int {0}_save({0}_model* model, const char* path) {{
  return rt::save_checkpoint(rt::instance(model), rt::kCheckpoint, path);
}}
int {0}_load({0}_model* model, const char* path) {{
  return rt::load_checkpoint(rt::instance(model), rt::kCheckpoint, path);
}}
int {0}_load_memory({0}_model* model, const void* file, size_t bytes) {{
  return rt::load_checkpoint(rt::instance(model), rt::kCheckpoint, file, bytes);
}}
)";

void write_tensor(const CheckpointLayout::Tensor& tensor, CodeWriter& out) {
  std::string shape;
  for (const std::int64_t size : tensor.shape) shape += fmt::format("{}{}", shape.empty() ? "" : ",", size);
  out.line(R"({{{}, "{}", "{}", {}, {}, {}, {}, {}, {}}},)", string_literal(tensor.name), tensor.dtype, shape,
           tensor.variable, tensor.bytes, tensor.codes.empty() ? "nullptr" : string_literal(tensor.codes),
           tensor.codes.size(), tensor.is_optimiser_state, tensor.is_optional);
}

}  // namespace

void write_checkpoint_calls(const std::string& name, const CheckpointLayout& layout, CodeWriter& out) {
  if (layout.tensors.empty()) return out.append(fmt::format(kWithoutVariables, name));
  out.append(fmt::format(
      "\n#include \"{}_runtime/library/checkpoint.h\"\n\nnamespace ingot_runtime {{\nnamespace {{\n\n", name));
  out.block(
      "constexpr CheckpointTensor kTensors[] =",
      [&] {
        for (const CheckpointLayout::Tensor& tensor : layout.tensors) write_tensor(tensor, out);
      },
      ";");
  out.block(
      "constexpr const char* kOmitted[] =",
      [&] {
        for (const std::string& omitted : layout.omitted) out.line("{},", string_literal(omitted));
        out.line("nullptr");
      },
      ";");
  constexpr std::size_t kLineBytes = 80;
  out.line("constexpr char kCheckpointHeader[] =");
  for (std::size_t at = 0; at < layout.header.size(); at += kLineBytes) {
    out.line("    {}{}", string_literal(layout.header.substr(at, kLineBytes)),
             at + kLineBytes < layout.header.size() ? "" : ";");
  }
  out.line("constexpr CheckpointLayout kCheckpoint = {{kCheckpointHeader, {}, {}, kTensors, kOmitted}};",
           layout.header.size(), layout.checksums_at);
  out.append("\n}  // namespace\n}  // namespace ingot_runtime\n");
  out.append(fmt::format(kWithVariables, name));
}

}  // namespace ingot::codegen
