// JSON graphs as programs write them. The text tests print each of their graphs as JSON and read it back.
#include "frontend/common/formats.h"
#include "tests/frontend/text/checks.h"

namespace ingot::testing {
namespace {

std::string with_nodes(const std::string& nodes) {
  return R"({"ingot": 1, "graphs": [{"name": "f", "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"]}],
             "nodes": [)" +
         nodes + R"(], "outputs": ["y"]}]})";
}

TEST_CASE("loops, constants and variables") {
  const Module module = parse_json(R"({
    "ingot": 1,
    "constants": [{"name": "bias", "dtype": "f32", "shape": [1, 3], "value": [0, "-inf", 0.5]}],
    "variables": [{"name": "total", "dtype": "i64", "shape": [], "value": 0}],
    "graphs": [{
      "name": "f",
      "inputs": [{"name": "x", "dtype": "f32", "shape": [null, 3]}, {"name": "steps", "dtype": "i64", "shape": []}],
      "nodes": [
        {"op": "while", "inputs": [0, "x"], "outputs": ["count", "y"], "regions": {
          "body": {"inputs": ["i", "v"], "outputs": ["next", "w"], "nodes": [
            {"op": "add", "inputs": ["v", "bias"], "outputs": ["w"]},
            {"op": "add", "inputs": ["i", 1], "outputs": ["next"]}]},
          "condition": {"inputs": ["i", "v"], "outputs": ["more"], "nodes": [
            {"op": "less", "inputs": ["i", "steps"], "outputs": ["more"]}]}}},
        {"op": "read", "attributes": {"variable": "total"}, "outputs": ["before"]},
        {"op": "add", "inputs": ["before", "count"], "outputs": ["after"]},
        {"op": "write", "inputs": ["after"], "attributes": {"variable": "total"}},
        {"op": "print", "inputs": ["count"], "attributes": {"format": "{} steps"}}],
      "outputs": ["y", {"name": "total", "from": "after"}]}]})");
  CHECK(run(module, {"[[1, 1, 1]]", "2"}, 2) == "2 steps\n2 steps\nf32[1, 3] 1 -inf 2; i64 4");
  check_round_trip(module);
}

TEST_CASE("calls, branches, sizes and declared outputs") {
  const Module module = parse_json(R"({"ingot": 1, "graphs": [
    {"name": "column", "private": true, "inputs": [{"name": "v", "dtype": "f32", "shape": ["m"]}], "outputs": ["c"],
     "nodes": [{"op": "reshape", "inputs": ["v"], "attributes": {"shape": ["m", 1.0]}, "outputs": ["c"]}]},
    {"name": "f", "inputs": [{"name": "x", "dtype": "f32", "shape": ["n <= 8"]}], "nodes": [
      {"op": "greater", "inputs": ["n", 1], "outputs": ["long"]},
      {"op": "if", "inputs": ["long"], "outputs": ["z"], "regions": {
        "then": {"nodes": [{"op": "clip", "inputs": ["x", null, 1.5], "outputs": ["t"]}], "outputs": ["t"]},
        "else": {"nodes": [{"op": "full", "inputs": ["n"], "attributes": {"shape": ["2 * n"]}, "outputs": ["k"]},
                           {"op": "cast", "inputs": ["k"], "attributes": {"dtype": "f32"}, "outputs": ["t"]}],
                 "outputs": ["t"]}}},
      {"call": "column", "inputs": ["z"], "outputs": ["y"]}],
     "outputs": [{"name": "y", "dtype": "f32", "shape": ["rows <= 8", 1]}]}]})");
  CHECK(run(module, {"[1, 2, 3]"}) == "f32[3, 1] 1 1.5 1.5");
  CHECK(run(module, {"[5]"}) == "f32[2, 1] 1 1");
  CHECK(to_string(module.graph().body.results[0].type()) == "f32[rows, 1]");
  check_round_trip(module);
}

TEST_CASE("a graph of an import is called by name") {
  const Folder folder;
  folder.write("parts.ingot", "graph same(x: f32[n]) -> (x) {}\ngraph double(x: f32[n]) -> (y) { y = 2 * x }");
  std::string source = with_nodes(R"({"call": "parts", "graph": "double", "inputs": ["x"], "outputs": ["y"]})");
  source.insert(1, R"("imports": [{"name": "parts", "file": "parts.ingot"}], )");
  CHECK(run(read_model(folder.write("model.json", "\xef\xbb\xbf" + source)), {"[4]"}) == "f32[1] 8");
}

TEST_CASE("a branch whose sizes do not fit fails only the calls that take it") {
  const Module module = parse_json(R"({"ingot": 1, "graphs": [{"name": "f", "outputs": ["y"],
    "inputs": [{"name": "x", "dtype": "f32", "shape": [3]}, {"name": "c", "dtype": "bool", "shape": []}],
    "nodes": [{"op": "if", "inputs": ["c"], "outputs": ["y"], "regions": {
      "then": {"nodes": [{"op": "reshape", "inputs": ["x"], "attributes": {"shape": [4]}, "outputs": ["t"]}],
               "outputs": ["t"]},
      "else": {"outputs": ["x"]}}}]}]})");
  CHECK(run(module, {"[1, 2, 3]", "false"}) == "f32[3] 1 2 3");
  check_contains(error_of([&] { run(module, {"[1, 2, 3]", "true"}); }), "cannot reshape");
}

TEST_CASE("a loop's literals take their declared type, and an output bounds what grows") {
  const Module module = parse_json(R"({"ingot": 1, "graphs": [{"name": "f",
    "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"]}, {"name": "steps", "dtype": "i32", "shape": []}],
    "nodes": [{"op": "while", "inputs": [0, "x"], "outputs": ["k", "y"], "regions": {
      "condition": {"inputs": [{"name": "i", "dtype": "i32", "shape": []}, "a"], "outputs": ["more"],
                    "nodes": [{"op": "less", "inputs": ["i", "steps"], "outputs": ["more"]}]},
      "body": {"inputs": ["i", "a"], "outputs": ["j", "b"], "nodes": [
        {"op": "add", "inputs": ["i", 1], "outputs": ["j"]},
        {"op": "concatenate", "inputs": ["a", "x"], "outputs": ["b"]}]}}}],
    "outputs": ["k", {"name": "y", "dtype": "f32", "shape": ["length <= 6"]}]}]})");
  CHECK(run(module, {"[1, 2]", "2"}) == "i32 2; f32[6] 1 2 1 2 1 2");
  CHECK(!error_of([&] { run(module, {"[1, 2]", "3"}); }).empty());
  check_round_trip(module);
}

TEST_CASE("errors give a JSON pointer") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file is empty"},
      {"{\"ingot\": [", "ends too soon"},
      {"[]", "expected an object"},
      {"{}", "'ingot' is missing"},
      {R"({"ingot": 2, "novelty": 1})", "use a newer release"},
      {R"({"ingot": "1"})", "'/ingot': expected the format version"},
      {R"({"ingot": 1, "graph": []})", "'/graph': unknown key 'graph'\n    did you mean 'graphs'?"},
      {R"({"ingot": 1, "a/b": []})", "'/a~1b'"},
      {"{\"ingot\": 1,\n \"graphs\": [],}", "<json>:2:15: error: this is not JSON"},
      {R"({"ingot": NaN})", "the strings \"inf\""},
      {std::string(100000, '['), "nests too deeply"},
      {R"({"ingot": 1, "constants": [{"name": "c", "dtype": "u8", "shape": [2], "value": [1, 256]}], "graphs": []})",
       "'/constants/0/value': 256 does not fit in u8"},
      {R"({"ingot": 1, "constants": [{"name": "c", "dtype": "u8", "shape": []}], "graphs": []})", "either a 'value'"},
      {with_nodes(R"({"op": "relu", "op": "relu"})"), "'/graphs/0/nodes/0/op': the key 'op' appears twice"},
      {with_nodes(R"({"op": "relu", "input": ["x"]})"), "'/graphs/0/nodes/0/input': unknown key"},
      {with_nodes(R"({"op": "relu", "inputs": "x"})"), "'/graphs/0/nodes/0/inputs': expected a list"},
      {with_nodes(R"({"op": "rellu"})"), "'/graphs/0/nodes/0': unknown operator 'rellu'"},
      {with_nodes(R"({"op": "relu", "inputs": ["z"], "outputs": ["y"]})"),
       "'/graphs/0/nodes/0/inputs/0': unknown name"},
      {with_nodes(R"({"op": "relu", "inputs": ["x"], "outputs": ["y", "z"]})"), "to 2 names"},
      {with_nodes(R"({"op": "softmax", "inputs": ["x"], "attributes": {"axes": 0}, "outputs": ["y"]})"),
       "'/graphs/0/nodes/0/attributes/axes'"},
      {with_nodes(R"({"op": "softmax", "inputs": ["x"], "attributes": {"axis": 3}, "outputs": ["y"]})"),
       "'/graphs/0/nodes/0'"},
      {with_nodes(R"({"op": "reshape", "inputs": ["x"], "attributes": {"shape": ["n +"]}})"), "/attributes/shape/0'"},
      {with_nodes(R"({"op": "if", "inputs": [true], "regions": {"then": {}}, "outputs": ["y"]})"), "'then' and 'else'"},
      {with_nodes(R"({"op": "relu", "inputs": ["x"], "regions": {}})"), "takes no regions"},
      {with_nodes(""), "'/graphs/0/outputs/0'"},
  };
  for (const auto& entry : cases) check_contains(error_of([&] { parse_json(entry.first); }), entry.second);
}

}  // namespace
}  // namespace ingot::testing
