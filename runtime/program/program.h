// The standalone program around a model: it reads .npy files, calls one graph, and prints or writes the outputs.
// It knows the model only through N_info, and its types only as template arguments. No library includes this.
#pragma once

#include "../core/core.h"
#include "../os/cpu.h"
#include "arguments.h"
#include "destinations.h"
#include "npy.h"

namespace ingot_runtime {
namespace {

template <typename Info, typename Options, typename Model>
struct Library {
  const Info* info;
  int (*create)(const Options*, Model**);
  void (*destroy)(Model*);
  int (*sizes)(int, int64_t*);
  int (*call)(Model*, int, int64_t*, const void* const*, void* const*);
  const char* (*error)(const Model*);
  const char* (*status_text)(int);
  int (*load)(Model*, const char*);
  int (*save)(Model*, const char*);
};

template <typename Info, typename Options, typename Model, typename... Rest>
inline Library<Info, Options, Model> library_of(const Info* (*info)(), int (*create)(const Options*, Model**),
                                                Rest... rest) {
  return {info(), create, rest...};
}

// "f32[batch, 3]"
template <typename Graph, typename Tensor>
inline Phrase declared_type(const Graph& graph, const Tensor& tensor) {
  Phrase text;
  text.append("%s", tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    text.append(axis > 0 ? ", " : "[");
    const int64_t size = tensor.shape[axis];
    size >= 0 ? text.append("%lld", static_cast<long long>(size)) : text.append("%s", graph.dim_names[-1 - size]);
  }
  if (tensor.rank > 0) text.append("]");
  return text;
}

template <typename Named>
inline Phrase names_of(const Named* items, int count) {
  Phrase text;
  for (int i = 0; i < count; ++i) text.append("%s%s", i > 0 ? ", " : "", items[i].name);
  if (count == 0) text.append("none");
  return text;
}

template <typename Info>
inline void show_help(const Info& info) {
  printf("Usage: %s [FILE.npy...] [OPTION...]\n%s", info.name, kOptionsHelp);
  for (const auto* graph = info.graphs; graph != info.graphs + info.graph_count; ++graph) {
    fputs("\nGraph ", stdout);
    write_printable(graph->name, stdout);
    for (int i = 0; i < graph->input_count + graph->output_count; ++i) {
      const auto& tensor = i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count];
      fputs(i < graph->input_count ? "\n  input  " : "\n  output ", stdout);
      write_printable(tensor.name, stdout);
      printf(": %s", declared_type(*graph, tensor).characters);
    }
    putchar('\n');
  }
}

template <typename Info>
inline int find_graph(const Info& info, const char* name) {
  for (int i = 0; i < info.graph_count; ++i) {
    if (name == nullptr || strcmp(info.graphs[i].name, name) == 0) return i;
  }
  quit(kFailed, "there is no graph '%s'; the model has %s", name != nullptr ? name : "",
       names_of(info.graphs, info.graph_count).characters);
}

// The tensors and sizes of one call.
template <typename Graph>
class Call {
 public:
  explicit Call(const Graph& graph)
      : dims(graph.dim_count),
        inputs(graph.input_count),
        outputs(graph.output_count),
        graph_(graph),
        sources_(graph.input_count),
        input_arrays_(graph.input_count),
        output_arrays_(graph.output_count) {
    for (int i = 0; i < graph.dim_count; ++i) dims[i] = -1;
  }

  // Sets the sizes that the caller of a graph must.
  void read_inputs(const Arguments& arguments) {
    for (size_t i = 0; arguments.named[i] != nullptr; ++i) name_source(arguments.named[i]);
    const char** file = arguments.files.data();
    for (int i = 0; i < graph_.input_count; ++i) {
      const bool named = sources_[i] != nullptr;
      if (!named && *file == nullptr) {
        quit(kFailed, "no value is given for input '%s' of type %s; add a .npy file, or --input %s=VALUE",
             graph_.inputs[i].name, declared_type(graph_, graph_.inputs[i]).characters, graph_.inputs[i].name);
      }
      if (!named) sources_[i] = *file++;
      input_arrays_[i].type = element_type(graph_.inputs[i].dtype);
      if (!named || !read_literal(i)) read_npy(sources_[i], input_arrays_[i]);
      convert_input(input_arrays_[i], *element_type(graph_.inputs[i].dtype), graph_.inputs[i].name);
      inputs[i] = input_arrays_[i].data.data();
      fit(i, graph_.input_dim_count);
    }
    if (*file != nullptr) {
      quit(kFailed, "there is no input left for '%s'; the graph takes %s", *file,
           names_of(graph_.inputs, graph_.input_count).characters);
    }
  }

  void require_not_input(const char* path) const {
    for (int i = 0; i < graph_.input_count; ++i) require_other_file(path, sources_[i]);
  }

  // Once every size is known: an input's axis may be an expression of the others.
  void check_inputs() {
    for (int i = 0; i < graph_.input_count; ++i) fit(i, graph_.dim_count);
  }

  void allocate_outputs() {
    for (int i = 0; i < graph_.output_count; ++i) {
      output_arrays_[i].data.reset(output(i).bytes());
      outputs[i] = output_arrays_[i].data.data();
    }
  }

  // At its capacity before the call, and at its real size after it.
  const Array& output(int index) {
    const auto& tensor = graph_.outputs[index];
    if (tensor.rank > kMostAxes) quit(kFailed, "output '%s' has more than %d axes", tensor.name, kMostAxes);
    Array& array = output_arrays_[index];
    array.type = element_type(tensor.dtype);
    array.rank = tensor.rank;
    for (int axis = 0; axis < tensor.rank; ++axis)
      array.shape[axis] = tensor.shape[axis] >= 0 ? tensor.shape[axis] : dims[-1 - tensor.shape[axis]];
    return array;
  }

  Buffer<int64_t> dims;
  Buffer<const void*> inputs;
  Buffer<void*> outputs;

 private:
  // A name may hold an equals sign itself, so the longest that matches is taken.
  void name_source(const char* pair) {
    int best = -1;
    size_t longest = 0;
    for (int i = 0; i < graph_.input_count; ++i) {
      const size_t length = strlen(graph_.inputs[i].name);
      if (length < longest || strncmp(pair, graph_.inputs[i].name, length) != 0 || pair[length] != '=') continue;
      best = i;
      longest = length;
    }
    if (best < 0) {
      quit(kFailed, "--input names '%.*s', but there is no such input; the graph takes %s",
           static_cast<int>(strcspn(pair, "=")), pair, names_of(graph_.inputs, graph_.input_count).characters);
    }
    if (sources_[best] != nullptr) quit(kWrongUsage, "--input gives '%s' twice", graph_.inputs[best].name);
    sources_[best] = pair + longest + 1;
  }

  // False if the source is a file. One number fills a fixed shape.
  bool read_literal(int index) {
    const auto& tensor = graph_.inputs[index];
    const char* text = sources_[index];
    Array& array = input_arrays_[index];
    if (!parse_array(text, array)) {
      if (facts_of(text).exists || strstr(text, ".npy") != nullptr) return false;
      quit(kFailed, "'%s' is neither a file nor a literal for input '%s' of type %s", text, tensor.name,
           declared_type(graph_, tensor).characters);
    }
    bool fills = array.rank == 0 && tensor.rank <= kMostAxes;
    for (int axis = 0; axis < tensor.rank; ++axis) fills = fills && tensor.shape[axis] >= 0;
    if (!fills) return true;
    for (; array.rank < tensor.rank; ++array.rank) array.shape[array.rank] = tensor.shape[array.rank];
    array.data.reset(array.bytes());
    for (size_t at = 0, end = array.bytes(); at < end; at += array.type->bytes)
      array.type->parse(skip_spaces(text), &array.data[at]);
    return true;
  }

  // Compares an input with its declaration, but for the sizes after the first `fields`. It sets those that are unset.
  void fit(int index, int fields) {
    const auto& tensor = graph_.inputs[index];
    const Array& array = input_arrays_[index];
    bool fits = array.type == element_type(tensor.dtype) && array.rank == tensor.rank;
    Phrase reason;
    for (int axis = 0; fits && axis < tensor.rank; ++axis) {
      const int64_t field = -1 - tensor.shape[axis];
      if (field >= fields) continue;
      if (field >= 0 && dims[field] < 0) dims[field] = array.shape[axis];
      fits = array.shape[axis] == (field >= 0 ? dims[field] : tensor.shape[axis]);
      if (!fits && field >= 0) reason.append(" with %s = %lld", graph_.dim_names[field], 1LL * dims[field]);
    }
    if (fits) return;
    quit(kFailed, "input '%s' must be %s%s, but '%s' is %s", tensor.name, declared_type(graph_, tensor).characters,
         reason.characters, sources_[index], array.describe().characters);
  }

  const Graph& graph_;
  Buffer<const char*> sources_;
  Buffer<Array> input_arrays_;
  Buffer<Array> output_arrays_;
};

inline void show_output(const char* name, const Array& array) {
  const bool one_line = array.count() == 0 || array.rank == 0 || array.count() == 1ULL * array.shape[array.rank - 1];
  write_printable(name, stdout);
  printf(": %s =%c", array.describe().characters, one_line ? ' ' : '\n');
  show_array(array);
  putchar('\n');
}

struct OutputPath : Buffer<char> {
  OutputPath(const char* folder, int index) : Buffer(strlen(folder) + 32) {
    snprintf(data(), strlen(folder) + 32, "%s/output_%d.npy", folder, index);
  }
};

// Makes the folder and its parents too.
inline void write_output(const char* folder, int index, const Array& array) {
  const OutputPath path(folder, index);
  for (size_t end = 1, length = strlen(folder); end <= length; ++end) {
    const char separator = path[end];
    if (!is_separator(separator)) continue;
    path[end] = '\0';
    const bool denied = !facts_of(path.data()).exists && !make_folder(path.data()) && !failed_as_name_is_taken();
    if (denied && end == length) quit(kFailed, "cannot make the folder '%s': %s", folder, last_failure());
    path[end] = separator;
  }
  write_npy(path.data(), array);
}

template <typename Info, typename Options, typename Model>
inline void run_graph(const Library<Info, Options, Model>& library, const Arguments& arguments) {
  const int index = find_graph(*library.info, arguments.graph);
  const auto& graph = library.info->graphs[index];
  Call call(graph);
  call.read_inputs(arguments);
  call.require_not_input(arguments.save);
  require_other_file(arguments.save, arguments.weights);
  if (arguments.save != nullptr && !arguments.overwrite) require_saved_state(arguments.save, arguments.checkpoint);
  for (int i = 0; arguments.folder != nullptr && i < graph.output_count; ++i)
    call.require_not_input(OutputPath(arguments.folder, i).data());

  Model* model = nullptr;
  Options options{};
  options.threads = arguments.threads;
  options.weights_path = arguments.weights;
  if (const int status = library.create(&options, &model)) {
    if (status < kFileError) quit(kFailed, "%s", library.status_text(status));
    if (arguments.weights != nullptr)
      quit(kFailed, "cannot use the weights '%s': %s", arguments.weights, library.status_text(status));
    quit(kFailed, "cannot use the weights '%s.weights': %s; put them beside the program, or name them with --weights",
         library.info->name, library.status_text(status));
  }
  if (arguments.checkpoint != nullptr && library.load(model, arguments.checkpoint) != kOk)
    quit(kFailed, "%s", library.error(model));

  // If the sizes are refused, the call fails in the same way before it touches a tensor, and it can say why.
  if (library.sizes(index, call.dims.data()) == kOk) {
    call.check_inputs();
    call.allocate_outputs();
  }
  for (int i = 0; i < arguments.repeat; ++i) {
    if (library.call(model, index, call.dims.data(), call.inputs.data(), call.outputs.data()) != kOk)
      quit(kFailed, "%s", library.error(model));
  }
  if (arguments.save != nullptr && library.save(model, arguments.save) != kOk)
    quit(kFailed, "%s", library.error(model));

  for (int i = 0; i < graph.output_count; ++i) {
    if (arguments.folder != nullptr) {
      write_output(arguments.folder, i, call.output(i));
    } else {
      show_output(graph.outputs[i].name, call.output(i));
    }
  }
  library.destroy(model);  // It holds the outputs' strings.
}

template <typename Library>
inline int run_program(int count, char** words, const Library& library) {
  if (!start_program(count, words)) quit(kFailed, "there is not enough memory");
  const Arguments arguments(count, words);
  arguments.help ? show_help(*library.info) : run_graph(library, arguments);
  if (fflush(stdout) != 0 || ferror(stdout) != 0) quit(kFailed, "cannot write the output: %s", strerror(errno));
  return kDone;
}

}  // namespace
}  // namespace ingot_runtime
