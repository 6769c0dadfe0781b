#include "codegen/kernel/lower.h"

#include <algorithm>
#include <unordered_set>

#include "codegen/kernel/elements.h"
#include "codegen/kernel/library.h"
#include "codegen/kernel/straight_line.h"
#include "compiler/primitives/scalar.h"

namespace ingot::codegen {
namespace {

Ints axes_from(std::int64_t first, std::int64_t last) {
  Ints axes;
  for (std::int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

// The reductions that reach the root through maps alone, and so share its axes, in program order.
std::vector<const Node*> row_reductions(const Block& region) {
  const Value root = region.results[0];
  std::unordered_set<Value> reached = {root};
  std::vector<const Node*> found;
  for (auto position = region.nodes.rbegin(); position != region.nodes.rend(); ++position) {
    const Node& node = **position;
    if (!reached.contains(node.output()) || (node.op != Op::map && node.op != Op::reduce)) continue;
    reached.insert(node.inputs.begin(), node.inputs.end());
    if (node.op == Op::reduce && node.output().shape() != root.shape()) found.insert(found.begin(), &node);
  }
  return found;
}

// They go innermost, so that each reduction is hoisted to once a row.
Ints row_axes(const Block& region) {
  const std::vector<const Node*> reductions = row_reductions(region);
  return reductions.empty() ? Ints() : reductions[0]->as<op::Reduce>().axes;
}

class Lowering {
 public:
  Lowering(const Block& region, Emitter& emitter)
      : region_(region), root_(region.results[0]), emitter_(emitter), elements_(emitter, region) {}

  void run(const Band& band) {
    const Shape& shape = root_.shape();
    const int axis = *line_axis(shape, band.items, band.lines);
    emitter_.floor = band.scope;
    const Loop line = emitter_.open_loop(band.scope, band.first, band.last, band.lines);
    Shape index = concatenated(unflatten(band.item, Shape(shape.begin(), shape.begin() + axis)), {line.position});
    index.resize(shape.size());
    const Ints inner = row_axes(region_);
    Ints outer = axes_from(axis + 1, root_.rank());
    std::erase_if(outer, [&](std::int64_t each) { return std::ranges::count(inner, each) > 0; });
    Scope* scope = emitter_.open_loops(emitter_.open_loops(line.scope, shape, outer, index), shape, inner, index);
    element(scope, index);
    emitter_.close(scope, band.scope);
    emitter_.floor = emitter_.root();
  }

  void run() {
    const Node& node = *root_.node();
    if (element_count(root_.shape()) == 0) return;
    switch (node.op) {
      case Op::concat:
        concat(node);
        break;
      case Op::pad:
        pad(node);
        break;
      case Op::scatter:
        scatter(node);
        break;
      case Op::cumulative:
        cumulative(node);
        break;
      case Op::sort:
        emitter_.root()->add(call_sort(node, elements_));
        break;
      case Op::fourier:
        emitter_.root()->add(call_fourier(node, emitter_, elements_));
        break;
      case Op::solve:
      case Op::cholesky:
        emitter_.root()->add(call_cpu_system(node, emitter_, elements_));
        break;
      case Op::strings:
        emitter_.root()->add(call_strings(node, emitter_, elements_));
        break;
      case Op::suppress:
        emitter_.root()->add(call_suppress(node, emitter_, elements_));
        break;
      default:
        elements_.for_each_index(
            root_.shape(), [&](Scope* scope, const Shape& index) { element(scope, index); }, row_axes(region_));
    }
  }

 private:
  void store(Scope* scope, const Shape& index, const Scalar& value) {
    emitter_.store(scope, emitter_.output(), root_.dtype(), flatten(index, root_.shape()), value);
  }

  // Fills the box of the result that starts at `corner`.
  void fill(const Shape& corner, const Shape& box, Value from) {
    elements_.for_each_index(box, [&](Scope* scope, Shape index) {
      const Scalar value = elements_.at(from, from.rank() == 0 ? Shape() : index);
      for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] + corner[axis];
      store(scope, index, value);
    });
  }

  // One element of a map or row kernel.
  void element(Scope* scope, const Shape& index) {
    const std::vector<const Node*> reductions = row_reductions(region_);
    const auto uses = count_uses(region_);
    const auto stashing = std::find_if(reductions.begin(), reductions.end(), [&](const Node* reduction) {
      const Value x = reduction->inputs[0];
      return elements_.computes(x) && x.node()->op == Op::map && x.type() == root_.type() && uses.at(x) > 1 &&
             scalar_function(x.node()->function()).expensive;
    });
    if (stashing != reductions.end()) {
      const Value total = (*stashing)->output();
      elements_.stash((*stashing)->inputs[0]);
      elements_.at(total, stretched_index(index, total.shape()));
    }
    store(scope, index, elements_.at(root_, index));
  }

  void concat(const Node& node) {
    const std::int64_t axis = node.axis();
    Shape corner(root_.rank());
    // Where the first piece is the start of the result, the others are appended to it, in place if it is then dead.
    Value& start = emitter_.kernel().updates;
    if (element_count(Shape(root_.shape().begin(), root_.shape().begin() + axis)) == 1)
      start = elements_.dense_source(node.inputs[0]);
    emitter_.kernel().appends = static_cast<bool>(start);
    for (const Value& piece : node.inputs) {
      if (!start || &piece != node.inputs.data()) fill(corner, piece.shape(), piece);
      corner[axis] = corner[axis] + piece.shape()[axis];
    }
  }

  // The border is a box before and after the input on each axis in turn, so no element is written twice.
  void pad(const Node& node) {
    const Value x = node.inputs[0];
    const auto [before, after] = node.as<op::Pad>();
    Shape corner(x.rank()), box = root_.shape();
    for (int axis = 0; axis < x.rank(); ++axis) {
      box[axis] = before[axis];
      fill(corner, box, node.inputs[1]);
      corner[axis] = before[axis] + x.shape()[axis];
      box[axis] = after[axis];
      fill(corner, box, node.inputs[1]);
      corner[axis] = before[axis];
      box[axis] = x.shape()[axis];
    }
    fill(corner, box, x);
  }

  void scatter(const Node& node) {
    const Value x = node.inputs[0], updates = node.inputs[1];
    const std::int64_t axis = node.axis(), end = axis + node.inputs[2].rank();
    const auto look_up = [&](const Shape& index, Shape& target) {
      for (std::size_t i = 2; i < node.inputs.size(); ++i) {
        target.push_back(emitter_.lookup(elements_.at(node.inputs[i], index), x.shape()[axis + i - 2]));
      }
    };
    emitter_.kernel().updates = elements_.dense_source(x);
    // Every index is checked first, so that a fault leaves a variable that is updated in place as it was.
    if (element_count(updates.shape()) != 0) {
      elements_.for_each_index(node.inputs[2].shape(), [&](Scope*, const Shape& index) {
        Shape unused;
        look_up(index, unused);
      });
      emitter_.root()->add(Stop{});
    }
    if (!emitter_.kernel().updates) fill(Shape(x.rank()), x.shape(), x);
    if (element_count(updates.shape()) == 0) return;

    Shape index(updates.rank());
    Scope* scope = emitter_.open_loops(emitter_.root(), updates.shape(), axes_from(0, axis), index);
    scope = emitter_.open_loops(scope, updates.shape(), axes_from(axis, end), index, true);
    scope = emitter_.open_loops(scope, updates.shape(), axes_from(end, updates.rank()), index);
    Shape target(index.begin(), index.begin() + axis);
    look_up(Shape(index.begin() + axis, index.begin() + end), target);
    target.insert(target.end(), index.begin() + end, index.end());
    Scalar value = elements_.at(updates, index);
    if (const Fn function = node.function(); function != Fn::replace) {
      value = emitter_.call(function, value.operand.dtype,
                            {emitter_.load(Emitter::kOutput, x.dtype(), flatten(target, x.shape()), scope), value});
    }
    store(scope, target, value);
    emitter_.close(scope, emitter_.root());
  }

  void cumulative(const Node& node) {
    const Value x = node.inputs[0];
    const std::int64_t axis = node.axis();
    Shape lines = x.shape();
    lines[axis] = 1;
    elements_.for_each_index(lines, [&](Scope* outer, Shape index) {
      // Every partial sum is a result, so none may lose what a long f32 sum would.

      const auto accumulator = emitter_.declare(outer, node.function(), computed_dtype(x.dtype()), true);
      Scope* scope = emitter_.open_loops(outer, x.shape(), {axis}, index, true);
      emitter_.accumulate(scope, accumulator, elements_.at(x, index));
      store(scope, index, emitter_.total(scope, accumulator));
      emitter_.close(scope, outer);
    });
  }

  const Block& region_;
  Value root_;
  Emitter& emitter_;
  Elements elements_;
};

}  // namespace

Kernel lower_to_loops(const Node& kernel) {
  if (is_straight_line(kernel)) return lower_to_straight_line(kernel);
  Emitter emitter;
  Lowering(kernel.regions[0], emitter).run();
  return emitter.finish(kernel.output().type());
}

std::optional<int> line_axis(const Shape& shape, const Dim& items, const Dim& lines) {
  Dim before = 1;
  for (int axis = 0; axis < std::ssize(shape); before = before * shape[axis++]) {
    if (before == items && shape[axis] == lines) return axis;
  }
  return std::nullopt;
}

bool can_lower_by_lines(const Node& kernel, const Dim& items, const Dim& lines) {
  const std::optional<int> axis = line_axis(kernel.output().shape(), items, lines);
  // A reduction over lines would be computed again for each band.
  return axis && std::ranges::all_of(row_reductions(kernel.regions[0]), [&](const Node* reduction) {
           return std::ranges::all_of(reduction->as<op::Reduce>().axes,
                                      [&](std::int64_t each) { return each > *axis; });
         });
}

void lower_to_loops(const Node& kernel, Emitter& emitter, const Band& band) {
  Lowering(kernel.regions[0], emitter).run(band);
}

std::vector<Precondition> preconditions(const Node& kernel) {
  std::vector<Precondition> found;
  for (const auto& node : kernel.regions[0].nodes) {
    if (node->op != Op::gather && node->op != Op::scatter) continue;
    const std::size_t first = node->op == Op::gather ? 1 : 2;
    const Dim lookups = element_count((node->op == Op::gather ? node->output() : node->inputs[1]).shape());
    for (std::size_t i = first; i < node->inputs.size(); ++i) {
      const Dim& size = node->inputs[0].shape()[node->axis() + i - first];
      if (size.low() < 1 && lookups != 0) found.push_back({lookups, size});
    }
  }
  return found;
}

}  // namespace ingot::codegen
