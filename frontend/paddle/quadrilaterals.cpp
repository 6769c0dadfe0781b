// The outline of an intersection is the parts of each shape's edges that lie inside the other, and by Green's theorem
// its area is a sum over those. The work is in f64, where the side of an edge that an f32 corner is on comes out right.
#include "frontend/paddle/quadrilaterals.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"

namespace ingot::paddle {
namespace {

// The last axis of each is over corners or edges.
struct Points {
  Value x, y;
};

class Geometry {
 public:
  explicit Geometry(Builder& builder) : builder_(builder) {}

  struct Outline {
    Points starts, edges;
    Value area;  // Twice it, and negative if the corners go clockwise.
  };

  Outline outline_of(Value box) const {
    const auto part = [&](const Ints& places) {
      const Value indices = builder_.constant(Array::from_integers(DType::i64, {4}, places));
      return ops::take(builder_, builder_.cast(box, DType::f64), indices, -1);
    };
    const Points starts{part({0, 2, 4, 6}), part({1, 3, 5, 7})};
    const Points edges = minus({part({2, 4, 6, 0}), part({3, 5, 7, 1})}, starts);
    return {starts, edges, ops::sum(builder_, cross(starts, edges), {-1})};
  }

  // What the edges of `own` add to twice the shared area. An edge that lies along one of `other` belongs to the first
  // outline alone, and only if both shapes are on one side of it.
  Value inside(const Outline& own, const Outline& other, bool is_first) const {
    const auto sign = [&](Value area) { return builder_.map(Fn::sign, {area}); };
    const Points start = along(own.starts, -1), edge = along(own.edges, -1), wall = along(other.edges, -2);
    const Value inward = ops::expand_dims(builder_, sign(other.area), {-1});
    // For each edge and wall, the point at t is inside if depth + t * slope is positive.
    const Value depth = times(inward, cross(wall, minus(start, along(other.starts, -2))));
    const Value slope = times(inward, cross(wall, edge));
    const Value agreement = times(times(inward, ops::expand_dims(builder_, sign(own.area), {-1})),
                                  ops::add(builder_, times(wall.x, edge.x), times(wall.y, edge.y)));
    const Value side = is_first ? ops::where(builder_, ops::equal(builder_, depth, 0), agreement, depth) : depth;
    const Value crossing = ops::divide(builder_, builder_.map(Fn::negative, {depth}), slope);
    const Value entry = ops::where(builder_, ops::less(builder_, 0, slope), crossing, 0);
    const Value unless_parallel = builder_.cast(ops::less(builder_, 0, side), DType::f64);
    const Value exit = ops::where(builder_, ops::less(builder_, slope, 0), crossing,
                                  ops::where(builder_, ops::equal(builder_, slope, 0), unless_parallel, 1));
    const Value first = ops::maximum(builder_, ops::reduce(builder_, Fn::maximum, entry, {-1}, false), 0);
    const Value last = ops::minimum(builder_, ops::reduce(builder_, Fn::minimum, exit, {-1}, false), 1);
    const Value share = ops::maximum(builder_, ops::subtract(builder_, last, first), 0);
    return times(sign(own.area), ops::sum(builder_, times(share, cross(own.starts, own.edges)), {-1}));
  }

 private:
  Value times(Value a, Value b) const { return ops::multiply(builder_, a, b); }
  Value cross(const Points& a, const Points& b) const {
    return ops::subtract(builder_, times(a.x, b.y), times(a.y, b.x));
  }
  Points minus(const Points& a, const Points& b) const {
    return {ops::subtract(builder_, a.x, b.x), ops::subtract(builder_, a.y, b.y)};
  }
  Points along(const Points& points, std::int64_t new_axis) const {
    return {ops::expand_dims(builder_, points.x, {new_axis}), ops::expand_dims(builder_, points.y, {new_axis})};
  }

  Builder& builder_;
};

}  // namespace

Value overlap_of_quadrilaterals(Builder& builder, Value first, Value second) {
  const Geometry geometry(builder);
  const Geometry::Outline a = geometry.outline_of(first), b = geometry.outline_of(second);
  const Value shared = ops::add(builder, geometry.inside(a, b, true), geometry.inside(b, a, false));
  const Value both = ops::add(builder, builder.map(Fn::abs, {a.area}), builder.map(Fn::abs, {b.area}));
  const Value ratio = ops::divide(builder, shared, ops::subtract(builder, both, shared));
  const Value is_flat = ops::equal(builder, ops::multiply(builder, a.area, b.area), 0);
  return builder.cast(ops::squeeze(builder, ops::where(builder, is_flat, 0, ratio), {-1}), first.dtype());
}

}  // namespace ingot::paddle
