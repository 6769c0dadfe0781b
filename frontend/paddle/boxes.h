// What the operators of detectors share. A box is [left, top, right, bottom], along a last axis. With an `offset` of 1,
// both its edges are pixels inside it. box_operators.cpp defines these.
#pragma once

#include <cmath>

#include "frontend/paddle/call.h"

namespace ingot::paddle {

// Each has a last axis of 2, for x and then y.
struct Corners {
  Value low, high;
};
Corners corners_of(Builder& builder, Value boxes);
Value sides_of(Builder& builder, const Corners& box, double offset);
Value area_of(Builder& builder, const Corners& box, double offset);  // 0 for one that is inside out.

// The boxes that the deltas make of the anchors. The logarithm of a side's growth is at most `most`.
Value decode_boxes(Builder& builder, Value anchors, Value deltas, double offset, double most = HUGE_VAL);

Value images_of_rows(Builder& builder, Value counts, const Dim& rows);   // From how many rows each image has.
Value rows_of_images(Builder& builder, Value images, const Dim& count);  // The inverse, as i32.

}  // namespace ingot::paddle
