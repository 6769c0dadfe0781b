// `ingot show`.
#include "frontend/common/files.h"
#include "frontend/language/json/json.h"
#include "tools/cli/commands.h"
#include "tools/cli/host.h"
#include "tools/cli/kernel_resources.h"
#include "tools/cli/micro_resources.h"
#include "tools/cli/terminal.h"
#include "tools/driver/destinations.h"
#include "tools/reports/diagram.h"
#include "tools/reports/summary.h"

namespace ingot::cli {
namespace {

// Weights would bury the graph on a terminal, and as text they take three times their size anywhere.
std::string print_module(const Module& module, bool as_json, const Arguments& arguments) {
  constexpr std::int64_t kMostPrintedBytes = 8 << 20;
  const bool on_terminal = arguments.destination.empty() && is_terminal(stdout);
  if (!on_terminal && count_weights(module).bytes <= kMostPrintedBytes) {
    return as_json ? print_json(module) : print_text(module);
  }
  const std::string weights_file = model_name_of(arguments.model) + ".safetensors";
  const PrintedModule printed = as_json ? print_json(module, weights_file) : print_text(module, weights_file);
  if (!printed.weights.empty()) {
    write_message(format_report("note", "large weights are left out; `ingot convert` writes them to a file", {}, {}));
  }
  return printed.source;
}

std::string format_of(const Arguments& arguments) {
  return !arguments.format.empty() ? arguments.format : arguments.after.empty() ? "summary" : "text";
}

void require_destination(const Arguments& arguments, const std::vector<std::string>& sources) {
  if (arguments.destination.empty()) return;
  const std::string format = format_of(arguments), hint = "choose another file with -o";
  require_not_input(arguments.destination, sources, hint);
  require_no_other_kind(arguments.destination, format == "text" ? ".ingot" : "." + format, hint);
}

std::string render(const Module& module, const Arguments& arguments) {
  const std::string format = format_of(arguments);
  if (format == "summary" && !arguments.after.empty()) return summarise(module, arguments.model);
  if (format == "summary") {
    const GeneratedLibrary library = generate_library(module, "model", arguments.run.build);
    return summarise(module, arguments.model, &library) + describe_kernel_resources(library, arguments.run.build.cuda) +
           describe_micro_resources(module, library, "model", arguments.run.build.toolchain);
  }
  if (format == "dot") return to_dot(make_diagram(module));
  if (format == "svg") return to_svg(make_diagram(module));
  return print_module(module, format == "json", arguments);
}

std::string describe(const Arguments& arguments) {
  if (arguments.format == "cpp") {
    if (!is_cpp_model(arguments.model) || !arguments.after.empty())
      throw UsageError("--format cpp shows a .cpp model as it is rewritten, before any pass",
                       "for the C++ that a model compiles to, use `ingot compile --emit source`");
    require_destination(arguments, {arguments.model});
    return CppModel(arguments.model, arguments.load.cpp, arguments.load.on_warning).source();
  }
  LoadedModel model = load_model(arguments.model, arguments.load);
  require_destination(arguments, model.files);
  Module module = std::move(model.module);
  if (!arguments.after.empty()) {
    show_progress("optimising");
    module = run_passes(std::move(module), arguments.run.build.passes_for_target(), arguments.after);
  }
  return render(module, arguments);
}

}  // namespace

int show(const Arguments& arguments) {
  show_progress("reading the model");
  const std::string text = describe(arguments);
  if (arguments.destination.empty()) {
    write_output(text);
  } else {
    write_file(arguments.destination, text);
  }
  return kDone;
}

}  // namespace ingot::cli
