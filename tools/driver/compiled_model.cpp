#include "tools/driver/compiled_model.h"

#include <cstdio>
#include <cstring>

#include "compiler/interpreter/interpreter.h"

namespace ingot {
namespace {

// As the library's interface has strings.
Array views_for(std::int64_t count) { return {DType::u8, {count, sizeof(ingot_string_view)}}; }

Array views_of(const Array& strings) {
  Array views = views_for(strings.size());
  auto* const elements = reinterpret_cast<ingot_string_view*>(views.mutable_data());
  for (std::int64_t i = 0; i < strings.size(); ++i) elements[i] = {strings.text(i).data(), strings.text(i).size()};
  return views;
}

// Filled with NaN, or with -1, so that an element which the library fails to write cannot pass for a right zero.
Array output_buffer(DType dtype, const Ints& shape) {
  if (dtype == DType::string) return views_for(element_count(shape));
  Array buffer(dtype, shape);
  if (buffer.size() > 0) std::memset(buffer.mutable_data(), 0xff, buffer.byte_count());
  return buffer;
}

// An empty array may have no address, and the library refuses null pointers.
void* address_of(const Array& array) {
  static std::max_align_t nothing;
  return array.size() > 0 ? const_cast<std::byte*>(array.data()) : static_cast<void*>(&nothing);
}

}  // namespace

CompiledModel::CompiledModel(const Module& module, const BuildOptions& options, int threads)
    : print([](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }),
      module_(module),
      built_(module, options) {
  restart(threads);
}

void CompiledModel::restart(int threads) {
  instance_.emplace(built_.loaded, threads, [this](std::string_view text) { print(text); });
}

CompiledModel::Call CompiledModel::prepare(const Graph& graph, const std::vector<Array>& inputs) {
  const Sizes sizes = bind_inputs(graph, inputs);
  const std::ptrdiff_t index = &module_.graph(graph.name) - module_.graphs.data();
  INGOT_ASSERT(index < built_.loaded->info->graph_count);
  const ingot_graph_description& info = built_.loaded->info->graphs[index];
  INGOT_ASSERT(info.input_count == std::ssize(inputs) && info.output_count == std::ssize(graph.body.results));

  Call call(*this, static_cast<int>(index));
  for (const Dim& symbol : parameter_symbols(graph.body)) call.dims_.push_back(evaluate(symbol, sizes));
  INGOT_ASSERT(info.input_dim_count == std::ssize(call.dims_));
  call.dims_.resize(info.dim_count + 1);  // One spare, so that the pointer is never null.
  const bool sizes_fit = built_.loaded->sizes(call.graph_, call.dims_.data()) == ingot_ok;

  for (const Array& input : inputs) {
    // An array in a mapped file may start at any byte, and C wants a pointer aligned for its type.
    const bool aligned = reinterpret_cast<std::uintptr_t>(input.data()) % size_of(input.dtype()) == 0;
    call.input_pointers_.push_back(address_of(call.inputs_.emplace_back(input.dtype() == DType::string ? views_of(input)
                                                                        : aligned                      ? input
                                                                                  : input.clone())));
  }
  for (int i = 0; i < info.output_count; ++i) {
    const Ints shape = sizes_fit ? shape_of(info.outputs[i], call.dims_) : Ints{0};
    call.buffers_.push_back(output_buffer(graph.body.results[i].dtype(), shape));
    call.output_pointers_.push_back(address_of(call.buffers_.back()));
  }
  // The call fails in the same way before it touches a tensor, and it can say why.
  if (!sizes_fit) call();
  INGOT_ASSERT(sizes_fit);
  return call;
}

int CompiledModel::Call::status() {
  return model_.built_.loaded->call(model_.instance_->handle(), graph_, dims_.data(), input_pointers_.data(),
                                    output_pointers_.data());
}

void CompiledModel::Call::operator()() { model_.instance_->check(status()); }

void CompiledModel::Call::wrapping_around() {
  const int first = status();
  if (first != ingot_over_capacity) return model_.instance_->check(first);
  model_.instance_->check(model_.instance_->invoke("reset"));
  model_.instance_->check(status());
}

std::vector<Array> CompiledModel::Call::outputs() const {
  const ingot_graph_description& info = model_.built_.loaded->info->graphs[graph_];
  std::vector<Array> outputs;
  for (const Array& buffer : buffers_) {
    const ingot_tensor_description& described = info.outputs[outputs.size()];
    Array output(*parse_dtype(described.dtype), shape_of(described, dims_));
    INGOT_ASSERT(output.byte_count() <= buffer.byte_count());
    const auto* const views = reinterpret_cast<const ingot_string_view*>(buffer.data());
    for (std::int64_t i = 0; i < output.size() && output.dtype() == DType::string; ++i)
      output.set_text(i, {views[i].data, views[i].size});
    if (output.size() > 0 && output.dtype() != DType::string)
      std::memcpy(output.mutable_data(), buffer.data(), output.byte_count());
    outputs.push_back(std::move(output));
  }
  return outputs;
}

std::vector<Array> CompiledModel::run(const Graph& graph, const std::vector<Array>& inputs) {
  Call call = prepare(graph, inputs);
  call();
  return call.outputs();
}

const char* CompiledModel::name_in_c(const std::string& variable) const {
  const Variable* declared = module_.find_variable(variable);
  if (declared == nullptr) fail("there is no variable '{}'", variable);
  return built_.loaded->info->variables[declared - module_.variables.data()].name;
}

void CompiledModel::set_variable(const std::string& name, const Array& value) {
  instance_->check(instance_->invoke<int, const char*, const void*, std::size_t>(
      "set", name_in_c(name), address_of(value), value.byte_count()));
}

std::vector<Array> CompiledModel::run_lightly(int graph, std::span<const Array* const> inputs) {
  const ingot_graph_description& info = built_.loaded->info->graphs[graph];
  const Block& body = module_.graphs[graph].body;
  dims_.assign(info.dim_count + 1, 0);
  pointers_.clear();
  bool fits = inputs.size() == body.parameters.size();
  const auto each_axis = [&](const auto& visit) {
    for (std::size_t i = 0; fits && i < inputs.size(); ++i) {
      fits = inputs[i]->dtype() == body.parameters[i].dtype() && inputs[i]->rank() == info.inputs[i].rank;
      for (int axis = 0; fits && axis < inputs[i]->rank(); ++axis)
        visit(info.inputs[i].shape[axis], inputs[i]->shape()[axis]);
    }
  };
  each_axis([&](std::int64_t declared, std::int64_t size) {
    if (declared < 0) dims_[-1 - declared] = size;
  });
  fits = fits && built_.loaded->sizes(graph, dims_.data()) == ingot_ok;
  each_axis([&](std::int64_t declared, std::int64_t size) {
    fits = size == (declared < 0 ? dims_[-1 - declared] : declared);
  });
  std::vector<Array> outputs;
  if (!fits) {
    // The long way says what is wrong.
    for (const Array* input : inputs) outputs.push_back(*input);
    return run(module_.graphs[graph], outputs);
  }
  for (const Array* input : inputs) pointers_.push_back(address_of(*input));
  outputs.reserve(info.output_count);
  for (int i = 0; i < info.output_count; ++i)
    pointers_.push_back(address_of(outputs.emplace_back(body.results[i].dtype(), shape_of(info.outputs[i], dims_))));
  instance_->check(built_.loaded->call(instance_->handle(), graph, dims_.data(), pointers_.data(),
                                       pointers_.data() + inputs.size()));
  for (int i = 0; i < info.output_count && info.dim_count > info.input_dim_count; ++i) {
    Ints shape = shape_of(info.outputs[i], dims_);
    if (shape != outputs[i].shape())
      outputs[i] = Array::view(outputs[i].dtype(), std::move(shape), outputs[i].data(), nullptr).clone();
  }
  return outputs;
}

Array CompiledModel::variable(const std::string& name) const {
  const char* const own_name = name_in_c(name);
  const Variable* declared = module_.find_variable(name);
  Array value(declared->initial.dtype(), declared->initial.shape());
  instance_->check(
      instance_->invoke<int, const char*, void*, std::size_t>("get", own_name, address_of(value), value.byte_count()));
  return value;
}

std::int64_t CompiledModel::memory_in_use() const {
  return static_cast<std::int64_t>(instance_->invoke<std::size_t>("memory_in_use"));
}

std::int64_t CompiledModel::device_bytes() const {
  return static_cast<std::int64_t>(instance_->invoke<std::size_t>("device_bytes"));
}

std::uint64_t CompiledModel::usable_tiles() const { return instance_->invoke<std::uint64_t>("ingot_tiles"); }

std::vector<CompiledModel::KernelUse> CompiledModel::profile() const {
  const std::int64_t* counters = instance_->invoke<std::int64_t*>("profile");
  std::vector<KernelUse> uses(built_.generated.kernel_calls.size());
  for (std::size_t i = 0; i < uses.size(); ++i) uses[i] = {counters[2 * i], counters[2 * i + 1]};
  return uses;
}

}  // namespace ingot
