#include "compiler/transforms/autodiff/vmap.h"

#include <algorithm>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/batch.h"
#include "compiler/support/shape_error.h"

namespace ingot {
namespace {

class Batcher {
 public:
  Batcher(Builder& builder, const Block& body, Dim count) : builder_(builder), body_(body), count_(std::move(count)) {
    for (const Value parameter : body.parameters) rows_.marked.insert(parameter);
    rows_.spread_through(body);
  }

  Values run(const Values& arguments) {
    if (any_node(body_, [&](const Node& node) { return needs_rows_in_turn(node); })) {
      return row_by_row(body_.results, [&](Value row) {
        Rewriter plain(builder_, nullptr);
        plain.keep_outer_values(body_);
        return plain.splice(body_, mapped(arguments, [&](Value all) { return row_of(all, row); }));
      });
    }
    Rewriter rewriter(builder_, std::bind_front(&Batcher::replace, this));
    rewriter.keep_outer_values(body_);
    Values results = rewriter.splice(body_, arguments);
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = in_rows(body_.results[i], results[i]);
    return results;
  }

 private:
  bool has_rows(Value old_value) const { return rows_.marked.contains(old_value); }
  Value row_of(Value all, Value row) { return builder_.add(op::Gather{0}, {all, row}); }
  Type with_rows(const Type& type) const { return {type.dtype, with_first(count_, type.shape)}; }
  Value in_rows(Value old_value, Value value) {
    return has_rows(old_value) ? value : repeated_in_rows(builder_, value, count_);
  }

  bool needs_rows_in_turn(const Node& node) const {
    if (node.op == Op::write || node.op == Op::print || node.op == Op::kernel) return true;
    if (symbols_bound_by(node).empty()) return false;
    return node.op == Op::bind_size ? has_rows(node.inputs[0]) : rows_.has_marked_condition(node);
  }

  // `like` has the types of one row's results.
  Values row_by_row(const Values& like, const std::function<Values(Value row)>& compute) {
    const Values empty =
        mapped(like, [&](Value each) { return backward::filled(builder_, with_rows(each.type()), 0); });
    return ops::counted_loop(builder_, count_, empty, [&](Value row, const Values& so_far) {
      Values next = compute(row);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = builder_.add(op::Scatter{0}, {so_far[i], next[i], row});
      return next;
    });
  }

  Values node_by_row(const Rewriter& rewriter, const Node& node) {
    return row_by_row(node.outputs, [&](Value row) {
      Rewriter plain(builder_, nullptr);
      for (const Value operand : operands_of(node))
        plain.set(operand, has_rows(operand) ? row_of(rewriter[operand], row) : rewriter[operand]);
      return plain.copy(node, plain[node.inputs]);
    });
  }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (!node.regions.empty())
      return rows_.has_marked_condition(node) ? node_by_row(rewriter, node) : control(rewriter, node, inputs);
    if (std::ranges::none_of(node.inputs, [&](Value input) { return has_rows(input); })) return std::nullopt;
    if (node.op == Op::assert_)
      return rewriter.copy(node, {builder_.reshape(builder_.reduce(Fn::logical_and, inputs[0], {0}), {})});
    const auto rule = primitive(node.op).batch;
    const Value result = rule != nullptr ? rule({builder_, node, count_, inputs}) : Value();
    return result ? Values{result} : node_by_row(rewriter, node);
  }

  // All rows take the same path.
  Values control(Rewriter& rewriter, const Node& node, const Values& inputs) {
    const auto like_outputs = [&](const Values& old_values, Values values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (has_rows(node.outputs[i])) values[i] = in_rows(old_values[i], values[i]);
      }
      return values;
    };
    const auto type_of = [&](Value value) { return has_rows(value) ? with_rows(value.type()) : value.type(); };
    const auto region = [&](const Block& block, bool is_condition) {
      return builder_.region([&] {
        const Values results = rewriter.splice(block, mapped(block.parameters, [&](Value each) {
                                                 return builder_.parameter(each.name(), type_of(each));
                                               }));
        return is_condition ? results : like_outputs(block.results, results);
      });
    };
    std::vector<Block> regions;
    regions.push_back(region(node.regions[0], node.op == Op::while_));
    regions.push_back(region(node.regions[1], false));
    if (node.op == Op::while_)
      return builder_.add_node(Op::while_, like_outputs(node.inputs, inputs), {}, std::move(regions));
    const auto shapes = mapped(node.outputs, [&](Value output) { return type_of(output).shape; });
    return builder_.add_node(op::If{shapes}, inputs, std::move(regions));
  }

  Builder& builder_;
  const Block& body_;
  Dim count_;
  Dependence rows_{.hands_on = [](const Node&) { return true; }, .follows_conditions = true};
};

void require_stackable(const Block& body) {
  InnerSizes inner;
  inner.note(body);
  for (const Value result : body.results) {
    if (std::ranges::none_of(result.shape(), [&](const Dim& size) { return inner.appear_in(size); })) continue;
    throw Error(
        fmt::format("vmap cannot stack results of {}, whose size may differ from row to row", to_string(result.type())),
        "pad them to one size");
  }
}

}  // namespace

Values with_equal_rows(Builder& builder, Values arguments) {
  if (arguments.empty()) throw Error("vmap needs a tensor whose rows it can take");
  for (Value& argument : arguments) {
    if (argument.rank() == 0) {
      throw ShapeError(fmt::format("vmap takes the rows of each argument, and {} has none", to_string(argument.type())),
                       "give it a row for each call, with broadcast_to");
    }
    argument = ops::with_size(builder, argument, 0, arguments[0].shape()[0],
                              fmt::format("the arguments of vmap, {} and {}, need the same number of rows",
                                          to_string(arguments[0].type()), to_string(argument.type())));
  }
  return arguments;
}

Values row_parameters(Builder& builder, const Values& arguments) {
  return mapped(arguments, [&](Value all) {
    Type row = all.type();
    row.shape.erase(row.shape.begin());
    if (row.shape.empty()) row.last_axis = LastAxis::unknown;
    return builder.parameter("", row);
  });
}

Values map_over_rows(Builder& builder, const Block& body, const Values& arguments) {
  require_stackable(body);
  return Batcher(builder, body, arguments[0].shape()[0]).run(arguments);
}

Values vmap(Builder& builder, Values arguments, const std::function<Values(const Values& row)>& function) {
  arguments = with_equal_rows(builder, std::move(arguments));
  return map_over_rows(builder, builder.region([&] { return function(row_parameters(builder, arguments)); }),
                       arguments);
}

}  // namespace ingot
