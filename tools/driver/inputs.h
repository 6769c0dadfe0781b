// The arrays that a graph is called with: those that the user gives, and seeded ones for the rest.
#pragma once

#include "tools/driver/options.h"

namespace ingot {

struct GivenInputs {
  std::vector<std::string> files;            // For the inputs that `named` leaves, in order.
  std::map<std::string, std::string> named;  // --input: a file or a literal.

  bool empty() const { return files.empty() && named.empty(); }
};

// What is given for each of `names`. Throws an Error for an unknown name or a file too many.
std::map<std::string, std::string> match_inputs(const std::vector<std::string>& names, const GivenInputs& given);

// Adds those that the inputs are read from.
std::vector<std::string> with_files_of(const GivenInputs& given, std::vector<std::string> files);

// One array for each of the graph's inputs, checked against its type.
std::vector<Array> read_inputs(const Graph& graph, const GivenInputs& given);
// The same without that check, for data that is to be cut into batches.
std::vector<Array> read_unchecked_inputs(const Graph& graph, const GivenInputs& given);

struct Seeding {
  std::uint64_t seed = 0;
  Sizes sizes;                    // --size: open sizes that no given input sets.
  std::int64_t default_size = 1;  // For the others, as nearly as their ranges allow.
};

// As read_inputs, with seeded arrays for the inputs that are not given. Reals lie in [-1, 1), u8 takes any value, and
// other integers and strings are 0 or 1, which suits indices and masks.
std::vector<Array> read_or_seed_inputs(const Graph& graph, const GivenInputs& given, const Seeding& seeding);

}  // namespace ingot
