// The formats of model files. frontend/formats.cpp has the table, so that no reader need know another.
#pragma once

#include <memory>
#include <span>

#include "frontend/common/read_options.h"
#include "frontend/common/trainable.h"

namespace ingot {

namespace text {
class Source;
struct Program;
}  // namespace text

// What a reader is opened for. The builder and the options outlive it.
struct ModelRequest {
  Builder& builder;
  std::string path;
  const ReadOptions& options;
  bool for_training = false;         // Whether its stored tensors will be asked for.
  std::vector<std::string> outputs;  // If there are any, the named values to give in place of the model's outputs.
};

// One call of a model, in the builder's open block.
struct ModelCall {
  Values arguments;          // They fit the model's inputs.
  Values user_inputs;        // Those of the whole graph, which the options can fix.
  TrainableNames variables;  // The stored tensors to read from variables.
  bool is_whole_graph;       // Only then do the model's values keep their names.
};

// A file in another framework's format. With this much, it can be run, imported and trained.
class ModelReader {
 public:
  virtual ~ModelReader() = default;

  virtual std::vector<InputDeclaration> inputs(Builder& sizes) = 0;  // `sizes` makes their open sizes.
  virtual std::vector<std::string> output_names() const = 0;
  virtual std::vector<StoredTensor> stored_tensors() const = 0;
  virtual Values build(const ModelCall& call) = 0;
  // Of the inputs, outputs and named values that are quantised.
  virtual Scales scales() const { return {}; }

  // The graphs that the file has besides `run`, such as its other signatures. They share its stored tensors.
  virtual std::vector<std::string> further_graphs() const { return {}; }
  // A reader of one of those. This reader outlives it.
  virtual std::unique_ptr<ModelReader> open_graph(const std::string& /*name*/, const ModelRequest& /*request*/) {
    return nullptr;
  }
};

// Each has `open` or `parse`. A file belongs to the first that takes it.
struct Format {
  std::string_view extension;
  std::unique_ptr<ModelReader> (*open)(const ModelRequest& request) = nullptr;
  // Ingot's own formats are two spellings of one language.
  text::Program (*parse)(text::Source& source) = nullptr;
  bool (*recognises)(const std::string& path) = nullptr;  // Where the extension does not tell.
  bool may_have_state = false;                            // Whether its stored tensors matter even if none is trained.
};

std::span<const Format> all_formats();
const Format* format_of(const std::string& path);  // Null if there is none.
std::string listed_extensions();                   // ".ingot, .json, ..."

// Reads a model of any of the formats.
Module read_model(const std::string& path, const ReadOptions& options = {});

}  // namespace ingot
