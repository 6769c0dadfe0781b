// The command line of a standalone program. No library includes this.
#pragma once

#include "array.h"

namespace ingot_runtime {
namespace {

constexpr char kOptionsHelp[] = R"(
Files go to the inputs in order. The outputs are printed, unless -o is given.

  --input NAME=VALUE  Gives one input by name: a .npy file, or a literal such as 3 or [[1, 2], [3, 4]]
  -o DIR              Writes DIR/output_0.npy, DIR/output_1.npy and so on
  --graph NAME        The graph to call (default: the first)
  --threads N         Threads that share a call (default: 1)
  --repeat N          Makes N calls on one instance, and keeps the last outputs
  --weights FILE      The weights, if the model was compiled with --weights external
  --checkpoint FILE   Starts the variables from this .safetensors file
  --save FILE         Writes them to one after the last call
  --overwrite         Lets --save replace a file that --save did not write
  -h, --help          Shows this
)";

struct Arguments {
  Buffer<const char*> named;  // Each NAME=VALUE, and then a null pointer.
  Buffer<const char*> files;  // Likewise.
  const char* folder = nullptr;
  const char* graph = nullptr;
  const char* weights = nullptr;
  const char* checkpoint = nullptr;
  const char* save = nullptr;
  int threads = 1;
  int repeat = 1;
  bool overwrite = false;
  bool help = false;

  Arguments(int count, char** words) : named(count), files(count), next_(words + (count > 0 ? 1 : 0)) {
    size_t named_count = 0, file_count = 0;
    for (bool has_options = true; (word_ = *next_) != nullptr;) {
      ++next_;
      const char* text = nullptr;
      if (!has_options || word_[0] != '-' || word_[1] == '\0') {
        files[file_count++] = word_;
      } else if (is("--")) {
        has_options = false;
      } else if (is("-h") || is("--help")) {
        help = true;
      } else if (is("--overwrite")) {
        overwrite = true;
      } else if (takes("--input", text)) {
        if (strchr(text, '=') == nullptr) quit(kWrongUsage, "--input takes NAME=VALUE, not '%s'", text);
        named[named_count++] = text;
      } else if (takes("--threads", text)) {
        threads = positive("--threads", text);
      } else if (takes("--repeat", text)) {
        repeat = positive("--repeat", text);
      } else if (takes("-o", folder)) {
        if (*folder == '\0') quit(kWrongUsage, "-o needs a value");
      } else if (!takes("--graph", graph) && !takes("--weights", weights) && !takes("--checkpoint", checkpoint) &&
                 !takes("--save", save)) {
        quit(kWrongUsage, "there is no option %s", word_);
      }
    }
  }

 private:
  bool is(const char* flag) const { return strcmp(word_, flag) == 0; }

  // The value is the next word, or follows an equals sign, or a short flag's letter.
  bool takes(const char* flag, const char*& value) {
    const size_t length = strlen(flag);
    const bool is_short = flag[1] != '-';
    if (is(flag)) {
      if (*next_ == nullptr) quit(kWrongUsage, "%s needs a value", flag);
      value = *next_++;
      return true;
    }
    if (strncmp(word_, flag, length) != 0 || (!is_short && word_[length] != '=')) return false;
    value = word_ + length + (is_short ? 0 : 1);
    return true;
  }

  static int positive(const char* flag, const char* text) {
    int value = 0;
    const char* end = parse_element<int>(text, &value);
    if (end == nullptr || *end != '\0' || value < 1) quit(kWrongUsage, "%s takes a count from 1, not '%s'", flag, text);
    return value;
  }

  char** next_;
  const char* word_ = nullptr;
};

}  // namespace
}  // namespace ingot_runtime
