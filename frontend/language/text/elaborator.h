// Turns the syntax of a graph into nodes, by running it on operands in place of numbers. The methods are defined in
// the elaborate_*.cpp files, one for each group below.
#pragma once

#include <span>

#include "compiler/ir/shape_error.h"
#include "compiler/ops/intervals.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/subscript.h"
#include "frontend/language/text/declared_sizes.h"
#include "frontend/language/text/unit.h"

namespace ingot::text {

// In a loop's body these two are flags: whether `break` has run, and whether `break` or `continue` has.
inline constexpr const char* kLeft = "\xff<left>";
inline constexpr const char* kJumped = "\xff<jumped>";

bool is_call(const Expression& expression);
bool is_builtin(const Expression& call);  // A cast, len, load or the like, which no operator implements.
bool has_operator_prefix(const Expression& call);
// Whether evaluating it could fail the call or have an effect, so that `and` and `or` must be able to skip it.
bool needs_guard(const Expression& expression);

// One axis of a declared type that may bring in a name: `n`, `?`, `n <= 8` or `1 <= n <= 8`.
struct AxisName {
  std::string name;  // Empty for ?.
  std::optional<Dim> low, high;
};

class Elaborator {
 public:
  Elaborator(Reading& reading, Builder& builder) : reading_(reading), builder_(builder) {}

  Graph public_graph(const Unit& unit, const GraphSyntax& graph, bool report_inputs);
  Operand top_level_value(const Unit& unit, const Declaration& declaration);
  const DeclaredSizes& declared_sizes() const { return declared_sizes_; }

 private:
  // One call of a graph.
  struct Frame {
    const Unit& unit;
    const GraphSyntax* graph = nullptr;
    Frame* caller = nullptr;
    Scope scope;
    std::map<std::string, const TypeSyntax*> declared;  // The latest type written for each name.
    const Names* carried = nullptr;                     // By the innermost loop.
    Names shadowed_sizes;                               // Names of both an input and a dimension.
    Names fixed_sizes;  // The dimension names of inputs, and of the outputs checked so far.
  };

  // What must survive a list of statements.
  struct Onward {
    const Names& needed;
    bool statements_follow = false;  // In the same pass through a loop's body.
  };

  struct Argument {
    std::string keyword;  // Empty if positional.
    Operand operand;
    const Expression* syntax;
  };

  // Gives a member another value until the end of a block.
  template <typename T>
  class Override {
   public:
    Override(T& place, T value) : place_(place), saved_(std::exchange(place, std::move(value))) {}
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;
    ~Override() { place_ = std::move(saved_); }

   private:
    T& place_;
    T saved_;
  };

  struct Branch;
  struct Loop;
  using Action = std::function<void()>;

  // Graphs.
  void placing_errors(const Action& action);
  void declare_inputs(const GraphSyntax& graph, bool report);
  void bind_arguments(const GraphSyntax& graph, const std::vector<Argument>& arguments);
  void name_literals(const GraphSyntax& graph);
  Values run_graph(const GraphSyntax& graph);
  Operand call_graph(const Unit& unit, const GraphSyntax& graph, const std::vector<Argument>& arguments,
                     Position position);
  Operand call_import(const Imported& import, const std::string& graph_name, const std::vector<Argument>& arguments,
                      Position position);
  void move_to(Position position) { builder_.set_location(frame_->unit.source.locate(position)); }
  [[noreturn]] void refuse(Position position, std::string message, std::string hint = {}) const;
  int deeper(int depth, int limit, Position position);

  // Operands, as tensors and as attributes.
  Value tensor(const Operand& operand, std::optional<DType> literal_dtype = {});
  Operand condition(const Expression& expression);
  Attribute attribute(const Operand& operand, Parameter::Kind kind, const std::string& name,
                      const std::optional<Dim>& capacity = {});
  Value as_size_if_bounded(Value scalar);
  Attribute run_time_sizes(Value x, const std::string& name, const std::optional<Dim>& capacity);
  [[noreturn]] void needs_known_value(const Operand& operand, const std::string& name) const;

  // Declared types.
  static std::string size_key(const std::string& name) { return kHiddenMark + ("size " + name); }
  std::optional<Dim> named_size(const std::string& name) const;
  Dim size_of_axis(const Expression& axis);
  std::optional<AxisName> axis_name(const Expression& axis);
  Dim introduce_size(const Expression& axis);
  Operand evaluate_as(const Expression& expression, const std::optional<TypeSyntax>& type);
  Value with_dtype_and_rank(const Operand& operand, const Target& target, const std::string& what);
  Value with_declared_sizes(Value x, const TypeSyntax& type, const std::string& what, bool is_result);
  Value with_named_size(Value x, int axis, AxisName declared, const std::string& what, bool is_result);
  void offer_bound(const Dim& size, const std::optional<Dim>& high);
  void offer_bounds(const Operand& operand, const TypeSyntax& type);

  // Expressions.
  Operand evaluate(const Expression& expression);
  Operand look_up(const Expression& name);
  Operand list(const Expression& expression);
  Operand unary(const Expression& expression);
  Operand chain(const Expression& expression);
  Operand comparison(const Expression& expression);
  Operand binary(const std::string& symbol, const Operand& left, const Operand& right);
  Operand logical(const std::string& symbol, const Operand& left, bool guarded, const std::function<Operand()>& right);
  Operand member(const Expression& expression);
  Operand subscript(const Expression& expression);
  std::optional<Operand> list_subscript(const Operand& list, const Expression& item);
  std::vector<ops::Index> indices(const Expression& subscript);

  // Calls.
  Operand call(const Expression& expression);
  std::vector<Argument> arguments(const Expression& call, std::size_t first);
  std::optional<Operand> call_builtin(const Expression& call, const std::vector<Argument>& arguments);
  Operand cast(const Operand& operand, DType dtype);
  Operand load(const std::vector<Argument>& arguments);
  Operand call_operator(const Operator& op, const std::vector<Argument>& arguments, bool inputs_only);
  Operand call_unchecked(const Operator& op, const std::vector<Argument>& arguments);
  Operand apply(std::string_view name, const std::vector<Operand>& operands);
  Operand access_variable(const Operator& op, const std::vector<Argument>& arguments);
  Value read_variable(std::size_t place);
  void write_variable(std::size_t place, const Operand& operand);

  // Statements and branches.
  void run(std::span<const Statement> statements, const Onward& onward);
  void assignment(const Statement& statement);
  void assign_all(const Statement& statement, Operand values);
  void assign(const Target& target, Operand operand);
  void assign(const Expression& place, Operand operand, bool local);
  void if_statement(const Statement& statement, bool statements_follow);
  void skip_if_jumped(std::span<const Statement> statements, const Onward& onward);
  Block within(Block block, const std::function<Values()>& build);
  Block failing_branch(const ShapeError& error, const Block* other = nullptr);
  Branch build_branch(const Action& action);
  void join(Value condition, Position position, const Onward& onward, Branch& first, Branch& second);

  // Loops.
  void loop_statement(const Statement& statement);
  bool start_counter(Loop& loop);
  Operand loop_test(const Loop& loop);
  Value next_count(const Loop& loop, Value counter);
  void bind_carried(const Loop& loop);
  Values loop_body(Loop& loop);
  Value next_value(Loop& loop, std::size_t place);
  bool find_growth(Loop& loop, const Block& body);
  void read_condition(Loop& loop, const Block& condition, const Block& body);
  bool bound_growth(Loop& loop, const Block& body);
  bool build_loop(Loop& loop);

  // Primitives whose regions are written out.
  void nested_statement(const Statement& statement);
  Block written_region(const Body& region, const std::vector<Type>& parameter_types);
  std::vector<Block> written_branches(const Body& first, const Body& second);
  std::vector<Type> carried_types(const Statement& statement, const Values& inputs);
  std::vector<Block> written_loop(const Body& condition, const Body& body, std::vector<Type> types);

  Reading& reading_;
  Builder& builder_;
  Frame* frame_ = nullptr;
  Values inputs_;
  Names input_sizes_;
  ops::Counters counters_;  // Of the loops around the statement at hand.
  DeclaredSizes declared_sizes_;
  int block_depth_ = 0;  // Calls count too.
  int expression_depth_ = 0;
  bool in_type_ = false;       // Where a name means a dimension before it means a value.
  bool in_attribute_ = false;  // The same, but only for shadowed_sizes.
};

}  // namespace ingot::text
