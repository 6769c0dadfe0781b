// `ingot compile` and `ingot convert`: the commands that turn a model into files.
#include <filesystem>

#include "frontend/common/files.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/driver/checkpoint.h"
#include "tools/driver/destinations.h"
#include "tools/reports/format.h"

namespace ingot::cli {

int compile(const Arguments& arguments) {
  const std::string name = library_name(arguments.name, model_name_of(arguments.model));
  if (arguments.destination.empty()) throw UsageError("-o is empty", "name a folder, or . for the current one");

  show_progress("reading the model");
  const LoadedModel model = load_model(arguments.model, arguments.load);
  const auto [library, file] = compile_to_folder(
      model, {arguments.destination, name, arguments.emit, arguments.depfile, arguments.load.on_warning},
      arguments.run.build);

  const std::filesystem::path folder = arguments.destination;
  const std::string product = arguments.emit == Emit::source ? "the sources" : text_of(folder / file);
  const std::string place = library.external_weights.empty() ? "" : " in " + text_of(folder / library.external_weights);
  write_message(fmt::format("wrote {} and {}: {}, {} of weights{}", text_of(folder / library.header), product,
                            count_of(std::ssize(library.kernel_calls), "kernel"), format_bytes(library.weight_bytes),
                            place));
  return kDone;
}

int convert(const Arguments& arguments) {
  show_progress("converting");
  const LoadedModel model = load_model(arguments.model, arguments.load);
  const std::string& path = arguments.destination;
  if (extension_of(path) != ".safetensors") {
    write_message("wrote " + join(save_model(model, path), " and "));
    return kDone;
  }
  if (model.module.variables.empty()) {
    throw Error("the model has no variables to write", "make variables of its weights with --swappable",
                file_location(arguments.model));
  }
  require_not_input(path, model.files, "choose another name");
  if (holds_data(path) && !arguments.overwrite)
    throw Error("the file exists", "replace it with --overwrite, or choose another name", file_location(path));
  write_checkpoint(path, model.module.variables);
  write_message("wrote " + path);
  return kDone;
}

}  // namespace ingot::cli
