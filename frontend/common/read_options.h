// What every front end takes besides the file: the user's --shape, --dim and --bind, and where to report.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

struct InputDeclaration {
  std::string name;
  // Open axes are symbols made by Builder::input_size, and an unnamed one is called <input>_<axis>.
  Type type;
  bool rank_known = true;  // If not, the user must give --shape or --bind.
  Location location;
  Ints stored_shape;  // If not empty, what the file gives as the usual sizes. See ReadOptions::fixed_sizes.
  bool takes_other_sizes = false;  // Its framework does not hold it to its fixed sizes, so --shape may replace them.
};

// In ReadOptions::shapes, a symbol of this name leaves the axis as the model declares it.
inline constexpr std::string_view kKeptAxis = "?";

struct ReadOptions {
  std::map<std::string, Shape> shapes;  // --shape, by input name. An axis may be a symbol.
  SizeRanges ranges;                    // --dim, by symbol name. Hand these to each Builder.
  // --bind, by input name. It is given the declared type, since a literal has none of its own.
  std::map<std::string, std::function<Array(const Type& declared)>> bindings;
  std::set<std::string> positions;  // The inputs that --bind makes the positions of a call's tokens.
  std::vector<std::string> states;  // The inputs that --state names, where a * is any text.
  // If set, the only graph that the caller will use, with "" for the first. Another that needs a flag is left out.
  std::optional<std::string> graph;
  // If not empty, the only values that the caller will ask for, perhaps by a pattern or with a subscript. A front end
  // may leave out what they do not need.
  std::vector<std::string> outputs;
  // --trainable: the weights of ONNX models that become params, by the names that those will have. See trainable.h.
  std::vector<std::string> trainable;
  bool swappable = false;  // --swappable: all of their stored floats do, except settings.
  // The names in the checkpoint that the variables will start from, and whether it is given by --freeze, to predict.
  std::set<std::string> restored;
  bool frozen = false;
  // Where a file stores a size for an open axis, as .tflite does, the axis takes it unless --shape or --dim names it.
  bool fixed_sizes = false;

  // Called with the path of every file that is read, the model itself included.
  std::function<void(const std::string& path)> on_file;
  // Called with each graph's inputs as the model declares them, before the options apply.
  std::function<void(const std::vector<InputDeclaration>& inputs)> on_inputs;
  // Called with a whole report; see format_report.
  std::function<void(const std::string& report)> on_warning;
};

struct DeclaredInputs {
  Values values;                     // One for each declaration: a parameter, unless the options give its value.
  std::map<std::string, Dim> sizes;  // What each declared symbol became.
};

// Adds a graph's inputs with the options applied. A size that --shape or --bind fixes for one input is fixed for all
// that share its name. Options that name no input here are ignored, since they may be for another graph.
DeclaredInputs declare_inputs(Builder& builder, const std::vector<InputDeclaration>& declarations,
                              const ReadOptions& options);

}  // namespace ingot
