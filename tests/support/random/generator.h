// The state of one random graph as it is drawn, and the steps that add to it.
#pragma once

#include <random>
#include <span>

#include "compiler/ir/builder.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {

// What is certain of a float tensor's elements. Integers and bools are always exact, and may hold anything.
struct Bounds {
  double magnitude = 1;
  double error = 0;  // Against exact arithmetic, in whatever order sums are taken.
  int grain = 0;     // If the error is 0, every element is a multiple of 2^-grain.
};

struct Drawn {
  Value value;
  Bounds bounds;

  bool exact() const { return bounds.error == 0; }
  DType dtype() const { return value.dtype(); }
  const Shape& shape() const { return value.shape(); }
  int rank() const { return value.rank(); }
};

inline bool is_exact(const Drawn& x) { return x.exact(); }

double unit_roundoff(DType dtype);
// The bounds once a result is stored in this type, after as many roundings. It stays exact if it fits.
Bounds rounded(Bounds bounds, DType dtype, double roundings = 1);
Bounds either(const Bounds& a, const Bounds& b);
Bounds product(const Bounds& a, const Bounds& b);
Bounds sum_of(const Bounds& term, double count, DType dtype);

class Generator {
 public:
  using Filter = std::function<bool(const Drawn&)>;

  Generator(std::uint64_t seed, Module& module);
  RandomGraph finish();  // Draws the graph and adds it to the module.

  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(int n) { return between(1, n) == 1; }
  template <typename T>
  T choose(std::initializer_list<T> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  int any_axis(const Drawn& x) { return static_cast<int>(between(0, x.rank() - 1)); }
  DType any_dtype();
  std::int64_t fixed_size();
  Dim any_size();  // Fixed, or an open size of the inputs.
  Shape any_shape(int rank);
  Ints any_permutation(int rank);
  Dim open_size() const;    // "n", which may be 0.
  Dim one_or_open() const;  // A size that in each call is 1 or equal to open_size().
  double most(const Dim& size) const;
  double most(const Shape& shape) const;

  Array random_array(DType dtype, const Ints& shape);
  // Open axes are 1 in a constant. In a region, or for a size that the caller cannot set, an input is a constant too.
  Drawn constant(DType dtype, const Shape& shape);
  Drawn input(DType dtype, const Shape& shape);
  Value special_input(DType dtype, const Shape& shape);  // With NaNs, infinities and zeros of both signs.
  Drawn scalar(DType dtype, double value);

  // A value in scope that passes the filter, most likely a recent one. Its Value is null if there is none.
  Drawn pick(const Filter& filter);
  Drawn pick_or_input(const Filter& filter, DType dtype, int rank);
  Drawn operand(DType dtype, const Shape& shape);  // Of exactly this type: an earlier value, a constant or an input.
  Drawn partner(const Drawn& x);                   // Of x's element type, and able to be in a map with it.
  Value index_below(const Dim& size, const Shape& shape);  // Some are negative. `size` must not be 0.

  // Offers a value to later steps, unless it is too large or too inexact to be worth checking.
  Drawn keep(Value value, Bounds bounds = {});
  void add_output(const Drawn& x) { outputs_.push_back(x); }
  void take_steps(int count);
  // Builds a region, in which `build` may keep values that are gone again after it.
  Block region(const std::function<Values()>& build);
  int depth() const { return depth_; }
  bool large() const { return large_; }

  std::string add_variable(const Type& type);
  const std::vector<std::pair<std::string, Type>>& variables() const { return variables_; }

  Builder builder;

 private:
  std::uint64_t seed_;
  Module& module_;
  std::mt19937_64 random_;
  bool large_;       // Has tensors that are worth splitting among threads.
  bool open_sizes_;  //
  int depth_ = 0;
  std::vector<Drawn> pool_;
  std::vector<Drawn> outputs_;
  std::vector<std::pair<Value, bool>> inputs_;  // With whether each takes special values.
  std::vector<std::pair<std::string, Type>> variables_;
};

struct Step {
  void (*take)(Generator&);
  int weight;
};

std::span<const Step> map_steps();
std::span<const Step> movement_steps();
std::span<const Step> layer_steps();
std::span<const Step> control_steps();

// Shared by the steps: arithmetic that tracks its bounds.
Drawn arithmetic(Generator& generator, Fn function, const Drawn& a, const Drawn& b);
Drawn clipped(Generator& generator, const Drawn& x, double low, double high);
Value mask_from(Generator& generator, const Drawn& x);  // A bool for each element of an exact x.

}  // namespace ingot::testing
