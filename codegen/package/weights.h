// A library's file of constants, in the format of runtime/formats/weights_format.h. They are laid out in order of first
// use, so that a kernel which prefetches past its own weights reaches the next kernel's.
#pragma once

#include <iosfwd>

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

class Weights {
 public:
  explicit Weights(std::int64_t alignment) : alignment_(alignment) {}

  // The weight's offset. Equal weights are stored once.
  std::int64_t add(const Weight& weight);

  std::int64_t byte_count() const;
  std::string digest() const;
  void write(const std::string& model_hash, std::ostream& file) const;
  // The same bytes as C++ source, which defines the array <name>_weights.
  void write_as_source(const std::string& name, const std::string& model_hash, std::ostream& file) const;

 private:
  struct Entry {
    Weight weight;
    std::int64_t offset;
  };
  std::int64_t alignment_;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> by_digest_;
  std::map<std::string, std::int64_t> strings_;  // The offset of each array of those, by its elements.
  std::int64_t bytes_ = 0;
};

}  // namespace ingot::codegen
