#include "tools/driver/inputs.h"

#include <algorithm>
#include <random>

#include "compiler/interpreter/interpreter.h"
#include "frontend/shell_word.h"

namespace ingot {
namespace {

std::vector<std::optional<Array>> read_given(const Graph& graph, const GivenInputs& given) {
  std::vector<std::string> names;
  for (const Value input : graph.body.parameters) names.push_back(input.name());
  const std::map<std::string, std::string> texts = match_inputs(names, given);
  std::vector<std::optional<Array>> arrays;
  for (const Value input : graph.body.parameters) {
    const auto text = texts.find(input.name());
    arrays.emplace_back();
    if (text != texts.end()) arrays.back() = read_value(input.name(), text->second, input.type());
  }
  return arrays;
}

// The standard's distributions differ between libraries, so the generator's bits are used directly.
Array seeded_array(DType dtype, const Ints& shape, std::mt19937_64& random) {
  Array array(dtype, shape);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (holds_reals(dtype)) {
      const double value = static_cast<double>(random() >> 11) * 0x1p-52 - 1;
      array.set_real(i, dtype == DType::f8e8m0 ? value + 2 : value);
    } else {
      array.set_integer(i, static_cast<std::int64_t>(random() >> (dtype == DType::u8 ? 56 : 63)));
    }
  }
  return array;
}

}  // namespace

std::map<std::string, std::string> match_inputs(const std::vector<std::string>& names, const GivenInputs& given) {
  for (const auto& [name, text] : given.named) require_known("--input", "input", name, names);
  std::map<std::string, std::string> texts = given.named;
  auto file = given.files.begin();
  for (const std::string& name : names) {
    if (file != given.files.end() && !texts.contains(name)) texts[name] = *file++;
  }
  if (file != given.files.end()) {
    throw Error(fmt::format("there is no input left for '{}'", *file),
                names.empty() ? "the graph takes no inputs" : "the graph takes " + join(names));
  }
  return texts;
}

std::vector<Array> read_unchecked_inputs(const Graph& graph, const GivenInputs& given) {
  std::vector<Array> arrays;
  for (const std::optional<Array>& array : read_given(graph, given)) {
    const Value input = graph.body.parameters[arrays.size()];
    if (!array) {
      throw Error(fmt::format("no value is given for input '{}' of type {}", input.name(), to_string(input.type())),
                  fmt::format("add a .npy or .pb file, or --input {}=VALUE", shell_word(input.name())));
    }
    arrays.push_back(*array);
  }
  return arrays;
}

std::vector<Array> read_inputs(const Graph& graph, const GivenInputs& given) {
  std::vector<Array> arrays = read_unchecked_inputs(graph, given);
  bind_inputs(graph, arrays);
  return arrays;
}

std::vector<Array> read_or_seed_inputs(const Graph& graph, const GivenInputs& given, const Seeding& seeding) {
  const Values& inputs = graph.body.parameters;
  const std::vector<std::optional<Array>> known = read_given(graph, given);
  Sizes sizes = seeding.sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!known[i]) continue;
    bind_sizes(fmt::format("input '{}'", inputs[i].name()), inputs[i].type(), known[i]->dtype(), known[i]->shape(),
               sizes);
  }
  std::vector<std::string> open_sizes;
  for (const Dim& symbol : parameter_symbols(graph.body)) {
    open_sizes.push_back(symbol.as_symbol()->name);
    sizes.emplace(open_sizes.back(), std::clamp(seeding.default_size, symbol.low(), symbol.high()));
  }
  for (const auto& [name, size] : seeding.sizes) require_known("--size", "open size", name, open_sizes);

  std::mt19937_64 random(seeding.seed);
  std::vector<Array> arrays;
  arrays.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arrays.push_back(known[i] ? *known[i]
                              : seeded_array(inputs[i].dtype(), evaluate(inputs[i].shape(), sizes), random));
  }
  bind_inputs(graph, arrays);
  return arrays;
}

}  // namespace ingot
