// Runs a program's operations, which adds what they compute to the graph that is being built.
#pragma once

#include "frontend/common/context.h"
#include "frontend/common/trainable.h"
#include "frontend/paddle/operators.h"

namespace ingot::paddle {

// How often each variable is read, and which are written, in blocks too.
struct Accesses {
  void add(const Operation& operation);

  std::map<std::size_t, int> reads;
  std::set<std::size_t> writes;
};

// What all the frames of one call share.
struct Reading : reader::Context {
  const Program& program;
  const std::map<std::size_t, StoredTensor>& stored;
  std::string path;
  TrainableNames variables;
  bool labels = false;
  Accesses accesses = {};  // Of all that runs, with one more read for each result.
  std::int64_t operations_read = 0;
  // The most boxes that the latest suppression keeps in an image. Detectors go on to repeat a row for each.
  std::optional<Dim> most_boxes = {};
};

// The variables' values in one block. What a block sets is seen outside it only if its operator passes that on.
class Frame {
 public:
  explicit Frame(Reading& reading, Frame* outer = nullptr) : reading(reading), outer_(outer) {}

  void run(const Operation& operation);
  reader::Datum get(std::size_t variable);  // It is left out if nothing has set it.
  void set(std::size_t variable, reader::Datum value);
  bool is_set(std::size_t variable) const;

  Reading& reading;

 private:
  Frame* outer_;
  std::map<std::size_t, reader::Datum> values_;
};

}  // namespace ingot::paddle
