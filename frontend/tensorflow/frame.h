// Runs a function's nodes, which adds what they compute to the graph that is being built.
#pragma once

#include <unordered_map>

#include "frontend/common/operations.h"
#include "frontend/common/trainable.h"
#include "frontend/tensorflow/bundle.h"
#include "frontend/tensorflow/library.h"
#include "frontend/tensorflow/operators.h"
#include "frontend/tensorflow/saved_model.h"

namespace ingot::tensorflow {

// What the readers of a model's signatures share.
struct Contents {
  explicit Contents(SavedModel saved) : model(std::move(saved)), library(std::move(model.graph.functions)) {}

  SavedModel model;
  Library library;
  std::optional<Bundle> checkpoint;
  std::map<std::string, StoredTensor> variables, constants;
  std::map<std::string, std::string> keys;                // Of variables, in the checkpoint.
  std::map<std::string, std::pair<Array, Array>> tables;  // Their keys and values.
};

// What all the frames of one call share.
struct Reading : reader::Context {
  Contents& contents;
  std::string path;
  TrainableNames variables;
  bool initializes = false;  // An assignment then gives a variable its first value.
  bool labels = false;
  bool is_cut = false;  // Whether the user has chosen the outputs.

  std::map<std::string, std::string> missing = {};       // Each operator that Ingot lacks, and the first node with it.
  std::set<std::string> scanned = {};                    // The functions whose missing operators are all in that.
  bool lost_effect = false;                              // Whether one of them has kept an effect from happening.
  std::unordered_map<Value, std::string> restored = {};  // The checkpoint's key for each tensor from it.
  int depth = 0;
  std::int64_t nodes_read = 0;

  [[noreturn]] void refuse_missing() const;
};

class Frame {
 public:
  Frame(Reading& reading, const Function& function) : reading(reading), function_(function) {}

  Items run(const Items& arguments);
  Item item(const Port& port) const;
  const NodeDef* producer(const Port& port) const;  // Null for an argument.
  Items give_up_on(const NodeDef& node);            // The results of a node that cannot run. They are all missing.

  Reading& reading;

 private:
  struct Done {
    const NodeDef* node;
    Items results;
  };

  Items apply(const NodeDef& node);
  void note_missing_in(const std::string& function);
  void label(const NodeDef& node, const Items& results);

  const Function& function_;
  std::unordered_map<std::string_view, Done> done_;
};

}  // namespace ingot::tensorflow
