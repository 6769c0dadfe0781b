// Builds loops. A `while` has one type for each value that it carries, so an axis that the body changes needs a symbol
// with a capacity. A front end builds its body on the present types, and again for as long as they change:
//
//     do { body = ...; } while (loop.find_growth(body) || loop.bound_growth(body, count_trips(...)));
#pragma once

#include "compiler/analysis/queries.h"
#include "compiler/analysis/trips.h"
#include "compiler/ir/builder.h"

namespace ingot::ops {

class LoopBuilder {
 public:
  struct Carried {
    std::string name;  // Its growing axes are called <name>_<axis>.
    Type type;
    Shape initial_shape = type.shape;
  };

  // Axes that change size in step, and so share a symbol.
  struct Growth {
    std::vector<std::pair<std::size_t, int>> axes;  // Places in `carried`, and an axis of each.
    Dim initial;
    Dim symbol;
    std::string name;
    std::optional<Dim> declared_bound;  // On the last size.
    bool is_bounded = false;            // Until then the symbol is a stand-in, which shows how the size changes.
  };

  // Without `shares_sizes`, each axis keeps a name of its own, by which users can bound it.
  explicit LoopBuilder(Builder& builder, bool shares_sizes = true) : builder_(builder), shares_sizes_(shares_sizes) {}

  // Gives a stand-in to each axis that the body changes. True if there was a new one.
  bool find_growth(const Block& body);
  // Replaces the stand-ins by symbols with capacities. True if there were any. Throws an UnboundedSize for one that
  // nothing bounds.
  bool bound_growth(const Block& body, const Trips& trips);
  // The sizes that mean nothing outside the loop.
  InnerSizes inner_sizes(const Block& body) const;

  std::vector<Carried> carried;
  std::vector<Growth> growths;

 private:
  Builder& builder_;
  bool shares_sizes_;
};

// From the step's number, an i64 scalar, and the carried values, makes the next ones, of the same types.
using LoopStep = std::function<Values(Value step, const Values& carried)>;

// The carried values after `count` steps. No loop is built for none or one.
Values counted_loop(Builder& builder, const Dim& count, Values initial, const LoopStep& step);

}  // namespace ingot::ops
