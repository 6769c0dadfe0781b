// Errors, options, files and encodings, and the form of the graphs that the reader builds and the printer writes.
#include <clocale>

#include "frontend/arrays/arrays.h"
#include "frontend/common/formats.h"
#include "frontend/common/needs_input.h"
#include "frontend/onnx/onnx.h"
#include "tests/frontend/text/checks.h"

namespace ingot::testing {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

std::string error_in(const std::string& source, const ReadOptions& options = {}) {
  return error_of([&] { parse_text(source, options, "model.ingot"); });
}

TEST_CASE("an error shows its line, its column and the shapes") {
  CHECK(error_in("const w: f32[12, 1] = 0\ngraph f(x: f32[batch, 13]) -> (y) {\n\ty = x @ w + 1\n}") ==
        "model.ingot:3:8: error: cannot multiply f32[batch, 13] by f32[12, 1]: 13 and 12 differ\n"
        "    y = x @ w + 1\n"
        "          ^");
}

TEST_CASE("faulty statements are refused") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y = x + k", "cannot mix f32[n] with i32"},
      {"y = x * n", "cannot mix f32[n] with i64"},
      {"y = k * 0.5", "fractional literal 0.5"},
      {"y = k / 2", "use //"},
      {"y = u8(k) + 256", "256 does not fit in u8"},
      {"y = c + 1", "cannot mix 1 with bool"},
      {"y = sqrt(k)", "sqrt does not take i32"},
      {"y = sofmax(x)", "did you mean 'softmax'?"},
      {"y = softmax(x, axes=0)", "did you mean 'axis'?"},
      {"y = relu(x, x)", "too many arguments"},
      {"y = xx", "unknown name 'xx'"},
      {"y = z; z = x", "'z' has no value yet"},
      {"z = x", "output 'y' is never given a value"},
      {"if c { y = x }", "not assigned on every path"},
      {"if c { y = x } else { y = k }", "is f32[n] or i32"},
      {"if c { y = x + k } else { y = x }", "cannot mix"},
      {"if c { y = x[0, 0] } else { y = x[0, 0, 0] }", "model.ingot:1:"},
      {"if false { y = nothing(x) } else { y = x }", "unknown operator 'nothing'"},
      {"if c { y = x[0, 0]; y = nobody } else { y = x }", "unknown name 'nobody'"},
      {"if x > 0 { y = x }", "any() or all()"},
      {"for i in range(k) { y = x }", "may have no value after the loop"},
      {"y = x; while c { y = i32(y) }", "'y' is f32[n] before the loop, but i32[n] after"},
      {"y = x; while c { y = y[None] }", "number of axes"},
      {"y = x; while c { y = concatenate([y, x]) }", "option dim y_0=0..4096"},
      {"y = zeros([k])", "option dim k=0..4096"},
      {"y = sum(x, axis=k)", "option bind k=VALUE"},
      {"for i in range(0, 3, 0) { }", "cannot be 0"},
      {"for i in range(x[0]) { }", "integer scalars"},
      {"for i in x { }", "range(...)"},
      {"for i in [1, 2] { if i > 1 { break } }", "cannot use `break`"},
      {"for i, j in [(1, 2, 3)] { }", "needs 2 values"},
      {"switch k { case 1 { } case 1 { } }", "already has a case 1"},
      {"break", "outside any loop"},
      {"if c { return x }", "last statement of a graph"},
      {"y, z = x", "cannot assign f32[n] to 2 names"},
      {"y = print(x)", "no result"},
      {"y = [[1, 2], [3]]", "rows of this literal differ"},
      {"y = x[0.5]", "an index cannot be f32"},
      {"y = f(x, k, c)", "calls itself"},
      {"y: f64[n] = x", "declared f64"},
      {"y = 1.0f", "'1.0f' is not a number"},
      {"y = 2 ** 64", "more than 64 bits"},
      {"y = (x", "expected ',' or ')'"},
      {"y = x \xe2\x88\x92 1", "U+2212"},
      {"y = c && c", "`and`"},
      {"print(\"oops)", "never closed"},
      {"print(\"{} {}\", x)", "2 places for 1"},
      {"y = " + repeated("(", 5000) + "x", "nests more than"},
      {"y = " + repeated("-", 5000) + "x", "nests more than"},
      {"y = x" + repeated(".T", 5000), "nests more than"},
      {repeated("if c { ", 5000), "nest more than"},
      {"y = [1]; " + repeated("y = [y, y]; ", 100), "too large"},
  };
  for (const auto& [body, expected] : cases) {
    check_contains(error_in("graph f(x: f32[n], k: i32, c: bool) -> (y) { " + body + " }"), expected);
  }
}

TEST_CASE("faulty files are refused") {
  const std::string graph = "\ngraph f() {}";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no public graph"},
      {"ingot 2" + graph, "use a newer release"},
      {graph + graph, "'f' is defined twice"},
      {"graph f(x: float32) {}", "unknown element type 'float32'"},
      {"graph f(x) {}", "has no type"},
      {"graph f(x: f32, x: f32) {}", "two inputs are called 'x'"},
      {"graph f(x: f32[2 * n]) {}", "whole axis"},
      {"graph f(x: f32[-1]) {}", "negative size"},
      {"graph f(x: f32[4 <= n <= 2]) {}", "no size meets"},
      {"graph f(x: f32[3]) -> (y: f32[4]) { y = x }", "output 'y'"},
      {"const c = 1\ngraph f() { c = 2 }", "'c' is a constant"},
      {"var v: f32[2] = 0\ngraph f(x: f32[3]) { v = x }", "the variable 'v' is f32[2]"},
      {"var v = 0\nconst c = v + 1" + graph, "not known when compiling"},
      {"const c: f32[3] = [1, 2]" + graph, "'c' does not have its declared shape"},
      {"const c: f32[1000000, 1000000] = 0" + graph, "16 GiB"},
      {"const c = load(\"absent.npy\")" + graph, "model.ingot:1:11: error: cannot load 'absent.npy'"},
      {"import \"absent.onnx\" as net" + graph, "there is no file 'absent.onnx'"},
      {"private graph g() { f() }\ngraph f() { g() }", "calls itself"},
      {"private graph g(x: f32[2]) {}\ngraph f(x: i32[2]) { g(x) }", "2:22: error: input 'x' of g is declared f32"},
      {"graph f() {\n  x = 1\ngraph g() {}", "'{' on line 1 is still open"},
      {"graph f(gr\xf6\xdf: f32) {}", "not UTF-8"},
  };
  for (const auto& [source, expected] : cases) check_contains(error_in(source), expected);
}

TEST_CASE("calls that nest without end are refused before the stack runs out") {
  std::string source = "graph g0(x: f32) -> (y) { y = x }\n";
  for (int i = 1; i < 300; ++i) source += fmt::format("private graph g{}(x) -> (y) {{ y = 1 + g{}(x) }}\n", i, i - 1);
  check_contains(error_in(source + "graph f(x: f32) { g299(x) }"), "nest too deeply");
}

TEST_CASE("a branch that cannot be typed warns once") {
  Strings warnings;
  const ReadOptions options{.on_warning = [&](const std::string& report) { warnings.push_back(report); }};
  parse_text("graph f(x: f32[3], n: i64) -> (t) { t = 0\nfor i in range(n) { t += x[0]; if i > 3 { t = x[0, 0] } } }",
             options);
  REQUIRE(warnings.size() == 1);
  check_contains(warnings[0], "<text>:2:48: warning:");
}

TEST_CASE("only sizes and ranks that do not fit are left for a branch to fail on") {
  const auto in_branch = [](const std::string& statement) {
    return "var v: f32[2] = 0\ngraph f(operator: f32[3], k: i64[3], c: bool) { x = operator\n if c { " + statement +
           " } }";
  };
  for (const char* statement :
       {"y = x + x[1:]", "y = x @ ones([2, 2])", "y = x[3]", "y = x[0, 0]", "y = sum(x, axis=1)", "v = x",
        "y = x.shape[1]", "y = concatenate([x, x[None]])", "y = conv(x, x)", "y = split(x, 2)", "y = squeeze(x, 0)",
        "y = top_k(x, 4)", "operator: f32[2] = x", "if k[0] > 0 { y = x[3] } else { y = x[4] }"}) {
    INFO(std::string(statement));
    const Module module = parse_text(in_branch(statement));
    CHECK(error_of([&] { run(module, {"0", "0", "false"}); }).empty());
    CHECK(!error_of([&] { run(module, {"0", "0", "true"}); }).empty());
  }
  for (const char* statement : {"y = softmax(k)", "y = pad(x, 1, mode=\"mirror\")", "y = x[::0]", "print(\"{} {}\", x)",
                                "y = einsum(\"i,i\", x)", "y = sum(x, axis=\"rows\")", "y = take(x, x)",
                                "y = reshape(x, [-1, -1])", "y = arange(k[0])", "assert(x[0])"}) {
    INFO(std::string(statement));
    CHECK(!error_in(in_branch(statement)).empty());
  }
}

TEST_CASE("a counted loop carries only its counter and what it needs") {
  CHECK(print_text(parse_text(R"(
    graph f(n: i64, x: f32) -> (total) {
      total = x
      square = x
      for k in range(n) {
        square = x * x
        total = total + square
      }
    })")) == R"(ingot 1

graph f(n: i64, x: f32) -> (total: f32) {
  c0: i64 = 0
  c1: i64 = 1
  t0: i64, total: f32 = while(c0, x) condition(k: i64, total_2: f32) {
    t1: bool = less(k, n)
    yield t1
  } body(k_2: i64, total_3: f32) {
    square: f32 = multiply(x, x)
    total_4: f32 = add(total_3, square)
    t2: i64 = add(k_2, c1)
    yield t2, total_4
  }
}
)");
}

TEST_CASE("sizes get their declared names and their capacities") {
  const auto output_size = [](const std::string& source, const ReadOptions& options = {}) {
    const Dim size = parse_text(source, options).graph().body.results[0].shape()[0];
    return to_string(size) + " <= " + to_string(size.as_symbol()->operands[0]);
  };
  CHECK(output_size("graph f(x: f32[n]) -> (y: f32[faces <= n]) { y = x[x > 0] }") == "faces <= n");
  CHECK(output_size("graph f(x: f32[99]) -> (y: f32[found <= 9]) { y = x[x > 0] }") == "found <= 9");
  const std::string growing =
      "graph f(x: f32[n], k: i64) -> (y) { y = x\n for i in range(#) { y = concatenate([y, x[:1], x[:1]]) } }";
  const auto counted = [&](const std::string& trips) {
    return std::string(growing).replace(growing.find('#'), 1, trips);
  };
  CHECK(output_size(counted("0, 10, 2"), {.ranges = {{"n", {1, 100}}}}) == "y_0 <= n + 10");
  CHECK(output_size(counted("k"), {.ranges = {{"y_0", {0, 64}}}}) == "y_0 <= 64");
  const std::string window =
      "graph f(k: i64) -> (y) { y = [k]\n while k > 0 { k -= 1; if k % 2 == 0 { y = concatenate([y, [k]])[-5:] } } }";
  CHECK(output_size(window) == "y_0 <= 5");
}

TEST_CASE("options fix inputs, and names label their last values") {
  const std::string source = R"(
    private graph inner(x: f32[?]) -> (h) { h = x * 100 }
    graph f(x: f32[n], axis: i64) -> (y) {
      h = x + 1
      two = 2
      h = h * two
      if sum(x) > 0 { unused = x } else { unused = -x }
      y = sum(inner(h), axis=axis) + f32(n)
    })";
  CHECK_THROWS_AS(parse_text(source), NeedsInput);
  Module module = parse_text(
      source,
      {.shapes = {{"x", {2}}}, .bindings = {{"axis", [](const Type& type) { return parse_literal("0", type); }}}});
  CHECK(run(module, {"[1, 2]"}) == "f32 1002");
  Graph& graph = module.graphs[0];
  graph.body.results = {graph.labels.at("h"), graph.labels.at("unused"), graph.labels.at("two")};
  CHECK(run(module, {"[-1, -2]"}) == "f32[2] 0 -2; f32[2] 1 2; i64 2");
}

TEST_CASE("loads and imports are relative to their file, and each import has its own variables") {
  const Folder folder;
  write_array(folder.path("parts/w.npy"), Array::from_reals(DType::f64, {2}, {1, 2}));
  write_safetensors(folder.path("b.safetensors"),
                    {{"a", Array::scalar(DType::f32, 5)}, {"b", Array::scalar(DType::f32, 7)}});
  folder.write("parts/sum.ingot", R"(
    const w = f32(load("w.npy"))
    var total: f32[2] = 0
    graph add(x: f32) -> (total) { total = total + x * w }
    graph peek() -> (y) { y = total })");
  folder.write("parts/negate.json", R"({"ingot": 1, "graphs": [{"name": "g", "inputs": [{"name": "x", "dtype": "f32",
    "shape": ["n"]}], "nodes": [{"op": "negative", "inputs": ["x"], "outputs": ["y"]}], "outputs": ["y"]}]})");
  std::set<std::string> files;
  const Module module = read_model(folder.write("model.ingot", R"(
    import "parts/sum.ingot" as first
    import "parts/sum.ingot" as second
    import "parts/negate.json" as negate
    const b: f32 = load("b.safetensors", "b")
    graph f(x: f32) -> (y, z) { first(x); first(b); y = first.peek(); z = negate(second(x)) })"),
                                   {.on_file = [&](const std::string& path) { files.insert(path); }});
  CHECK(run(module, {"1"}) == "f32[2] 8 16; f32[2] -1 -2");
  CHECK(files.size() == 5);
  check_round_trip(module);
  check_contains(error_of([&] { read_model(folder.write("loop.ingot", "import \"loop.ingot\" as again")); }),
                 "imports itself");
}

TEST_CASE("large constants can go to a file of weights") {
  const Folder folder;
  const Module module = parse_text(R"(
    const ramp = arange(100)
    var state = arange(50) * 2
    graph f() -> (y) { y = ramp + zeros([100], i64) }
    graph g() -> (y) { y = ramp })");
  for (const bool json : {false, true}) {
    const PrintedModule printed = json ? print_json(module, "w.safetensors") : print_text(module, "w.safetensors");
    std::vector<NamedArray> arrays;
    arrays.reserve(printed.weights.size());
    for (const auto& [name, array] : printed.weights) arrays.push_back({name, array});
    CHECK(arrays.size() == 2);
    write_safetensors(folder.path("w.safetensors"), arrays);
    const std::string path = folder.write(json ? "model.json" : "model.ingot", printed.source);
    CHECK(structure(read_model(path)) == structure(module));
  }
}

TEST_CASE("constants and names print exactly") {
  Builder builder("a `graph`\n");
  const Value input = builder.parameter("f32", {DType::f32, {builder.input_size("batch size", {2, 9})}});
  Values outputs = {input, input, builder.cast(input, DType::f32)};
  for (const auto& [dtype, literal] : std::vector<std::pair<DType, std::string>>{
           {DType::f32, "[nan, -nan, inf, -inf, -0, 0, 1e-45, 3.4028235e38, 7.038531e-26, 1e20]"},
           {DType::f64, "[5e-324, 0.1, -0.0, 1.7976931348623157e308, 1e19, -1e19]"},
           {DType::f16, "[6e-8, 65504, 0.1, -inf, nan]"},
           {DType::bf16, "[1e-40, 3e38, 0.1]"},
           {DType::u64, "[18446744073709551615, 0]"},
           {DType::i64, "[[-9223372036854775808], [9223372036854775807]]"},
           {DType::boolean, "[true, false]"},
           {DType::i8, "[[], []]"}}) {
    outputs.push_back(builder.constant(parse_literal(literal, {dtype, {Dim::symbol("n")}})));
    builder.label(outputs.back(), outputs.size() % 2 == 0 ? "inf" : "batch size");
  }
  Strings names = {"f32", "copy", "", "batch size", "v", "\\\"\t"};
  names.resize(outputs.size(), "twice");
  Module module{{{"v", Array(DType::u8, {2, 0, 3})}}};
  module.graphs.push_back(builder.finish(outputs, names));
  check_round_trip(module);
  check_contains(print_text(module), "[nan, -nan, inf, -inf, -0.0, 0, 1e-45, 3.4028235e+38, 7.038531e-26, 1e+20]");
  check_contains(print_text(module), "f32[2 <= `batch size` <= 9]");
}

TEST_CASE("a long graph is read and printed without recursion") {
  constexpr int kLength = 20000;
  const Module module = parse_text("graph f(x: i64) -> (y) { y = x" + repeated(" + x", kLength) + " }");
  CHECK(run(parse_text(print_text(module)), {"1"}) == fmt::format("i64 {}", kLength + 1));
}

TEST_CASE("encodings, line endings and the locale make no difference") {
  const std::u16string source = u"graph f(größe𝑥: f32) -> (y) {\r\n\ty = größe𝑥\u00a0* 0.5 # é\r}";
  const std::string narrow = "graph f(größe𝑥: f32) -> (y) {\n y = größe𝑥 * 0.5 # \xe9\n}";
  std::string little, big;
  for (const char16_t unit : source) {
    little += {static_cast<char>(unit & 0xff), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit & 0xff)};
  }
  const std::string expected = print_text(parse_text(narrow));
  std::setlocale(LC_ALL, "de_DE.UTF-8");  // Where it is installed, its decimal point is a comma.
  for (const std::string& bytes : {"\xef\xbb\xbf" + narrow, "\xff\xfe" + little, "\xfe\xff" + big, little, big}) {
    CHECK(print_text(parse_text(bytes)) == expected);
  }
  std::setlocale(LC_ALL, "C");
}

TEST_CASE("literals take a declared type") {
  const Dim n = Dim::symbol("n");
  CHECK(parse_literal(" 3 ", {DType::u8, {}}) == Array::from_integers(DType::u8, {}, {3}));
  CHECK(parse_literal("2", {DType::f32, {2}}) == Array::from_reals(DType::f32, {2}, {2, 2}));
  CHECK(parse_literal("[[1, 2], [3, -4.0]]", {DType::i32, {n, 2}}) ==
        Array::from_integers(DType::i32, {2, 2}, {1, 2, 3, -4}));
  CHECK(parse_literal("True", {DType::boolean, {}}).integer(0) == 1);
  CHECK(parse_literal("[]", {DType::f32, {n, 3}}).shape() == Ints{0, 3});
  for (const char* bad : {"1.5", "128", "nan", "x", "", "[1, [2]]", "1 2", "1,5", "1 + 1"}) {
    check_contains(error_of([&] { parse_literal(bad, {DType::i8, {}}); }), "cannot read");
  }
}

}  // namespace
}  // namespace ingot::testing
