// A model as it has been read, and all that the driver can do with it. ingot/_options.py checks the options first.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "compiler/analysis/queries.h"
#include "compiler/ir/rewrite.h"
#include "frontend/arrays/arrays.h"
#include "tools/driver/engine.h"
#include "tools/driver/gpu.h"
#include "tools/driver/measurement.h"
#include "tools/driver/non_finite.h"
#include "tools/driver/precision.h"
#include "tools/python/native/arrays.h"
#include "tools/python/native/instances.h"
#include "tools/reports/diagram.h"
#include "tools/reports/summary.h"

namespace ingot::python {
namespace {

using Words = std::vector<std::string>;

// Paths come as bytes, and other text as str.
std::string string_of(nb::handle text) {
  if (!nb::isinstance<nb::bytes>(text)) return nb::cast<std::string>(text);
  const auto bytes = nb::borrow<nb::bytes>(text);
  return {bytes.c_str(), bytes.size()};
}

template <typename T>
T field(nb::handle options, const char* name) {
  return nb::cast<T>(options.attr(name));
}

BuildOptions build_options(nb::handle options) {
  BuildOptions build;
  build.passes.optimise = field<std::string>(options, "optimize") != "0";
  build.passes.small = field<std::string>(options, "optimize") == "s";
  build.passes.strict = field<bool>(options, "strict");
  build.toolchain = {string_of(options.attr("cxx")), field<std::string>(options, "cpu"),
                     field<Words>(options, "cxxflags")};
  build.toolchain.triple = field<std::string>(options, "triple");
  const std::string device = field<std::string>(options, "engine"), weights = field<std::string>(options, "weights");
  build.device = device == "cuda" ? Device::cuda : device == "cuda-emulator" ? Device::cuda_emulator : Device::cpu;
  build.weights = weights == "linked"     ? WeightStorage::linked
                  : weights == "external" ? WeightStorage::external
                                          : WeightStorage::automatic;
  build.cuda = {string_of(options.attr("nvcc")), field<std::vector<int>>(options, "cuda_arch"),
                field<int>(options, "device")};
  if (field<bool>(options, "cache")) build.cache = default_cache();
  return build;
}

LoadOptions load_options(nb::handle options) {
  LoadOptions load{.outputs = field<Words>(options, "output"),
                   .trainable = field<Words>(options, "trainable"),
                   .swappable = field<bool>(options, "swappable"),
                   .stream = field<std::string>(options, "stream"),
                   .gradients = field<Words>(options, "grad"),
                   .graph = field<std::string>(options, "graph"),
                   .checkpoint = string_of(options.attr("checkpoint")),
                   .freeze = field<bool>(options, "freeze"),
                   .precision = {.kept = field<Words>(options, "keep")},
                   .wording = as_keyword};
  using Axis = std::variant<std::int64_t, std::string>;
  for (const auto& [input, axes] : field<std::map<std::string, std::vector<Axis>>>(options, "shape"))
    load.shapes[input] = mapped(axes, [](const Axis& axis) {
      return axis.index() == 0 ? Dim(std::get<0>(axis)) : Dim::symbol(std::get<1>(axis));
    });
  for (const auto& [size, range] : field<std::map<std::string, std::pair<std::int64_t, std::int64_t>>>(options, "dim"))
    load.ranges[size] = {range.first, range.second};
  for (const auto& [input, file] : field<nb::dict>(options, "bind")) load.bindings[string_of(input)] = string_of(file);
  for (const auto& [input, output] : field<nb::dict>(options, "state"))
    load.states.push_back({string_of(input), string_of(output)});
  for (const nb::handle file : field<nb::list>(options, "calibrate"))
    load.precision.calibration.push_back(string_of(file));
  return load;
}

nb::object as_numpy(const Array& array) {
  if (array.dtype() == DType::string) {
    std::vector<std::string> strings(array.size());
    for (std::int64_t i = 0; i < array.size(); ++i) strings[i] = array.text(i);
    return array_of_strings(array.shape(), strings);
  }
  const NewArray copy(array.dtype(), array.shape());
  if (array.size() > 0) std::memcpy(copy.data, array.data(), array.byte_count());
  return copy.object;
}

class Source {
 public:
  Source(nb::handle path, nb::handle reading, nb::handle building, nb::handle progress)
      : precision_(field<std::string>(reading, "precision")) {
    LoadOptions load = load_options(reading);
    BuildOptions build = build_options(building);
    choose_precision(precision_, load, build);
    run_with_progress(progress, [&, file = string_of(path)](const Listener& on_step, const Listener& on_report) {
      load.on_warning = on_report;
      load.precision.on_step = on_step;
      on_step("reading the model");
      model_ = load_model(file, load);
    });
  }

  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  std::shared_ptr<Instances> build(nb::handle building, int threads, nb::handle progress) const {
    std::shared_ptr<Instances> instances;
    with_options(building, progress, [&](const BuildOptions& build, const Listener&) {
      if (build.device == Device::cuda) find_gpu(build.cuda.device);
      instances = std::make_shared<Instances>(BuiltLibrary(model_.module, build).loaded, threads);
    });
    return instances;
  }

  // The name of the product in the folder.
  std::string export_to(nb::handle folder, const std::string& name, const std::string& stem, const std::string& kind,
                        nb::handle building, nb::handle progress) const {
    const Emit emit = kind == "source"   ? Emit::source
                      : kind == "shared" ? Emit::shared_library
                      : kind == "exe"    ? Emit::program
                                         : Emit::static_library;
    Destination destination{string_of(folder), library_name(name, stem), emit, {}, {}, as_keyword};
    std::string product;
    with_options(building, progress, [&](BuildOptions build, const Listener& on_report) {
      destination.on_warning = on_report;
      build.toolchain = for_deployment(build.toolchain);
      product = compile_to_folder(model_, destination, build).product;
    });
    return product;
  }

  nb::str summary(const std::string& title, nb::handle building, nb::handle progress) const {
    std::string text;
    with_options(building, progress, [&](const BuildOptions& build, const Listener&) {
      const GeneratedLibrary library = generate_library(model_.module, "model", build);
      text = summarise(model_.module, title, &library);
    });
    return as_text(text);
  }

  // As the passes leave it, so that a box is a kernel.
  nb::str diagram(nb::handle building, nb::handle progress) const {
    std::string text;
    with_options(building, progress, [&](const BuildOptions& build, const Listener&) {
      text = to_svg(
          make_diagram(run_passes({model_.module.variables, mapped(model_.module.graphs, clone)}, build.passes)));
    });
    return as_text(text);
  }

  // The median seconds of a call, and for each kernel (name, layer, sources, description, precision, tile, seconds,
  // FLOPs).
  nb::tuple profile(int graph, const nb::tuple& arrays, double seconds, nb::handle building, int threads,
                    nb::handle progress) const {
    const std::vector<Array> inputs = inputs_of(graph, arrays);
    std::optional<CompiledModel> compiled;
    Measurement result;
    with_options(building, progress, [&](BuildOptions build, const Listener&) {
      build.toolchain.flags.emplace_back(kProfileFlag);
      compiled.emplace(model_.module, build, threads).print = [](std::string_view) {};
      build.report("measuring");
      result = measure(*compiled, model_.module.graphs[graph], inputs, build, {.seconds = seconds, .profile = true});
    });
    nb::list kernels;
    for (const KernelTime& entry : result.kernels) {
      const KernelCall& kernel = *entry.kernel;
      kernels.append(nb::make_tuple(kernel.function, as_text(kernel.layer), mapped(kernel.sources, as_text),
                                    as_text(kernel.description), kernel.precision, entry.tile, entry.seconds,
                                    entry.flops));
    }
    return nb::make_tuple(result.latency.percentile(0.5), kernels);
  }

  // The interpreter's outputs, as (name, array).
  nb::list interpret(int graph, const nb::tuple& arrays, nb::handle building, nb::handle progress) const {
    const std::vector<Array> inputs = inputs_of(graph, arrays);
    const Graph& chosen = model_.module.graphs[graph];
    std::vector<Array> outputs;
    with_options(building, progress, [&](const BuildOptions& build, const Listener&) {
      outputs = run_graph(model_.module, chosen, inputs, {Engine::interpreter, build}).outputs;
    });
    nb::list named;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool widens = outputs[i].dtype() == DType::bf16;
      named.append(nb::make_tuple(as_text(chosen.output_names[i]),
                                  as_numpy(widens ? with_dtype(outputs[i], DType::f32) : outputs[i])));
    }
    return named;
  }

  // (layer, cause), or None.
  nb::object first_non_finite(int graph, const nb::tuple& arrays, nb::handle progress) const {
    const std::vector<Array> inputs = inputs_of(graph, arrays);
    std::optional<Error> found;
    run_with_progress(progress, [&](const Listener& on_step, const Listener&) {
      on_step("looking for NaN");
      found = find_non_finite(model_.module, model_.module.graphs[graph], inputs);
    });
    if (!found) return nb::none();
    return nb::make_tuple(as_text(brief(found->location())), as_text((found->message() + ": " + found->hint()).text()));
  }

  // (name, layer) for each named tensor of reals that the graph computes, in order.
  nb::list named_values(int graph) const {
    const Graph& chosen = model_.module.graphs.at(graph);
    nb::list values;
    for (const auto& node : chosen.body.nodes) {
      for (const Value value : node->outputs) {
        const auto label = chosen.labels.find(value.name());
        if (node->inputs.empty() || !is_float(value.dtype()) || label == chosen.labels.end() || label->second != value)
          continue;
        values.append(nb::make_tuple(as_text(value.name()), as_text(brief(node->location))));
      }
    }
    return values;
  }

  nb::str missing_text(int graph, int input) const {
    const Graph& chosen = model_.module.graphs.at(graph);
    return as_text(ingot::missing_text(chosen, chosen.body.parameters.at(input)));
  }

  // (name, element type) for each input.
  nb::list inputs(int graph) const {
    nb::list all;
    for (const Value input : model_.module.graphs.at(graph).body.parameters)
      all.append(nb::make_tuple(as_text(input.name()), as_text(name_of(input.dtype()))));
    return all;
  }

 private:
  void with_options(nb::handle building, nb::handle progress,
                    const std::function<void(const BuildOptions&, const Listener&)>& work) const {
    BuildOptions build = build_options(building);
    LoadOptions unused;
    choose_precision(precision_, unused, build);
    run_with_progress(progress, [&](const Listener& on_step, const Listener& on_report) {
      build.on_step = on_step;
      work(build, on_report);
    });
  }

  std::vector<Array> inputs_of(int graph, const nb::tuple& arrays) const {
    const Values& parameters = model_.module.graphs.at(graph).body.parameters;
    if (parameters.size() != arrays.size()) fail("the graph takes {}", count_of(std::ssize(parameters), "input"));
    std::vector<Array> inputs;
    inputs.reserve(parameters.size());
    for (const Value parameter : parameters) inputs.push_back(copy_of(arrays[inputs.size()], parameter.dtype()));
    return inputs;
  }

  std::string precision_;
  LoadedModel model_;
};

}  // namespace

void define_sources(nb::module_& module) {
  module.attr("cpu_names") = cpu_names();
  nb::class_<Source>(module, "Source")
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle>())
      .def("build", &Source::build)
      .def("export", &Source::export_to)
      .def("summary", &Source::summary)
      .def("diagram", &Source::diagram)
      .def("profile", &Source::profile)
      .def("interpret", &Source::interpret)
      .def("first_non_finite", &Source::first_non_finite)
      .def("named_values", &Source::named_values)
      .def("missing_text", &Source::missing_text)
      .def("inputs", &Source::inputs);
}

}  // namespace ingot::python
