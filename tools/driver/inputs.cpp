#include "tools/driver/inputs.h"

#include <algorithm>
#include <random>

#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"
#include "frontend/arrays/arrays.h"
#include "frontend/common/command_line.h"
#include "tools/driver/columns.h"

namespace ingot {
namespace {

std::vector<std::optional<Array>> read_given(const Graph& graph, const GivenInputs& given) {
  const auto names = mapped(graph.body.parameters, &Value::name);
  const std::map<std::string, std::string> texts = match_inputs(names, given);
  std::vector<std::optional<Array>> arrays;
  Tables tables;
  for (const Value input : graph.body.parameters) {
    const auto text = texts.find(input.name());
    arrays.emplace_back();
    if (text == texts.end()) continue;
    arrays.back() = read_value(input.name(), text->second, input.type(), tables, missing_text(graph, input));
  }
  return arrays;
}

// The standard's distributions differ between libraries, so the generator's bits are used directly.
Array seeded_array(DType dtype, const Ints& shape, std::mt19937_64& random) {
  Array array(dtype, shape);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (dtype == DType::string) {
      array.set_text(i, std::to_string(random() >> 63));
    } else if (holds_reals(dtype)) {
      const double value = static_cast<double>(random() >> 11) * 0x1p-52 - 1;
      array.set_real(i, dtype == DType::f8e8m0 ? value + 2 : value);
    } else {
      array.set_integer(i, static_cast<std::int64_t>(random() >> (dtype == DType::u8 ? 56 : 63)));
    }
  }
  return array;
}

// An archive of several arrays gives each input that has the name of one and no value yet. False if there is none.
bool take_by_name(const std::vector<std::string>& inputs, const std::string& file,
                  std::map<std::string, std::string>& texts) {
  if (!is_archive_file(file)) return false;
  const std::vector<std::string> arrays = array_names(file);
  const std::size_t before = texts.size();
  for (const std::string& input : inputs) {
    if (arrays.size() > 1 && std::ranges::count(arrays, input) > 0) texts.emplace(input, file);
  }
  return texts.size() > before;
}

// A table gives each input that has a column's name. The last file must also give all that are left: by their names,
// or whole if only one input has no value.
void take_columns(const std::vector<std::string>& inputs, const std::string& file, bool is_last,
                  std::map<std::string, std::string>& texts) {
  Tables tables;
  const CsvTable& table = read_table(file, tables);
  std::vector<std::string> left = inputs;
  std::erase_if(left, [&](const std::string& input) { return texts.contains(input); });
  const auto is_named = [&](const std::string& input) { return find_column(table, input).has_value(); };
  if (!left.empty() && (left.size() == 1 || !is_last) && std::ranges::none_of(left, is_named)) {
    texts.emplace(left[0], file);
    return;
  }
  for (const std::string& input : left) {
    if (is_last || is_named(input)) texts.emplace(input, fmt::format("{}:{}", file, input));
  }
}

// The file itself, or each array of one that numpy.savez wrote with no names.
std::vector<std::string> in_order(const std::string& file) {
  if (extension_of(file) != ".npz") return {file};
  std::vector<std::string> texts;
  for (const std::string& name : array_names(file)) {
    if (name != fmt::format("arr_{}", texts.size())) return {file};
    texts.push_back(fmt::format("{}:{}", file, name));
  }
  return texts.size() > 1 ? texts : std::vector{file};
}

}  // namespace

std::map<std::string, std::string> match_inputs(const std::vector<std::string>& names, const GivenInputs& given) {
  for (const auto& [name, text] : given.named) require_known("--input", "input", name, names);
  std::map<std::string, std::string> texts = given.named;
  for (const std::string& file : given.files) {
    if (is_table_file(file)) {
      take_columns(names, file, &file == &given.files.back(), texts);
      continue;
    }
    if (take_by_name(names, file, texts)) continue;
    for (const std::string& text : in_order(file)) {
      const auto name = std::ranges::find_if(names, [&](const std::string& input) { return !texts.contains(input); });
      if (name == names.end()) {
        throw Error(fmt::format("there is no input left for '{}'", text),
                    names.empty() ? "the graph takes no inputs" : "the graph takes " + join(names));
      }
      texts[*name] = text;
    }
  }
  return texts;
}

std::vector<std::string> with_files_of(const GivenInputs& given, std::vector<std::string> files) {
  const auto add = [&](const std::string& text) {
    if (const auto source = array_source(text)) files.push_back(source->path);
  };
  for (const std::string& text : given.files) add(text);
  for (const auto& [name, text] : given.named) add(text);
  return files;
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
