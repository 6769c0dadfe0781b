// What a model's file says besides its graph: the ways to call it, and how its variables get their values.
#pragma once

#include <set>

#include "frontend/tensorflow/graph.h"

namespace ingot::tensorflow {

struct Endpoint {
  std::string key;
  Port port;  // It has no node if the tensor is sparse or ragged.
  std::int64_t type = 0;
  DeclaredShape shape;
};

struct Signature {
  std::string key;
  std::vector<Endpoint> inputs, outputs;
  std::vector<std::string> effects;
};

struct SavedModel {
  Bytes file;
  GraphDef graph;
  std::vector<Signature> signatures;        // The one to run by default is first.
  std::string variables;                    // The prefix of the checkpoint's files.
  Port checkpoint_name;                     // What is fed that prefix.
  std::string restorer, initializer;        // Nodes, which run in this order. Either may be empty.
  std::map<Port, std::string> assets;       // What the initializer is fed: the names of files in the folder `assets`.
  std::set<std::string> trainable;          // TensorFlow 1's variables that are.
  std::set<std::size_t> trainable_objects;  // TensorFlow 2's, by their places in its graph of objects.
};

// A frozen graph has one signature: its placeholders, and the nodes that nothing reads.
SavedModel read_saved_model(const std::string& path, const std::function<void(const std::string&)>& on_file);

// The checkpoint's keys for those objects, from its own copy of that graph.
std::set<std::string> keys_of_objects(std::string_view object_graph, const std::set<std::size_t>& objects);

}  // namespace ingot::tensorflow
