// Graphs, whether traced or loaded, and functions that are traced and compiled on their first call.
#pragma once

#include <functional>
#include <map>

#include "ingot/results.h"
#include "ingot/variable.h"

namespace INGOT_NAMESPACE {
namespace detail {
struct Program;
class Cache;
}  // namespace detail

// What --dim says: the least and the most that a size can be, by its name.
using Bounds = std::map<std::string, std::pair<std::int64_t, std::int64_t>>;

class INGOT_API Graph {
 public:
  // Eagerly it runs on the interpreter, and gradients pass through it. In a traced function it is inlined.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;
  // For a graph with one output.
  template <std::convertible_to<Tensor>... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return only(run({Tensor(inputs)...}));
  }

  std::vector<Variable> variables() const;

  // The nodes, as a text graph or a JSON graph that reads back as the same.
  std::string text() const;
  std::string json() const;
  // To a .ingot or .json file, with the variables' present values. Large arrays go in a .safetensors file beside it.
  void save(const std::string& path) const;
  // As `ingot compile` does: writes `name`.h and lib`name`.a in the folder.
  void compile(const std::string& folder, const std::string& name) const;

 private:
  friend struct detail::Access;
  explicit Graph(std::shared_ptr<const detail::Program> program) : program_(std::move(program)) {}
  static Tensor only(const std::vector<Tensor>& outputs);

  std::shared_ptr<const detail::Program> program_;
};

struct ModelOptions {
  std::string graph = {};                   // By default the first.
  Bounds bounds = {};                       //
  std::vector<std::string> trainable = {};  // As for --trainable.
};

// A .ingot, .json, .onnx or .cpp file.
INGOT_API Graph load_model(const std::string& path, const ModelOptions& options = {});

struct FunctionOptions {
  // The inputs' names and types, and perhaps the outputs' names: "x: f32[batch, 13] -> (price)". With it there is one
  // trace, for any sizes that fit. Without it there is one for each set of element types and shapes.
  std::string signature = {};
  std::string name = "run";  // Of the graph.
  Bounds bounds = {};
  int threads = 1;
};

namespace detail {

using Body = std::function<Tensors(Tensors)>;

template <typename Callable>
Body body_of(Callable callable) {
  return [callable = std::move(callable)](Tensors inputs) mutable {
    return call_with<arity<Callable>()>(callable, std::move(inputs));
  };
}

INGOT_API std::shared_ptr<Cache> make_cache(Body body, std::size_t inputs, FunctionOptions options);
INGOT_API Tensors call_cached(Cache& cache, std::span<const Tensor> inputs);
INGOT_API Graph graph_in(Cache& cache, std::span<const Tensor> inputs);
INGOT_API std::size_t count_traces(Cache& cache);

INGOT_API bool register_graph(const char* name, const char* signature, Body body, std::size_t inputs, const char* file,
                              int line);

}  // namespace detail

// Copies share their traces. Any thread may call it, and calls of one trace take turns.
template <typename Callable>
class Function {
 public:
  Function(Callable callable, FunctionOptions options)
      : cache_(
            detail::make_cache(detail::body_of(std::move(callable)), detail::arity<Callable>(), std::move(options))) {}

  template <std::convertible_to<Tensor>... Inputs>
  auto operator()(const Inputs&... inputs) const {
    using Result = detail::Plain<std::invoke_result_t<Callable&, detail::TensorArgument<sizeof(Inputs)>...>>;
    const std::array<Tensor, sizeof...(inputs)> given = {Tensor(inputs)...};
    return detail::unflatten<Result>(detail::call_cached(*cache_, given));
  }

  // The graph for inputs like these, which a signature makes needless. It is traced but not compiled.
  template <std::convertible_to<Tensor>... Inputs>
  Graph graph(const Inputs&... inputs) const {
    return detail::graph_in(*cache_, std::array<Tensor, sizeof...(inputs)>{Tensor(inputs)...});
  }

  std::size_t trace_count() const { return detail::count_traces(*cache_); }

 private:
  std::shared_ptr<detail::Cache> cache_;
};

// The callable takes tensors, and returns nothing, a tensor, or a pair, tuple, array or vector of tensors.
template <typename Callable>
Function<Callable> function(Callable callable, FunctionOptions options) {
  return {std::move(callable), std::move(options)};
}
template <typename Callable>
Function<Callable> function(Callable callable, const char* signature = "") {
  return {std::move(callable), {.signature = signature}};
}

}  // namespace INGOT_NAMESPACE

#define INGOT_JOIN_NAMES(a, b) a##b
#define INGOT_UNIQUE_NAME(a, b) INGOT_JOIN_NAMES(a, b)

// Makes a function one of the graphs of this file, when `ingot` is given the file as a model. Elsewhere it does
// nothing.
#define INGOT_GRAPH(function, signature)                                                        \
  [[maybe_unused]] static const bool INGOT_UNIQUE_NAME(ingot_graph_, __COUNTER__) =             \
      ::ingot::detail::register_graph(#function, signature, ::ingot::detail::body_of(function), \
                                      ::ingot::detail::arity<decltype(function)>(), __FILE__, __LINE__)
