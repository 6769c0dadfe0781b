#include "tools/driver/footprint.h"

#include <algorithm>
#include <regex>
#include <set>
#include <sstream>

#include "frontend/common/files.h"

namespace ingot {
namespace {

// The linker reports how much of the region is used.
constexpr std::string_view kImageScript = R"(MEMORY { FLASH : ORIGIN = 0, LENGTH = 2048M }
SECTIONS { .text : { *(.text*) *(.rodata*) *(.srodata*) *(.data*) *(.sdata*) *(.ARM.exidx*) } > FLASH }
)";

// One source file's, from the file that -fcallgraph-info=su writes.
class CallGraph {
 public:
  explicit CallGraph(const std::string& path) {
    static const std::regex node(R"re(^node: \{ title: "([^"]*)")re"), frame(R"(\\n(\d+) bytes \()"),
        edge(R"re(^edge: \{ sourcename: "([^"]*)" targetname: "([^"]*)")re");
    std::istringstream lines(read_file(path));
    std::smatch names, bytes;
    for (std::string line; std::getline(lines, line);) {
      // A label holds a template's whole signature, on which a search would recurse too deeply.
      const std::string tail = line.substr(line.size() - std::min<std::size_t>(line.size(), 80));
      if (std::regex_search(line, names, edge, std::regex_constants::match_continuous)) {
        callees_[names[1]].insert(names[2]);
        called_.insert(names[2]);
      } else if (std::regex_search(line, names, node, std::regex_constants::match_continuous) &&
                 std::regex_search(tail, bytes, frame)) {
        frames_[names[1]] = std::stoll(bytes[1]);
      }
    }
  }

  // The deepest stack from any function that only a pointer or another file calls, and whose name `matches`. A call
  // through a pointer takes `indirect` bytes.
  std::int64_t deepest(const std::function<bool(const std::string&)>& matches, std::int64_t indirect) const {
    std::map<std::string, std::int64_t> known = {{"__indirect_call", indirect}};
    std::int64_t most = 0;
    for (const auto& [function, frame] : frames_) {
      if (!called_.contains(function) && matches(function)) most = std::max(most, depth(function, known));
    }
    return most;
  }

 private:
  // A recursive call counts as nothing.
  std::int64_t depth(const std::string& function, std::map<std::string, std::int64_t>& known) const {
    if (const auto [found, is_new] = known.try_emplace(function, 0); !is_new) return found->second;
    std::int64_t below = 0;
    if (callees_.contains(function)) {
      for (const std::string& callee : callees_.at(function)) below = std::max(below, depth(callee, known));
    }
    return known[function] = below + (frames_.contains(function) ? frames_.at(function) : 0);
  }

  std::map<std::string, std::int64_t> frames_;
  std::map<std::string, std::set<std::string>> callees_;
  std::set<std::string> called_;
};

// Pointers lead from a C function to a graph, and from a graph to the stages of a chain.
std::int64_t deepest_stack(const TemporaryFolder& folder, const std::string& name) {
  const CallGraph code(folder / (name + ".ci")), api(folder / (name + ".api.ci"));
  const auto is_graph = [](const std::string& function) { return function.find("graph_") != std::string::npos; };
  const std::int64_t stages = code.deepest(std::not_fn(is_graph), 0);
  return api.deepest([](const std::string&) { return true; }, code.deepest(is_graph, stages));
}

std::string output_of(const Command& command, const TemporaryFolder& folder) {
  const ProcessResult result = run_process(command, folder.path());
  if (result.status != 0) throw Error("cannot build an image to measure:\n" + describe_failure(command, result));
  return result.output;
}

}  // namespace

Footprint measure_footprint(const GeneratedLibrary& library, const std::string& name, const Toolchain& toolchain) {
  const TemporaryFolder folder;
  write_sources(library, folder.path());
  write_file(folder / "image.ld", kImageScript);
  const Command compiler = compiler_with_flags(toolchain), tracing = {"-fcallgraph-info=su"};
  const bool traces = run_process(compiler + tracing + Command{"-E", name + ".h"}, folder.path()).status == 0;
  output_of(compiler + (traces ? tracing : Command()) + Command{"-c"} + library.sources, folder);
  const std::string report = output_of(
      compiler + Command{"-nostdlib", "-Timage.ld", name + ".o", name + ".api.o", "-o", "image",
                         fmt::format("-Wl,--gc-sections,--print-memory-usage,-e,{0}_create,-u,{0}_call", name), "-lm",
                         "-lc", traces ? "-lgcc" : "-lc"},
      folder);
  std::smatch used;
  if (!std::regex_search(report, used, std::regex(R"(FLASH: +(\d+) ([KM]?)B)")))
    throw Error("the linker did not say how much flash the image takes");
  const std::int64_t flash = std::stoll(used[1]) << (used[2] == "K" ? 10 : used[2] == "M" ? 20 : 0);
  return {flash, traces ? std::optional(deepest_stack(folder, name)) : std::nullopt};
}

}  // namespace ingot
