// Cuts a data set into the batches of a training step, in an order that is the same on every platform.
#pragma once

#include "tools/driver/inputs.h"

namespace ingot {

// The rows of one epoch, from 0, in order: a Fisher-Yates shuffle on SplitMix64.
Ints shuffled_rows(std::int64_t rows, std::uint64_t seed, std::int64_t epoch);

Array take_rows(const Array& data, int axis, const Ints& rows);

class Batches {
 public:
  // Finds which inputs have the batch axis; the others are passed whole. Without `size`, a batch is as near to `usual`
  // rows as the graph allows. Throws an Error if the data or the size does not fit.
  Batches(const Graph& graph, const GivenInputs& given, std::optional<std::int64_t> size, std::int64_t usual = 32);

  std::int64_t rows() const { return rows_; }
  std::int64_t size() const { return size_; }
  std::int64_t count() const { return (rows_ + size_ - 1) / size_; }  // In an epoch.
  std::int64_t rows_in(std::int64_t batch) const { return std::min(size_, rows_ - batch * size_); }
  // The rows that the last batch takes from the start of the epoch, where the graph would refuse it as too short.
  std::int64_t filling() const { return std::max<std::int64_t>(least_ - rows_in(count() - 1), 0); }

  const std::vector<Array>& data() const { return data_; }  // All that was given for each input.
  std::vector<Array> inputs(const Ints& order, std::int64_t batch) const;

 private:
  std::vector<Array> data_;
  std::vector<int> axes_;  // Each input's batch axis, or -1.
  std::int64_t rows_ = 0;
  std::int64_t size_ = 0;
  std::int64_t least_ = 0;
};

}  // namespace ingot
