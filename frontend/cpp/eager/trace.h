// The graph that a thread is tracing, and the one function through which every operation goes in either mode.
#pragma once

#include "frontend/cpp/eager/cell.h"
#include "frontend/cpp/eager/host_state.h"

namespace ingot::v1::detail {

// An operation, as the nodes that it adds. The same recipe is traced, interpreted and differentiated.
using Recipe = std::function<Values(Builder&, const Values&)>;

// The state of the random numbers before an operation, by variable.
using Draws = std::map<std::string, Array>;

// Traces the operation, or else computes it and puts it on the tape. An input with no value is a null Value. With
// `replayed`, it draws those numbers again, and prints nothing.
Tensors run(std::string_view name, const Recipe& recipe, const Tensors& inputs, const Draws* replayed = nullptr);

// While it lives, it is the thread's trace.
class Trace {
 public:
  Trace(const std::string& graph, SizeRanges ranges, Bindings& bindings);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace*& current();
  // Counts the regions that any thread has opened.
  static std::uint64_t now();

  Builder builder;
  Bindings& bindings;
  // The sizes that with_capacity has made, and those that follow from them, with their capacities.
  std::map<std::string, Dim> growing;
  HostState host;

  // A constant, if the tensor is neither traced nor on the tape. A call in which it was given no value fails here.
  Value value(const Tensor& tensor);
  Value unchecked_value(const Tensor& tensor);  // For one that is only handed on.
  Value read(const std::shared_ptr<Cell>& cell);
  Tensor tensor(Value value, Value present = {});

  // Builds a region, in which only the carried ones of the older tensors may be assigned, and restores those.
  Block region(Carrying* carrying, const std::function<Values()>& build);
  void require_assignable(Tensor& tensor, const Tensor& value);
  int depth() const { return static_cast<int>(regions_.size()) - 1; }

  // Throws an Error if a tensor that was drawn at random outlives the traced function, as a static one does.
  void refuse_kept_draws(const core::Graph& graph) const;

  // The first exception that left a region of captured code. Catching it there would follow only one path.
  std::exception_ptr escaped;

 private:
  void open(Carrying* carrying);
  void close();

  Trace* outer_;
  bool was_recording_;
  // A tensor on the tape is read from a variable of its own, through which a call passes it a gradient.
  std::map<Content, std::shared_ptr<Cell>> on_tape_;
  std::vector<std::shared_ptr<Region>> regions_;
  std::vector<std::weak_ptr<const Data>> outermost_;  // The tensors made outside all branches and loops.
};

}  // namespace ingot::v1::detail
