// The options that apply wherever a model is read, and the parsers for their written forms.
#pragma once

#include "compiler/transforms/signature.h"
#include "frontend/common/command_line.h"
#include "tools/driver/cache.h"
#include "tools/driver/cpp_model.h"
#include "tools/driver/values.h"

namespace ingot {

enum class Precision : std::uint8_t { as_written, tf32, f32, bf16, f16, int8, int4 };

struct PrecisionOptions {
  Precision type = Precision::as_written;
  std::vector<std::string> calibration;  // --calibrate: a file for each input.
  std::vector<std::string> kept;         // --keep
  CacheOptions cache;                    // For the code that calibration runs.
  std::function<void(const std::string& step)> on_step;
};

// The graph that a tuning file is for, which the model must have.
struct TunedGraph {
  std::string file, digest;
};

struct LoadOptions {
  std::map<std::string, Shape> shapes;          // --shape
  SizeRanges ranges;                            // --dim
  std::map<std::string, std::string> bindings;  // --bind: an array file or a literal, by input name.
  std::vector<std::string> outputs;             // --output
  std::vector<StatePair> states;                // --state
  std::vector<std::string> trainable;           // --trainable
  bool swappable = false;                       // --swappable
  std::string stream;                           // --stream
  std::vector<std::string> gradients;           // --grad: OUTPUT:INPUT, which only the model can split.
  std::string graph;                            // --graph: if set, the only graph that is kept.
  bool one_graph = false;                       // Whether only the first graph will be used, even with no --graph.
  std::string checkpoint;                       // --checkpoint or --freeze: where the variables' first values are.
  std::string resumed;                          // --resume: the checkpoint that the caller will restore.
  bool freeze = false;                          // Whether those that are never written become constants.
  bool fixed_sizes = false;                     // As in ReadOptions.
  CppOptions cpp;                               // -I and -D
  PrecisionOptions precision;
  std::optional<TunedGraph> tuned;
  // Receives whole reports: warnings, and notes of what was decided for the user.
  std::function<void(const std::string& report)> on_warning;
  Wording wording = as_flag;  // Of the options in those.
};

// Each takes the values of one repeatable flag, and throws a UsageError for a malformed or repeated one.
std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& texts);  // "x=1,3,height,?"
SizeRanges parse_ranges(const std::vector<std::string>& texts);                    // "batch=8", "batch=1..64"
Sizes parse_sizes(const std::vector<std::string>& texts);                          // "batch=8"
std::vector<StatePair> parse_states(const std::vector<std::string>& texts);        // "h=next_h"
std::map<std::string, std::string> parse_values(const std::string& flag, const std::vector<std::string>& texts);

}  // namespace ingot
