#include "frontend/common/foreign_formats.h"

#include <filesystem>
#include <optional>
#include <protozero/pbf_reader.hpp>

#include "frontend/common/command_line.h"
#include "frontend/common/files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Foreign {
  std::string what;
  std::string cure;
};

constexpr const char* kTorchExport = R"(torch.export.save(torch.export.export(model.eval(), (example,)), "model.pt2"))";

Foreign pytorch(const std::string& what) {
  return {what, fmt::format("load it into its model in Python, then export that: {}", kTorchExport)};
}

Foreign keras(const std::string& what, const fs::path& path) {
  return {what,
          fmt::format(R"(export it in Python, and give that folder: keras.saving.load_model({:?}).export("model"))",
                      path.string())};
}

Foreign tensorflow_checkpoint() {
  return {"a TensorFlow checkpoint, which holds variables but no signature",
          "restore it into its model in Python, save that with tf.saved_model.save or Keras's export, and give the "
          "folder that has saved_model.pb"};
}

Foreign tensorflow_text() { return {"a TensorFlow graph in text form", "save it in binary form, with as_text=False"}; }

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Foreign paddle_parameters(fs::path path) {
  const bool has_program = is_file(path.replace_extension(".json")) || is_file(path.replace_extension(".pdmodel"));
  return {"a PaddlePaddle parameter file by itself",
          has_program ? "give its program: " + shell_word(text_of(path))
                      : "put the .json or .pdmodel file that was saved with it beside it, and give that"};
}

bool holds(std::string_view bytes, std::string_view part) { return bytes.find(part) != std::string_view::npos; }

// The bytes of the first such field of a protobuf message, if it is one as far as that.
std::optional<std::string_view> field(std::optional<std::string_view> message, unsigned number) try {
  if (!message) return {};
  protozero::pbf_reader reader(message->data(), message->size());
  if (!reader.next(number, protozero::pbf_wire_type::length_delimited)) return {};
  const auto view = reader.get_view();
  return std::string_view(view.data(), view.size());
} catch (const protozero::exception&) {
  return {};
}

// A TensorFlow GraphDef starts with a node, which has a name and then an operation.
bool is_graph_def(std::optional<std::string_view> message) {
  const auto node = field(message, 1);
  return node && message->starts_with('\x0a') && node->starts_with('\x0a') && field(node, 2);
}

// Protobuf has no magic number, so these go by the first fields.
std::optional<Foreign> recognise_protobuf(const fs::path& path, std::string_view bytes) {
  const auto renamed = [&](const std::string& what, std::string_view extension) -> std::optional<Foreign> {
    if (extension_of(text_of(path)) == extension) return {};
    return Foreign{what + " under another extension",
                   fmt::format("rename it, or link to it, as a file that ends in {}", extension)};
  };
  // Block 0, and then its parent.
  if (bytes.starts_with('\x0a') && field(bytes, 1).value_or("").starts_with("\x08\x00\x10"sv))
    return renamed("a PaddlePaddle program", ".pdmodel");
  if (is_graph_def(bytes) || (bytes.starts_with("\x08\x01\x12") && is_graph_def(field(field(bytes, 2), 2))))
    return renamed("a TensorFlow graph", ".pb");
  if (bytes.starts_with('\x08') && field(bytes, 7) && field(bytes, 8)) return renamed("an ONNX model", ".onnx");
  return {};
}

std::optional<Foreign> recognise_zip(const fs::path& path, std::string_view bytes) {
  // The first member's name is at the start, and the list of them all at the end.
  constexpr std::size_t kSearched = 1 << 18;
  const auto lists = [&](std::string_view name) {
    return holds(bytes.substr(0, kSearched), name) ||
           holds(bytes.substr(bytes.size() - std::min(bytes.size(), kSearched)), name);
  };
  const bool is_pt2 = extension_of(text_of(path)) == ".pt2";
  if (lists("/archive_format") || lists("serialized_exported_program.json")) {
    if (is_pt2) return {};
    return Foreign{"an exported PyTorch program under another extension",
                   "rename it, or link to it, as a file that ends in .pt2"};
  }
  // An exported program holds its sample inputs as a checkpoint, and one that is cut short may lack its format.
  if (is_pt2 && (lists("/data/weights/") || lists("/data/constants/"))) return {};
  if (lists("/constants.pkl") || lists("/code/__torch__")) {
    return Foreign{"a TorchScript file",
                   fmt::format("export the Python module that it was made from: {}", kTorchExport)};
  }
  if (lists("data.pkl")) return pytorch("a pickle from torch.save");
  if (lists("model.weights.")) return keras("a Keras model", path);
  if (is_pt2) return {};
  return Foreign{"a zip archive", "unpack it, and give the model's file inside"};
}

std::optional<Foreign> recognise_file(const fs::path& path, std::string_view bytes) {
  const std::string extension = extension_of(text_of(path));
  const auto has_at = [&](std::size_t offset, std::string_view magic) {
    return bytes.substr(std::min(offset, bytes.size())).starts_with(magic);
  };
  if (bytes.empty()) return Foreign{"an empty file", "write or fetch the model again"};
  if (bytes.starts_with("PK\x03\x04")) return recognise_zip(path, bytes);
  if (bytes.starts_with("\x1f\x8b")) return Foreign{"a gzip archive", "unpack it, and give the model's file inside"};
  if (bytes.starts_with("\x89HDF\r\n")) return keras("a Keras model in HDF5", path);
  if (has_at(4, "TFL3")) {
    if (extension == ".tflite") return {};
    return Foreign{"a TensorFlow Lite model under another extension",
                   "rename it, or link to it, as a file that ends in .tflite"};
  }
  if (has_at(4, "ORTM"))
    return Foreign{"a model in ONNX Runtime's own format", "give the .onnx file that it came from"};
  if (bytes.starts_with("GGUF"))
    return Foreign{"a GGUF file", "export the model that it came from: optimum-cli export onnx --model NAME out"};
  if (has_at(4, "\0\0\0\0{"sv)) {
    return Foreign{"a safetensors file, which holds weights but no graph",
                   fmt::format("load them into their model in Python, then export that: {}; for a Hugging Face model: "
                               "optimum-cli export onnx --model NAME out",
                               kTorchExport)};
  }
  if (extension == ".pdiparams") return paddle_parameters(path);
  if (extension == ".meta" || extension.starts_with(".data-") || bytes.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"))
    return tensorflow_checkpoint();
  if (extension == ".pbtxt") return tensorflow_text();
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) {
    if (extension != ".pdparams") return pytorch("a Python pickle, such as an older PyTorch checkpoint");
    return Foreign{"a PaddlePaddle checkpoint", "load it into its model in Python, and save that with paddle.jit.save"};
  }

  std::string_view head = bytes.substr(0, 256);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.starts_with("<!DOCTYPE") || head.starts_with("<!doctype") || head.starts_with("<html"))
    return Foreign{"a web page", "download the raw file, not the page that shows it"};
  return recognise_protobuf(path, bytes);
}

std::optional<Foreign> recognise_folder(const fs::path& folder) {
  if (is_file(folder / "saved_model.pb")) return {};
  if (is_file(folder / "saved_model.pbtxt")) return tensorflow_text();
  std::optional<Foreign> found;
  std::error_code error;
  for (fs::directory_iterator item(folder, error); item != fs::directory_iterator(); item.increment(error)) {
    const std::string extension = extension_of(text_of(item->path()));
    if (extension == ".onnx" || extension == ".ingot") return {};  // It has been exported already.
    fs::path program = item->path();
    if (extension == ".pdmodel" || (extension == ".pdiparams" && is_file(program.replace_extension(".json"))))
      return {};
    if (extension == ".pdiparams") found = paddle_parameters(item->path());
    if (!found && extension == ".index") found = tensorflow_checkpoint();
    if (!found && (extension == ".safetensors" || extension == ".bin") && is_file(folder / "config.json")) {
      found = {"a Hugging Face checkpoint", fmt::format("export it: optimum-cli export onnx --model {} --task TASK out",
                                                        shell_word(text_of(folder)))};
    }
  }
  return found;
}

}  // namespace

void refuse_foreign_format(const std::string& path) {
  std::optional<Foreign> found;
  // A pipe can be read only once, so it is left to the reader.
  if (is_file(path)) found = recognise_file(path, map_file(path).view);
  if (std::error_code ignored; fs::is_directory(path, ignored)) found = recognise_folder(path);
  if (!found && is_file(path + ".index")) found = tensorflow_checkpoint();
  if (found) throw Error(fmt::format("Ingot cannot read {}", found->what), found->cure, file_location(path));
}

}  // namespace ingot
