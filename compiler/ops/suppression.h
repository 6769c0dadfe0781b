// Non-maximum suppression: the best boxes, without those that overlap a better one.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The values are scalars. A null limit or score threshold excludes nothing, but a NaN score is never kept.
struct Suppression {
  Value iou_threshold;
  Value score_threshold;
  Value limit;            // For each class of each item.
  bool centered = false;  // A box is its centre and its sides, rather than two opposite corners.
};

// For boxes [batch, n, 4] and scores [batch, classes, n], the kept boxes' positions in the scores, as i64[kept, 3]. For
// boxes [n, 4] and scores [n], they are i64[kept]. That size is a new symbol, named after `size_hint`.
Value non_max_suppression(Builder& builder, Value boxes, Value scores, const Suppression& settings,
                          const std::string& size_hint = "kept");

}  // namespace ingot::ops
