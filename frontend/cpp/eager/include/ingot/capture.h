// For source that ingot-capture has rewritten: statements that become graph control flow where they depend on tensors.
// Programs do not include this, and it changes along with the tool.
#pragma once

#include <optional>
#include <set>

#include "ingot/capture_scalar.h"
#include "ingot/ingot.h"

namespace INGOT_NAMESPACE::capture {

using detail::Action;

// The main of a model's program. It traces all that INGOT_GRAPH has named. The words are the text graph to write, the
// list of files read to write, and then the name, least and most of each bounded size.
INGOT_API int trace_graphs(const std::vector<std::string>& words);
INGOT_API bool note_files();
#ifndef INGOT_BUILDING_LIBRARY
inline const bool kNotesFiles = note_files();  // Before any global of the model's loads a file.
#endif

// The tensors among the variables that a loop assigns by name. It finds any others as it is traced.
template <typename... Variables>
detail::Carried carry(Variables&... variables) {
  detail::Carried carried;
  [[maybe_unused]] const auto add = [&]<typename T>(T& variable) {
    if constexpr (std::is_same_v<T, Tensor>) carried.push_back(&variable);
  };
  (add(variables), ...);
  return carried;
}

// `elements(list) = other` assigns each tensor, where a vector's own assignment might change what it is made of.
struct INGOT_API elements {
  std::vector<Tensor>& list;

  void operator=(const std::vector<Tensor>& other) const;
};

enum class Loop : std::uint8_t {
  unrolled,  // Its passes are traced one by one.
  simple,    // A graph loop that ends only by its condition, which assigns nothing.
  general,   // Any other graph loop with a tensor for its condition.
  endless,   // A graph loop that ends only by `break` or `return`.
};

struct Label {
  Label() = default;  // `default`
  template <Plain T>
  Label(T number) : value(static_cast<std::int64_t>(number)) {}

  std::optional<std::int64_t> value;
};
struct Section {
  std::vector<Label> labels;
  Action action;
};

// One call of a function. A jump sets a tensor that says where control is bound, and what follows runs only while that
// says nowhere. The values that it can hold are known while tracing, so a jump that is certain adds no node.
class INGOT_API Flow {
 public:
  Flow();
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  ~Flow();

  // Nodes and errors come from this place, until the next one or the function's end.
  static void at(int column, int line = __builtin_LINE(), const char* file = __builtin_FILE());

  template <typename Condition>
  void if_(const Condition& condition, const Action& then, const Action& otherwise = [] {}) {
    branch(truth(condition), then, otherwise);
  }
  template <typename Condition>
  void for_(Loop kind, const detail::Carried& carried, Condition condition, const Action& step, const Action& body) {
    loop(kind_for<Condition>(kind), carried, condition, step, body, true);
  }
  template <typename Condition>
  void while_(Loop kind, const detail::Carried& carried, Condition condition, const Action& body) {
    for_(kind, carried, condition, [] {}, body);
  }
  template <typename Condition>
  void do_(Loop kind, const detail::Carried& carried, const Action& body, Condition condition) {
    loop(kind_for<Condition>(kind), carried, condition, [] {}, body, false);
  }
  void switch_(const Scalar<std::int64_t>& value, const std::vector<Section>& sections);

  // A range-for statement runs inside `each`, and its body inside `pass`, which is false once no path goes on.
  void each(const Action& statement);
  bool pass(const Action& body);

  void break_();
  void continue_();
  void return_();
  // What follows a statement that may jump.
  void rest(const Action& action);

 protected:
  // Makes the tensors that a result has gained as old as the call, so that the regions around carry them.
  void adopt(std::vector<Tensor>& result, std::size_t count);

 private:
  using Test = std::function<Scalar<bool>()>;
  using Destinations = std::set<int>;

  // A template's condition may be a tensor in one instance and plain in another.
  template <typename Condition>
  static Loop kind_for(Loop kind) {
    return Symbolic<std::invoke_result_t<Condition>> || kind == Loop::endless ? kind : Loop::unrolled;
  }

  void branch(const Scalar<bool>& condition, const Action& then, const Action& otherwise);
  void loop(Loop kind, const detail::Carried& carried, const Test& condition, const Action& step, const Action& body,
            bool tests_first);
  void unroll(const Action& pass);
  void inside(bool is_loop, const Action& action);
  void jump(int destination);
  void land(int destination);

  std::shared_ptr<const void> caller_;  // Its place.
  Tensor bound_for_;
  Destinations possible_;
  std::vector<bool> targets_;  // The open loops, as true, and switches.
  bool has_result_ = false;
};

// The flow of a function whose `return` statements are rewritten.
template <typename Result>
class Returning : public Flow {
 public:
  void return_(const Result& value) {
    if constexpr (std::is_same_v<Result, std::vector<Tensor>>) adopt(result_, value.size());
    result_ = value;
    Flow::return_();
  }
  Result result() const { return result_; }

 private:
  Result result_ = {};
};

}  // namespace INGOT_NAMESPACE::capture
