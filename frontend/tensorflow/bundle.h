// A checkpoint in TensorFlow's bundle format: an index, which is a LevelDB table, and shards that hold the tensors.
#pragma once

#include "frontend/common/read_options.h"
#include "frontend/tensorflow/graph.h"

namespace ingot::tensorflow {

class Bundle {
 public:
  // `prefix` is the path without ".index". Every file is reported to the options.
  Bundle(std::string prefix, const ReadOptions& options);

  // Its checksum is verified. Nothing if it has a type that Ingot lacks.
  std::optional<Array> tensor(const std::string& key);
  std::string_view text(const std::string& key);  // A scalar string. Empty if there is no such key.

 private:
  Array elements_of(const std::string& key, std::string_view entry, DType dtype, const Ints& shape);

  std::string prefix_;
  const ReadOptions& options_;
  Bytes index_;
  std::map<std::string, std::string_view> entries_;
  std::map<std::int64_t, Bytes> shards_;
};

}  // namespace ingot::tensorflow
