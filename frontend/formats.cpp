#include "frontend/common/formats.h"

#include <filesystem>

#include "frontend/common/files.h"
#include "frontend/common/foreign_formats.h"
#include "frontend/common/outside_models.h"
#include "frontend/language/json/reader.h"
#include "frontend/language/text/parser.h"
#include "frontend/language/text/unit.h"
#include "frontend/onnx/onnx.h"
#include "frontend/paddle/paddle.h"
#include "frontend/pytorch/pytorch.h"
#include "frontend/tensorflow/tensorflow.h"
#include "frontend/tflite/tflite.h"

namespace ingot {

std::span<const Format> all_formats() {
  static constexpr Format kFormats[] = {
      {.extension = ".ingot", .parse = [](text::Source& source) { return text::parse_program(source); }},
      {.extension = ".pdmodel", .open = open_paddle, .recognises = is_paddle_model, .may_have_state = true},
      {.extension = ".json", .parse = json::read_program},
      {.extension = ".onnx", .open = open_onnx},
      {.extension = ".pt2", .open = open_pytorch, .may_have_state = true},
      {.extension = ".tflite", .open = open_tflite, .may_have_state = true},
      {.extension = ".pb", .open = open_tensorflow, .recognises = is_tensorflow_model, .may_have_state = true},
  };
  return kFormats;
}

const Format* format_of(const std::string& path) {
  for (const Format& format : all_formats()) {
    if (format.recognises != nullptr ? format.recognises(path) : extension_of(path) == format.extension) return &format;
  }
  return nullptr;
}

std::string listed_extensions() {
  std::string list;
  for (const Format& format : all_formats()) list.append(list.empty() ? "" : ", ").append(format.extension);
  return list;
}

Module read_model(const std::string& path, const ReadOptions& options) {
  refuse_foreign_format(path);
  const Format* format = format_of(path);
  if (std::error_code ignored; format == nullptr && std::filesystem::is_directory(path, ignored)) {
    throw Error("this folder holds no SavedModel and no Paddle program", "give the model's own file or folder",
                file_location(path));
  }
  if (format == nullptr && extension_of(path) == ".pb")
    throw Error("this is not a TensorFlow graph", "it may be an input, in ONNX's format for tensors",
                file_location(path));
  if (format == nullptr) {
    throw Error("the extension is not that of a model", fmt::format("give a {} or .cpp file", listed_extensions()),
                file_location(path));
  }
  if (format->open != nullptr) return read_outside_model(*format, path, options);
  if (options.on_file) options.on_file(path);
  text::Source source(path, read_file(path));
  text::Program program = format->parse(source);
  return text::build_module(std::move(source), std::move(program), options);
}

}  // namespace ingot
