#include "tools/driver/cpp_model.h"

#include <filesystem>

#include "frontend/common/files.h"
#include "frontend/common/formats.h"
#include "frontend/common/needs_input.h"
#include "tools/driver/installation.h"
#include "tools/driver/toolchain.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMain =
    "\nint main(int count, char** words) { return ingot::capture::trace_graphs({words + 1, words + count}); }\n";

std::vector<std::string> read_list(const std::string& path) {
  std::vector<std::string> items;
  const std::string text = read_file(path);
  for (std::size_t at = 0; at < text.size(); at += items.back().size() + 1) items.emplace_back(text.c_str() + at);
  return items;
}

}  // namespace

bool is_cpp_model(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".cpp" || extension == ".cc" || extension == ".cxx";
}

CppModel::CppModel(std::string path, CppOptions options, std::function<void(const std::string&)> report)
    : path_(std::move(path)), options_(std::move(options)), report_(std::move(report)) {
  read_file(path_);  // For the usual error if it cannot be read.
  const std::string tool = installed_file("bin/ingot-capture", "a .cpp model");
  const std::string model = path_.starts_with('-') || path_.starts_with('@') ? "./" + path_ : path_;
  run(Command{tool, model, folder_ / "rewritten", folder_ / "headers"} + flags(), {}, "it cannot be captured", {});
  source_ = read_file(folder_ / "rewritten");
}

Command CppModel::flags() const {
  Command flags = {"-std=c++20", "-isystem", installed_file("include/ingot", "a .cpp model") + "/.."};
  for (const std::string& folder : options_.include_folders) flags = flags + Command{"-I", folder};
  for (const std::string& definition : options_.definitions) flags = flags + Command{"-D", definition};
  return flags;
}

void CppModel::run(const Command& command, const std::string& folder, const std::string& failure,
                   const std::string& hint) const {
  ProcessResult result = run_process(command, folder);
  if (result.output.ends_with('\n')) result.output.pop_back();
  if (report_ && !result.output.empty()) report_(result.output);
  if (result.status == 0) return;
  const std::string signal = result.status > 128 ? fmt::format(" (signal {})", result.status - 128) : "";
  throw Error(failure + signal, hint, file_location(path_));
}

void CppModel::build() {
  const std::string library = installed_file("lib/libingot.so", "a .cpp model");
  write_file(folder_ / "model.cpp", source_ + kMain);
  // Dropping unused functions lets the file hold code that needs other libraries, if no graph calls it.
  run(find_compiler({}) + flags() +
          Command{"-w", "-ffunction-sections", "-iquote", text_of(fs::absolute(path_).parent_path()),
                  text_of(folder_ / "model.cpp"), library, "-pthread", "-Wl,--gc-sections", "-Xlinker", "-rpath",
                  "-Xlinker", text_of(fs::path(library).parent_path()), "-o", text_of(folder_ / "model")},
      {}, "its rewritten source does not build",
      "define all that its graphs call in this file or its headers; `ingot show --format cpp` prints the source");
}

Module CppModel::read(const ReadOptions& options) {
  const auto note = [&](const std::string& file) { options.on_file ? options.on_file(file) : void(); };
  note(path_);
  for (const std::string& header : read_list(folder_ / "headers")) note(header);
  if (!fs::exists(folder_ / "model")) build();

  Command ranges;
  for (const auto& [name, range] : options.ranges)
    ranges = ranges + Command{name, std::to_string(range.low), std::to_string(range.high)};
  const std::string folder = folder_ / std::to_string(traces_.size());
  const std::string graph = "/" + stem_of(path_) + ".traced.ingot";
  if (!traces_.contains(ranges)) {
    run(Command{text_of(folder_ / "model"), folder + graph, folder + "/files"} + ranges,
        text_of(fs::absolute(path_).parent_path()), "tracing it has failed", {});
    if (!fs::exists(folder + "/files")) throw Error("it exits before it is traced", {}, file_location(path_));
    traces_[ranges] = folder;
  }
  for (const std::string& file : read_list(traces_[ranges] + "/files")) note(path_beside(path_, file));

  ReadOptions text = options;
  text.on_file = nullptr;
  try {
    return read_model(traces_[ranges] + graph, text);
  } catch (const NeedsInput&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.message(), error.hint(), file_location(path_));
  }
}

}  // namespace ingot
