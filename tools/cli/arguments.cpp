#include "tools/cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "tools/driver/installation.h"
#include "tools/driver/precision.h"
#include "tools/driver/tuning_file.h"

namespace ingot::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kModelGroup = "Reading the model";
constexpr const char* kBuildGroup = "Building";
constexpr const char* kCudaGroup = "CUDA";

// Options as they were typed, before they are turned into Arguments.
struct Typed {
  Words shapes, ranges, bindings, states, inputs, sizes, flags;
  std::string level = "2";
  std::string engine = "compiled";
  std::string emit = "static";
  std::string target = "cpu";
  std::string cpu, weights;  // Their defaults depend on the command.
  std::optional<std::string> architectures;
  std::string frozen;
  std::string precision;
  std::string tuning;
  int device = -1;
  bool no_cache = false;
};

// Declares one command's options.
class Declaration {
 public:
  Declaration(CLI::App& app, Arguments& arguments, Typed& typed, const char* name, const char* summary,
              const std::string& examples)
      : command_(*app.add_subcommand(name, summary)), arguments_(arguments), typed_(typed) {
    command_.group("Commands")->footer("Examples:\n" + examples);
  }

  template <typename T>
  CLI::Option* option(const char* names, T& value, const char* placeholder, const std::string& help) {
    CLI::Option* option = command_.add_option(names, value, help)->option_text(placeholder);
    if (option->get_positional()) return option;
    if constexpr (std::is_same_v<T, Words>) return option->allow_extra_args(false);
    return option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  CLI::Option* choice(const char* names, std::string& value, const char* placeholder, const Words& choices,
                      const std::string& help) {
    const std::string fallback = value.empty() ? "" : fmt::format(" (default: {})", value);
    const auto is_listed = [=](const std::string& text) {
      if (std::ranges::count(choices, text) > 0) return std::string();
      return fmt::format("'{}' is not one of {}", text, join(choices));
    };
    return option(names, value, placeholder, fmt::format("{}: {}{}", help, join(choices), fallback))->check(is_listed);
  }

  template <typename T>
  CLI::Option* number(const char* names, T& value, const char* placeholder, double low, double high,
                      const std::string& help) {
    const auto in_range = [=](const std::string& text) {
      char* end = nullptr;
      const double number = std::strtod(text.c_str(), &end);
      if (!text.empty() && *end == '\0' && number >= low && number <= high) return std::string();
      return fmt::format("'{}' is not a number from {} to {}", text, low, high);
    };
    return option(names, value, placeholder, help)->check(in_range);
  }

  CLI::Option* file(const char* names, std::string& value, const char* help) {
    const auto is_given = [](const std::string& text) { return std::string(text.empty() ? "the path is empty" : ""); };
    return option(names, value, "FILE", help)->check(is_given);
  }

  CLI::Option* flag(const char* names, bool& value, const char* help) { return command_.add_flag(names, value, help); }

  void model() {
    option("MODEL", arguments_.model, " ",
           "A .ingot, .json, .onnx, .pt2, .tflite, .pb, .pdmodel or .cpp file, or a TensorFlow or Paddle folder")
        ->required();
  }

  void reading() {
    for (CLI::Option* added : {
             option("--shape", typed_.shapes, "NAME=SIZES", "Set an input's open sizes: x=1,3,224,224"),
             option("--dim", typed_.ranges, "NAME=N|LOW..HIGH", "Fix or bound an open size: batch=8, batch=1..64"),
             option("--bind", typed_.bindings, "NAME=VALUE", "Make an input a constant, from a file or a literal"),
             option("--output", arguments_.load.outputs, "NAME", "Give this named value in place of the outputs"),
             option("--state", typed_.states, "IN=OUT", "Keep an output between calls, as the next value of an input"),
             option("--stream", arguments_.load.stream, "SIZE",
                    "Take a signal in consecutive blocks along this open size"),
             flag("--swappable", arguments_.load.swappable, "Let the library load other weights at run time"),
             option("--trainable", arguments_.load.trainable, "all|NAME",
                    "Make imported weights params; * is any text"),
             option("--grad", arguments_.load.gradients, "OUTPUT:INPUT", "Add a vector-Jacobian graph, <graph>_vjp"),
             option("--graph", arguments_.load.graph, "NAME", "Take only this graph of the model"),
             file("--checkpoint", arguments_.load.checkpoint, "Start the variables from this .safetensors file"),
             file("--freeze", typed_.frozen, "The same, and make constants of those that are only read"),
             choice("--precision", typed_.precision, "TYPE", {"f32", "tf32", "bf16", "f16", "int8", "int4"},
                    "What products and convolutions multiply in"),
             option("--calibrate", arguments_.load.precision.calibration, "FILE...",
                    "Sample inputs, a row an example, to fix int8's scales")
                 ->allow_extra_args(),
             option("--keep", arguments_.load.precision.kept, "NAME", "Leave these layers as they are; * is any text"),
             option("-I", arguments_.load.cpp.include_folders, "DIR", "Look there for a .cpp model's headers"),
             option("-D", arguments_.load.cpp.definitions, "NAME[=VALUE]", "Define a macro for a .cpp model"),
             option("-O", typed_.level, "LEVEL", "-O0: no optimisation; -Os: no rewrite that grows the weights")
                 ->check(CLI::IsMember(Words{"0", "s", "2"})),
             flag("--strict", arguments_.run.build.passes.strict,
                  "No rewrite that changes how products and convolutions are rounded"),
         }) {
      added->group(kModelGroup);
    }
  }

  void building(const char* default_cpu, const char* default_weights) {
    Toolchain& toolchain = arguments_.run.build.toolchain;
    choice("--cpu", typed_.cpu, "CPU", cpu_names(), fmt::format("The processor ({} by default)", default_cpu))
        ->group(kBuildGroup);
    choice("--weights", typed_.weights, "PLACE", {"linked", "external"},
           fmt::format("Where the weights are ({} by default)", default_weights))
        ->group(kBuildGroup);
    option("--cxx", toolchain.compiler, "COMPILER", "The C++ compiler (default: $CXX, or c++)")->group(kBuildGroup);
    option("--cxxflags", typed_.flags, "FLAGS", "More flags for it, split at spaces")->group(kBuildGroup);
    file("--tuning", typed_.tuning, "Use the schedules that bench --tune has found")->group(kBuildGroup);
  }

  void nvcc() {
    option("--nvcc", arguments_.run.build.cuda.nvcc, "COMPILER",
           "The CUDA Toolkit's compiler (default: $CUDACXX, or nvcc)")
        ->group(kCudaGroup);
  }

  void targeting() {
    option("--target", typed_.target, "TARGET",
           "What runs it: cpu (default), cuda, or another system by its triple, such as x86_64-windows-gnu");
    option("--cuda-arch", typed_.architectures, "LIST", "The GPUs' architectures (default: 80,90)")->group(kCudaGroup);
    nvcc();
  }

  void engine(const Words& engines) {
    choice("--engine", typed_.engine, "ENGINE", engines, "What runs the graph");
    number("--device", typed_.device, "N", 0, 1023, "Which GPU (default: 0)")->group(kCudaGroup);
    nvcc();
  }

  void calling() {
    option("--input", typed_.inputs, "NAME=VALUE", "An input by name: a file, or a literal such as [1, 2]");
    number("--threads", arguments_.run.threads, "N", 1, 1024, "Threads that share a call (default: 1)");
    reading();
    building("native", "linked if they fit");
    flag("--no-cache", typed_.no_cache, "Build afresh, and keep nothing")->group(kBuildGroup);
  }

  void files() { option("FILE", arguments_.inputs.files, " ", ".npy, .npz or .pb files for the inputs, in order"); }

  void repeating() {
    number("--repeat", arguments_.run.repeat, "N", 1, 1e15, "Call N times on one instance, and keep the last outputs");
    engine({"compiled", "interpreter", "cuda", "cuda-emulator"});
  }

  void seeding() {
    number("--seed", arguments_.seeding.seed, "N", 0, 1e15, "The seed for inputs that are not given (default: 0)");
    option("--size", typed_.sizes, "NAME=N", "An open size of seeded inputs; unlike --dim, it stays open in the code");
  }

 private:
  CLI::App& command_;
  Arguments& arguments_;
  Typed& typed_;
};

void declare_commands(CLI::App& app, Arguments& arguments, Typed& typed) {
  Declaration compile(app, arguments, typed, "compile", "Make a C header and a static library from a model",
                      "  ingot compile net.onnx -o out --dim batch=1\n  cc main.c -Iout out/libnet.a -lm -pthread");
  compile.model();
  compile.option("-o,--output-dir", arguments.destination, "DIR", "The folder for N.h, libN.a and the sources")
      ->required();
  compile.option("--name", arguments.name, "N", "The prefix of every C name (default: the file's stem)");
  compile.choice("--emit", typed.emit, "KIND", {"static", "source", "shared", "exe"}, "What to make");
  compile.option("--depfile", arguments.depfile, "FILE", "List the model's files there, for Make, Ninja or Meson");
  compile.reading();
  compile.building("portable", "linked");
  compile.targeting();

  Declaration run(app, arguments, typed, "run", "Build a model (cached), run it and print its outputs",
                  "  ingot run net.onnx image.npy -o results\n  ingot run affine.ingot --input a=2 --input 'x=[1, 2]'");
  run.model();
  run.files();
  run.option("-o,--output-dir", arguments.destination, "DIR", "Write output_0.npy, output_1.npy... here instead");
  run.choice("--output-format", arguments.output_format, "FORMAT", {"npy", "pb", "csv"},
             "The format of those files. With csv and no -o, print one table");
  run.file("--save", arguments.save, "Write the variables to this .safetensors file after the last call");
  run.flag("--overwrite", arguments.overwrite, "Let --save replace a file that --save did not write");
  run.flag("--find-nan", arguments.find_nan,
           "Interpret the model, and fail at the first layer that gives NaN or infinity");
  run.repeating();
  run.calling();

  Declaration train(app, arguments, typed, "train", "Feed a training step from .npy files, and write checkpoints",
                    "  ingot train net.ingot x.npy y.npy -o net.safetensors --batch 64 --epochs 10\n"
                    "  ingot compile net.ingot --freeze net.safetensors --graph predict -o out");
  TrainingOptions& training = arguments.training;
  train.model();
  train.files();
  train.file("-o,--output-file", arguments.destination, "The checkpoint to write")->required();
  train.number("--batch", training.batch, "N", 1, 1e12, "Rows in a batch (default: 32, or what the graph takes)");
  train.number("--epochs", training.epochs, "N", 1, 1e15, "Passes over the data, in all (default: 1)");
  train.number("--steps", training.steps, "N", 1, 1e15, "Stop when the run has had N steps in all");
  train.number("--seed", training.seed, "N", 0, 1e15, "For the order of the rows, and the graph's random numbers");
  train.flag("--no-shuffle", training.in_order, "Take the rows in the files' order");
  train.number("--save-every", training.save_every, "N", 1, 1e15, "Write the checkpoint every N steps too");
  train.flag("--resume", training.resume, "Continue the run that wrote the checkpoint");
  train.flag("--overwrite", arguments.overwrite, "Replace a checkpoint without resuming it");
  train.engine({"compiled", "interpreter", "cuda", "cuda-emulator"});
  train.calling();

  Declaration check(app, arguments, typed, "check", "Compare compiled code with the interpreter or with stored outputs",
                    "  ingot check net.onnx\n  ingot check net.onnx image.npy\n  ingot check cases/");
  check.option("PATH", arguments.paths, " ", "Models, their input files, case folders, or folders of cases")
      ->required();
  check.number("--rtol", arguments.rtol, "X", 0, 1e300, "Relative tolerance (default: 0.001)");
  check.number("--atol", arguments.atol, "X", 0, 1e300,
               "Absolute tolerance (default: 1e-7 for a case; for a model, 1e-4 of the largest value)");
  check.seeding();
  check.repeating();
  check.calling();

  Declaration bench(app, arguments, typed, "bench", "Measure a model's latency and memory",
                    "  ingot bench net.onnx --threads 2\n  ingot bench bert.onnx --size sequence=128 --profile\n"
                    "  ingot bench net.onnx --tune -o net.tuning.json");
  bench.model();
  bench.files();
  bench.flag("--profile", arguments.sampling.profile, "Add the time, GFLOP/s and source nodes of each kernel");
  bench.flag("--tune", arguments.tune, "First find each kernel's fastest schedule here, and write them for --tuning");
  bench.file("-o,--output-file", arguments.destination, "That file (default: the model's name, then .tuning.json)");
  bench.flag("--json", arguments.json, "Print JSON");
  bench.number("--seconds", arguments.sampling.seconds, "X", 0, 1e6, "How long to measure (default: 2)");
  bench.number("--runs", arguments.sampling.runs, "N", 1, 1e8, "Take exactly N samples instead");
  bench.seeding();
  bench.engine({"compiled", "cuda", "cuda-emulator"});
  bench.calling();

  Declaration show(app, arguments, typed, "show", "Describe, print or draw a model",
                   "  ingot show net.onnx\n  ingot show net.onnx --after fuse\n"
                   "  ingot show net.onnx --format svg -o net.svg");
  show.model();
  show.choice("--format", arguments.format, "FORMAT", {"summary", "text", "json", "dot", "svg", "cpp"},
              "What to show (default: summary, or text with --after)");
  show.choice("--after", arguments.after, "PASS", pass_names(), "Show the graph as this pass leaves it");
  show.option("-o,--output-file", arguments.destination, "FILE", "Write to a file instead of standard output");
  show.reading();
  show.building("native", "linked if they fit");
  show.targeting();

  Declaration convert(app, arguments, typed, "convert",
                      "Write any model as a text or JSON graph, or its variables as a checkpoint",
                      "  ingot convert net.onnx net.ingot\n  ingot convert other.onnx other.safetensors --swappable");
  convert.model();
  convert
      .option("OUT", arguments.destination, " ",
              "A .ingot or .json file, with large weights in a .safetensors beside it; or a .safetensors checkpoint")
      ->required();
  convert.flag("--overwrite", arguments.overwrite, "Let a checkpoint replace a file");
  convert.reading();

  Declaration ops(app, arguments, typed, "ops", "List the operators and their signatures",
                  "  ingot ops\n  ingot ops softmax");
  ops.option("NAME", arguments.name, " ", "Describe this operator alone");
  ops.flag("--json", arguments.json, "Print JSON")
      ->excludes(ops.flag("--markdown", arguments.markdown, "Print Markdown"));
}

void interpret_target(const Typed& typed, Arguments& arguments) {
  BuildOptions& build = arguments.run.build;
  const bool runs = arguments.runs_a_model();
  const std::string& chosen = runs ? typed.engine : typed.target;
  build.device = chosen == "cuda" ? Device::cuda : chosen == "cuda-emulator" ? Device::cuda_emulator : Device::cpu;

  if (build.device != Device::cuda && typed.target != "cpu" && !runs) {
    if (typed.target.empty()) throw UsageError("--target is empty", "give cpu, cuda or a triple");
    build.device = Device::cpu;
    build.toolchain.triple = typed.target;
  }

  const char* selector = runs ? "--engine" : "--target";
  const auto refuse = [&](const char* option, const char* fitting) {
    throw UsageError(fmt::format("{} does not go with {} {}", option, selector, chosen),
                     fmt::format("leave it out, or give {} {}", selector, fitting));
  };
  if (build.device != Device::cuda && typed.architectures) refuse("--cuda-arch", "cuda");
  if (build.device != Device::cuda && !build.cuda.nvcc.empty()) refuse("--nvcc", "cuda");
  if (build.device == Device::cpu && typed.device >= 0) refuse("--device", "cuda");
  if (build.device == Device::cuda && !typed.cpu.empty()) refuse("--cpu", runs ? "compiled" : "cpu");
  const bool summarises = arguments.after.empty() && (arguments.format.empty() || arguments.format == "summary");
  if (build.device == Device::cuda && !summarises)
    throw UsageError("--target cuda goes with the summary", "leave it out: the graph is the same for every target");

  if (typed.architectures) build.cuda.architectures = parse_architectures(*typed.architectures);
  build.cuda.device = std::max(typed.device, 0);
}

void interpret(const Typed& typed, Arguments& arguments) {
  arguments.load.shapes = parse_shapes(typed.shapes);
  arguments.load.ranges = parse_ranges(typed.ranges);
  arguments.load.bindings = parse_values("--bind", typed.bindings);
  arguments.load.one_graph = arguments.command == "run" || arguments.command == "bench";
  arguments.load.states = parse_states(typed.states);
  if (!typed.frozen.empty()) {
    if (!arguments.load.checkpoint.empty()) throw UsageError("both --checkpoint and --freeze are given", "keep one");
    arguments.load.checkpoint = typed.frozen;
    arguments.load.freeze = true;
  }
  if (arguments.training.resume && arguments.overwrite)
    throw UsageError("both --resume and --overwrite are given", "keep one");
  arguments.inputs.named = parse_values("--input", typed.inputs);
  arguments.seeding.sizes = parse_sizes(typed.sizes);
  for (const auto& [name, value] : arguments.inputs.named) {
    if (!arguments.load.bindings.contains(name)) continue;
    throw UsageError(fmt::format("both --bind and --input give '{}'", name), "keep one");
  }
  for (const StatePair& state : arguments.load.states) {
    const bool bound = arguments.load.bindings.contains(state.input);
    if (!bound && !arguments.inputs.named.contains(state.input)) continue;
    throw UsageError(fmt::format("both --state and {} give '{}'", bound ? "--bind" : "--input", state.input),
                     "keep one: a state starts at zeros");
  }
  arguments.emit = typed.emit == "source"   ? Emit::source
                   : typed.emit == "shared" ? Emit::shared_library
                   : typed.emit == "exe"    ? Emit::program
                                            : Emit::static_library;
  arguments.run.engine = typed.engine == "interpreter" ? Engine::interpreter : Engine::compiled;

  interpret_target(typed, arguments);
  BuildOptions& build = arguments.run.build;
  build.passes.optimise = typed.level != "0";
  build.passes.small = typed.level == "s";
  const bool deploys = arguments.command == "compile";
  build.toolchain.cpu = typed.cpu;
  build.toolchain.flags = split_words(join(typed.flags, " "));
  if (deploys || arguments.command == "show")
    build.toolchain = for_deployment(build.toolchain, deploys ? "portable" : "native");
  if (build.toolchain.cpu.empty()) build.toolchain.cpu = "native";
  arguments.load.fixed_sizes = build.is_for_micro();
  if (deploys || !typed.weights.empty())
    build.weights = typed.weights == "external" ? WeightStorage::external : WeightStorage::linked;
  if (!typed.no_cache) build.cache = default_cache();

  choose_precision(typed.precision, arguments.load, build);
  if (arguments.command == "bench" && !arguments.tune && !arguments.destination.empty())
    throw UsageError("-o goes with --tune", "for the measurements, redirect the output");
  if (typed.tuning.empty()) return;
  if (arguments.tune) throw UsageError("both --tune and --tuning are given", "name the file to write with -o");
  read_tuning(typed.tuning, arguments.runs_a_model(), arguments.load, build);
}

// An unknown option leaves its value over too, and the parser would blame both.
void require_known_options(const CLI::App& command, const Words& words) {
  Words known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (!name.starts_with("--") || name == "--" || std::ranges::count(known, name) > 0) continue;
    const std::string nearest = suggest(name, known);
    throw UsageError(fmt::format("{} has no option {}", command.get_name(), name),
                     nearest.empty() ? fmt::format("see ingot {} --help", command.get_name()) : nearest);
  }
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  Typed typed;
  CLI::App app("Ingot compiles tensor graphs ahead of time into C libraries that need no framework.", "ingot");
  app.allow_windows_style_options(false);  // A path may start with a slash there too.
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_version_flag("--version", "ingot " INGOT_VERSION, "Print the version and exit");
  app.add_flag_callback(
         "--cmake-dir", [] { throw CLI::CallForVersion(installed_file("lib/cmake/Ingot", "find_package"), 0); },
         "Print the folder of the CMake package, for Ingot_DIR")
      ->trigger_on_parse();
  app.require_subcommand(1);
  declare_commands(app, arguments, typed);
  app.footer(
      "`ingot COMMAND --help` lists a command's options.\n"
      "Exit status: 0 done; 1 the model or an input is at fault, or a check failed; 2 wrong usage; 70 a bug in Ingot.");

  Words commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  if (words.empty())
    throw UsageError("no command is given", "the commands are " + join(commands) + "; see ingot --help");
  if (!words[0].starts_with('-') && std::ranges::count(commands, words[0]) == 0) {
    const std::string nearest = suggest(words[0], commands);
    throw UsageError(fmt::format("'{}' is not a command", words[0]),
                     nearest.empty() ? "the commands are " + join(commands) : nearest);
  }

  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForVersion& version) {
    return {.help = fmt::format("{}\n", version.what())};
  } catch (const CLI::Success&) {
    return {.help = app.help()};
  } catch (const CLI::ParseError& error) {
    for (const CLI::App* command : app.get_subcommands()) require_known_options(*command, command->remaining());
    throw UsageError(error.what(), fmt::format("see ingot {}--help", words[0].starts_with('-') ? "" : words[0] + " "));
  }
  arguments.command = app.get_subcommands().front()->get_name();
  interpret(typed, arguments);
  return arguments;
}

}  // namespace ingot::cli
