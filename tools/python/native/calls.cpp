// Calling a library's graphs, and reaching its variables.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstring>
#include <memory_resource>

#include "tools/python/native/arrays.h"
#include "tools/python/native/instances.h"

namespace ingot::python {
namespace {

using Tensors = std::span<const ingot_tensor_description>;

DType dtype_of(const ingot_tensor_description& tensor) {
  if (const std::optional<DType> dtype = parse_dtype(tensor.dtype)) return *dtype;
  throw Error(fmt::format("the library has the element type {}, of a newer release of Ingot", tensor.dtype));
}

// (name, element type, shape) for each, where an open size is its name.
nb::list describe(Tensors tensors, const char* const* dim_names) {
  nb::list described;
  for (const ingot_tensor_description& tensor : tensors) {
    nb::list shape;
    for (const std::int64_t size : std::span(tensor.shape, tensor.rank))
      shape.append(size >= 0 ? nb::object(nb::int_(size)) : as_text(dim_names[-1 - size]));
    described.append(nb::make_tuple(as_text(tensor.name), tensor.dtype, nb::tuple(shape)));
  }
  return described;
}

class Function {
 public:
  Function(std::shared_ptr<Instances> instances, int graph)
      : instances_(std::move(instances)),
        index_(graph),
        graph_(graph_at(*instances_->library().info, graph)),
        input_types_(mapped(Tensors(graph_.inputs, graph_.input_count), dtype_of)),
        output_types_(mapped(Tensors(graph_.outputs, graph_.output_count), dtype_of)) {
    for (const std::vector<DType>* types : {&input_types_, &output_types_}) {
      suits_numpy_ = suits_numpy_ && std::ranges::all_of(*types, is_numpy_type);
      suits_dlpack_ = suits_dlpack_ && std::ranges::all_of(*types, is_dlpack_type);
    }
  }

  // The outputs: with `as_is`, one array or a tuple of them, of the inputs' library; and otherwise a tuple of NumPy's,
  // which hold the bits of any type that NumPy lacks. Null if the arguments must be converted first.
  nb::object call(std::span<PyObject* const> arguments, bool as_is) {
    if (arguments.size() != input_types_.size() || (as_is && !suits_dlpack_)) return {};
    std::array<std::byte, 2048> stack;  // A call of a small model takes less time than a few allocations would.
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    std::pmr::vector<ArrayView> views(arguments.size(), &memory);
    std::pmr::vector<void*> pointers(&memory);
    pointers.reserve(arguments.size() + output_types_.size() + 1);
    const Exchange* exchange = nullptr;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!views[i].open(arguments[i], input_types_[i])) return {};
      pointers.push_back(views[i].data);
      if (as_is && exchange == nullptr) exchange = views[i].exchange;
    }
    if (as_is && exchange == nullptr && !suits_numpy_) return {};
    std::pmr::vector<std::int64_t> dims(graph_.dim_count + 1, &memory), shape(&memory);
    bind_sizes(views, dims);

    const auto make_output = [&](std::size_t i) {
      shape.assign(graph_.outputs[i].shape, graph_.outputs[i].shape + graph_.outputs[i].rank);
      for (std::int64_t& size : shape) size = size >= 0 ? size : dims[-1 - size];
      if (output_types_[i] != DType::string) return NewArray(output_types_[i], shape, exchange);
      shape.push_back(sizeof(ingot_string_view));
      return NewArray(DType::u8, shape);
    };
    std::pmr::vector<nb::object> outputs(&memory);
    outputs.reserve(output_types_.size());
    for (std::size_t i = 0; i < output_types_.size(); ++i) {
      NewArray output = make_output(i);
      pointers.push_back(output.data);
      outputs.push_back(std::move(output.object));
    }
    const std::pmr::vector<std::int64_t> capacities(dims, &memory);
    std::map<std::size_t, std::vector<std::string>> strings;
    instances_->use([&](const LibraryInstance& instance) {
      void** const results = pointers.data() + views.size();
      const int status = instances_->library().call(instance.handle(), index_, dims.data(), pointers.data(), results);
      if (status == ingot_ok && !suits_dlpack_) strings = copy_strings(results, dims);
      return status;
    });
    for (const auto& [i, texts] : strings) outputs[i] = array_of_strings(shape_of(graph_.outputs[i], dims), texts);
    // An output whose size depends on data is dense at the start of its buffer.
    for (std::size_t i = 0; i < outputs.size() && dims != capacities; ++i) {
      const Ints found = shape_of(graph_.outputs[i], dims);
      if (found == shape_of(graph_.outputs[i], capacities) || strings.contains(i)) continue;
      NewArray fitted = make_output(i);
      std::memcpy(fitted.data, pointers[views.size() + i], element_count(found) * size_of(output_types_[i]));
      outputs[i] = std::move(fitted.object);
    }
    if (as_is && outputs.size() == 1) return std::move(outputs[0]);
    nb::object tuple = nb::steal(PyTuple_New(std::ssize(outputs)));
    if (!tuple) throw nb::python_error();
    for (std::size_t i = 0; i < outputs.size(); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, outputs[i].release().ptr());
    return tuple;
  }

 private:
  static const ingot_graph_description& graph_at(const ingot_model_description& model, int index) {
    if (index < 0 || index >= model.graph_count) fail("there is no graph {}", index);
    return model.graphs[index];
  }

  // Those of each output that has them. They last only until the instance's next call.
  std::map<std::size_t, std::vector<std::string>> copy_strings(void* const* results,
                                                               std::span<const std::int64_t> dims) const {
    std::map<std::size_t, std::vector<std::string>> strings;
    for (std::size_t i = 0; i < output_types_.size(); ++i) {
      if (output_types_[i] != DType::string) continue;
      const std::span views(static_cast<const ingot_string_view*>(results[i]),
                            element_count(shape_of(graph_.outputs[i], dims)));
      strings[i] = mapped(views, [](ingot_string_view view) { return std::string(view.data, view.size); });
    }
    return strings;
  }

  // An input's axis may be an expression of the others, so the shapes are checked once the library has filled in those.
  void bind_sizes(std::span<const ArrayView> views, std::span<std::int64_t> dims) {
    const auto each_axis = [&](const auto& fits) {
      for (std::size_t i = 0; i < views.size(); ++i) {
        const std::span declared(graph_.inputs[i].shape, graph_.inputs[i].rank);
        if (!std::ranges::equal(declared, views[i].shape, fits)) refuse_shape(i, views[i], dims);
      }
    };
    std::ranges::fill(dims, -1);
    each_axis([&](std::int64_t declared, std::int64_t size) {
      if (declared < 0 && dims[-1 - declared] < 0) dims[-1 - declared] = size;
      return size == (declared < 0 ? dims[-1 - declared] : declared);
    });
    const LoadedLibrary& library = instances_->library();
    if (library.sizes(index_, dims.data()) != ingot_ok) {
      // The call fails in the same way before it touches a tensor, and it can say why.
      instances_->use([&](const LibraryInstance& instance) {
        return library.call(instance.handle(), index_, dims.data(), nullptr, nullptr);
      });
    }
    each_axis([&](std::int64_t declared, std::int64_t size) { return declared >= 0 || size == dims[-1 - declared]; });
  }

  [[noreturn]] void refuse_shape(std::size_t input, const ArrayView& view, std::span<const std::int64_t> dims) const {
    const ingot_tensor_description& tensor = graph_.inputs[input];
    const auto axes = mapped(std::span(tensor.shape, tensor.rank), [&](std::int64_t size) {
      if (size >= 0) return std::to_string(size);
      const char* name = graph_.dim_names[-1 - size];
      return dims[-1 - size] < 0 ? name : fmt::format("{}={}", name, dims[-1 - size]);
    });
    fail("input '{}' must have the shape [{}], not {}", tensor.name, join(axes),
         to_string(Ints(view.shape.begin(), view.shape.end())));
  }

  std::shared_ptr<Instances> instances_;
  int index_;
  const ingot_graph_description& graph_;
  std::vector<DType> input_types_, output_types_;
  bool suits_numpy_ = true, suits_dlpack_ = true;
};

std::span<PyObject* const> items_of(PyObject* tuple) {
  return {PySequence_Fast_ITEMS(tuple), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple))};
}

// Arguments that fit as they are never meet Python's own code. Any others go to the subclass's _call_converted.
PyObject* call_function(PyObject* self, PyObject* arguments, PyObject* keywords) try {
  if (nb::inst_ready(self) && (keywords == nullptr || PyDict_GET_SIZE(keywords) == 0)) {
    if (nb::object result = nb::inst_ptr<Function>(self)->call(items_of(arguments), true))
      return result.release().ptr();
  }
  return PyObject_Call(nb::getattr(self, "_call_converted").ptr(), arguments, keywords);
} catch (...) {
  set_python_error(std::current_exception());
  return nullptr;
}

const ingot_tensor_description& variable_at(const Instances& instances, int index) {
  const ingot_model_description& model = *instances.library().info;
  if (index < 0 || index >= model.variable_count) fail("there is no variable {}", index);
  return model.variables[index];
}

nb::object get_variable(Instances& instances, int index) {
  const ingot_tensor_description& variable = variable_at(instances, index);
  const Ints shape = shape_of(variable, {});
  const NewArray array(dtype_of(variable), shape);
  const std::size_t bytes = element_count(shape) * size_of(dtype_of(variable));
  instances.use(
      [&](const LibraryInstance& instance) { return instance.invoke("get", variable.name, array.data, bytes); });
  return array.object;
}

void set_variable(Instances& instances, int index, nb::handle value) {
  const ingot_tensor_description& variable = variable_at(instances, index);
  const Array array = copy_of(value, dtype_of(variable));
  if (const Ints shape = shape_of(variable, {}); array.shape() != shape)
    fail("variable '{}' has the shape {}, not {}", variable.name, to_string(shape), to_string(array.shape()));
  if (array.size() == 0) return;
  instances.use([&](const LibraryInstance& instance) {
    return instance.invoke<int, const char*, const void*, std::size_t>("set", variable.name, array.data(),
                                                                       array.byte_count());
  });
}

nb::list describe_graphs(const Instances& instances) {
  const ingot_model_description& model = *instances.library().info;
  nb::list graphs;
  for (const ingot_graph_description& graph : std::span(model.graphs, model.graph_count)) {
    graphs.append(nb::make_tuple(as_text(graph.name),
                                 describe(Tensors(graph.inputs, graph.input_count), graph.dim_names),
                                 describe(Tensors(graph.outputs, graph.output_count), graph.dim_names)));
  }
  return graphs;
}

std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

}  // namespace

void define_calls(nb::module_& module) {
  const auto with_file = [](const char* function) {
    return [=](Instances& instances, const nb::bytes& file) {
      const std::string path = path_of(file);
      instances.use([&](const LibraryInstance& instance) { return instance.invoke(function, path.c_str()); });
    };
  };
  nb::class_<Instances>(module, "Instances")
      .def_static("open",
                  [](const nb::bytes& path, const std::string& name, const nb::bytes& weights, int threads) {
                    return std::make_shared<Instances>(open_library(path_of(path), name, path_of(weights)), threads);
                  })
      .def("graphs", describe_graphs)
      .def("variables",
           [](const Instances& instances) {
             const ingot_model_description& model = *instances.library().info;
             return describe(Tensors(model.variables, model.variable_count), nullptr);
           })
      .def("get", get_variable)
      .def("set", set_variable)
      .def("reset",
           [](Instances& instances) {
             instances.use([](const LibraryInstance& instance) { return instance.invoke("reset"); });
           })
      .def("save", with_file("save"))
      .def("load", with_file("load"));

  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_function)}, {0, nullptr}};
  nb::class_<Function>(module, "Function", nb::type_slots(slots))
      .def(nb::init<std::shared_ptr<Instances>, int>())
      .def("_call_on_bits", [](Function& function, const nb::tuple& arrays) {
        nb::object outputs = function.call(items_of(arrays.ptr()), false);
        if (!outputs) fail("the inputs are not dense arrays of the graph's types");
        return outputs;
      });
}

}  // namespace ingot::python
