// What the tests of text and JSON graphs share: running a module on literals, and the round trip through both formats.
#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "frontend/common/files.h"
#include "frontend/language/json/json.h"
#include "frontend/language/text/listing.h"

namespace ingot::testing {

using Strings = std::vector<std::string>;

// Calls the first graph. Gives what it printed, then its outputs, as in "f32[2] 1 2; i64 3".
inline std::string run(const Module& module, const Strings& literals, int calls = 1) {
  const Graph& graph = module.graph();
  std::vector<Array> inputs;
  for (const std::string& literal : literals) {
    inputs.push_back(parse_literal(literal, graph.body.parameters.at(inputs.size()).type()));
  }
  std::string text;
  Interpreter interpreter(module);
  interpreter.print = [&](std::string_view line) { text += line; };
  std::vector<Array> outputs;
  for (int call = 0; call < calls; ++call) outputs = interpreter.run(graph, inputs);
  for (const Array& output : outputs) {
    text += (&output == outputs.data() ? "" : "; ") + to_string(output.type());
    for (std::int64_t i = 0; i < output.size(); ++i) text += " " + element_to_string(output, i);
  }
  return text;
}

// The report of the Error that `action` throws, or nothing.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

inline void check_contains(const std::string& text, const std::string& part) {
  INFO("in: ", text, "\nwanted: ", part);
  CHECK(text.find(part) != std::string::npos);
}

// The nodes and their wiring, written without the printers' help.
inline std::string structure(const Module& module) {
  std::string text;
  std::unordered_map<Value, std::size_t> numbers;
  const auto define = [&](const Values& values) {
    for (const Value value : values) {
      numbers.emplace(value, numbers.size());
      text += " " + to_string(value.type());
      for (const Dim& size : value.shape()) text += fmt::format("({}..{})", size.low(), size.high());
    }
  };
  const auto use = [&](const Values& values) {
    for (const Value value : values) text += fmt::format(" %{}", numbers.at(value));
  };
  const auto bits = [&](const Array& array) {
    for (std::int64_t i = 0; i < array.byte_count(); ++i)
      text += fmt::format("{:02x}", static_cast<int>(array.data()[i]));
  };
  const std::function<void(const Block&)> walk = [&](const Block& block) {
    define(block.parameters);
    for (const auto& node : block.nodes) {
      text += "\n" + operator_name(*node);
      use(node->inputs);
      for (const auto& [name, value] : node->attributes.entries()) text += " " + name + "=" + to_string(value);
      if (node->op == Op::constant) bits(node->attributes.array("value"));
      for (const Block& region : node->regions) walk(region);
      define(node->outputs);
    }
    use(block.results);
  };
  for (const Variable& variable : module.variables) {
    text += fmt::format("{} {} ", variable.name, variable.trainable);
    bits(variable.initial);
  }
  for (const Graph& graph : module.graphs) {
    for (const Value input : graph.body.parameters) text += " " + input.name();
    for (const std::string& name : graph.output_names) text += " " + name;
    text += " " + graph.name;
    walk(graph.body);
  }
  return text;
}

inline void check_round_trip(const Module& module) {
  const std::string text = print_text(module);
  INFO("printed: ", text);
  const Module from_text = parse_text(text);
  CHECK(structure(from_text) == structure(module));
  CHECK(print_text(from_text) == text);
  const std::string json = print_json(module);
  const Module from_json = parse_json(json);
  CHECK(structure(from_json) == structure(module));
  CHECK(print_json(from_json) == json);
}

class Folder {
 public:
  Folder() {
    path_ = (std::filesystem::temp_directory_path() / "ingot-text-XXXXXX").string();
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(const std::string& name) const { return path_ + "/" + name; }
  std::string write(const std::string& name, const std::string& content) const {
    write_file(path(name), content);
    return path(name);
  }

 private:
  std::string path_;
};

}  // namespace ingot::testing
