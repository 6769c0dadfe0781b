// ingot::function: a cache of traces, each compiled and loaded at its first call.
#include <algorithm>
#include <deque>

#include "frontend/cpp/eager/program.h"
#include "tools/driver/compiled_model.h"

namespace ingot::v1::detail {
namespace {

// One trace. Its instance keeps the variables that it has written until something else needs them.
class Entry final : Holder {
 public:
  Entry(std::shared_ptr<const Program> program, std::vector<std::pair<core::DType, Ints>> key, int threads)
      : program(std::move(program)), key_(std::move(key)), threads_(threads), versions_(this->program->cells.size()) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  ~Entry() {
    const std::scoped_lock lock(variables_mutex());
    for (const std::shared_ptr<Cell>& cell : program->cells) {
      if (cell->holder == this) cell->get();
    }
  }

  const std::shared_ptr<const Program> program;

  bool is_for(std::span<const Tensor> inputs) const {
    return std::ranges::equal(inputs, key_, [](const Tensor& input, const auto& key) {
      const Array& array = array_of(input);
      return array.dtype() == key.first && array.shape() == key.second;
    });
  }

  Tensors call(std::span<const Tensor> inputs) {
    std::call_once(compiled_,
                   [&] { model_.emplace(program->module, BuildOptions{.cache = default_cache()}, threads_); });
    return call_recorded(program, inputs, [this, &inputs] { return compute(inputs); });
  }

 private:
  Array fetch(const Cell& cell) override {
    const std::size_t place =
        std::ranges::find(program->cells, &cell, &std::shared_ptr<Cell>::get) - program->cells.begin();
    return model_->variable(program->module.variables[place].name);
  }

  // If there are variables, the caller has their lock, which also keeps fetch() from overlapping a call.
  std::vector<Array> compute(std::span<const Tensor> inputs) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < versions_.size(); ++i) {
      Cell& cell = *program->cells[i];
      if (versions_[i] != cell.version) model_->set_variable(program->module.variables[i].name, cell.get());
      if (program->written[i]) {
        cell.holder = this;
        ++cell.version;
      }
      versions_[i] = cell.version;
    }
    arrays_.clear();
    for (const Tensor& input : inputs) arrays_.push_back(&array_of(input));
    return model_->run_lightly(0, arrays_);
  }

  std::vector<std::pair<core::DType, Ints>> key_;
  int threads_;
  std::once_flag compiled_;
  std::optional<CompiledModel> model_;
  std::mutex mutex_;
  std::vector<std::uint64_t> versions_;  // Of the values that the instance has.
  std::vector<const Array*> arrays_;
};

}  // namespace

class Cache {
 public:
  Cache(Body body, std::size_t inputs, FunctionOptions options)
      : body(std::move(body)), inputs_(inputs), options_(std::move(options)), ranges_(ranges_of(options_.bounds)) {
    if (options_.threads < 1) fail("a function needs at least one thread");
    if (options_.signature.empty()) return;
    signature_ = parse_signature(options_.signature, ranges_);
    if (signature_->types.size() != inputs)
      fail("the signature has {} inputs, but the function takes {}", signature_->types.size(), inputs);
  }

  const Body body;

  Entry& entry_for(std::span<const Tensor> inputs) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return signature_ || entry.is_for(inputs); });
    if (found != entries_.end()) return *found;
    if (!signature_ && inputs.size() != inputs_)
      throw core::Error(fmt::format("the function takes {} inputs, but {} are given", inputs_, inputs.size()),
                        "give examples of them, or a signature");
    Signature signature = signature_.value_or(Signature());
    std::vector<std::pair<core::DType, Ints>> key;
    for (const Tensor& input : signature_ ? std::span<const Tensor>() : inputs) {
      const Array& array = array_of(input);
      signature.inputs.push_back(fmt::format("input_{}", key.size()));
      signature.types.push_back(array.type());
      key.emplace_back(array.dtype(), array.shape());
    }
    Bindings bindings;
    std::vector<core::Graph> graphs;
    graphs.push_back(trace_graph(body, options_.name, signature, ranges_, bindings));
    Module module = module_of(std::move(graphs), bindings);
    return entries_.emplace_back(std::make_shared<Program>(std::move(module), bindings.cells), std::move(key),
                                 options_.threads);
  }

  std::size_t count() {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

 private:
  std::size_t inputs_;
  FunctionOptions options_;
  SizeRanges ranges_;
  std::optional<Signature> signature_;
  std::recursive_mutex mutex_;
  std::deque<Entry> entries_;
};

std::shared_ptr<Cache> make_cache(Body body, std::size_t inputs, FunctionOptions options) {
  return guarded([&] { return std::make_shared<Cache>(std::move(body), inputs, std::move(options)); });
}

Tensors call_cached(Cache& cache, std::span<const Tensor> inputs) {
  if (is_tracing()) return cache.body({inputs.begin(), inputs.end()});
  return guarded([&] { return cache.entry_for(inputs).call(inputs); });
}

Graph graph_in(Cache& cache, std::span<const Tensor> inputs) {
  return guarded([&] { return Access::graph(cache.entry_for(inputs).program); });
}

std::size_t count_traces(Cache& cache) { return cache.count(); }

}  // namespace ingot::v1::detail
