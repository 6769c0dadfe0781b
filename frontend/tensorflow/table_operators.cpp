// Lookup tables. They are filled when the model is loaded, and are constant from then on.
#include <ranges>

#include "compiler/ops/categories.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

// These stand for a column of a vocabulary's file.
constexpr std::int64_t kLineNumber = -1, kWholeLine = -2;

// Until it is filled, a table is empty, and only has its types.
Item declare_table(Call& call) {
  const std::string name = variable_named_by(call.node);
  if (call.reading.initializes)
    call.reading.contents.tables.try_emplace(name, Array(call.dtype("key_dtype"), {0}),
                                             Array(call.dtype("value_dtype"), {0}));
  return Item(Item::Kind::handle, name);
}

std::pair<Array, Array>& table_at(Call& call) {
  const auto found = call.reading.contents.tables.find(call.item(0, Item::Kind::handle).text);
  if (found == call.reading.contents.tables.end())
    call.refuse("a table that is not filled when the model is loaded", "give the model's SavedModel");
  return found->second;
}

void fill_table(Call& call, const Array& keys, const Array& values) {
  if (!call.reading.initializes) call.refuse("a table that a call changes");
  if (keys.size() != values.size()) fail("it has {} keys and {} values", keys.size(), values.size());
  table_at(call) = {keys.reshaped({keys.size()}), values.reshaped({keys.size()})};
}

std::vector<std::string> parts_of(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Array column_of(Call& call, std::vector<std::string> lines, std::int64_t column, DType dtype) {
  for (std::int64_t i = 0; i < std::ssize(lines) && column != kWholeLine; ++i) {
    const std::vector<std::string> cells = parts_of(lines[i], call.node.text("delimiter", "\t")[0]);
    if (column < kLineNumber || column >= std::ssize(cells))
      fail("line {} of its file has no column {}", i + 1, column);
    lines[i] = column == kLineNumber ? std::to_string(i + call.integer("offset", 0)) : cells[column];
  }
  const Value texts = call.builder.constant(Array::from_texts({std::ssize(lines)}, lines));
  return call.reading.constant(call.builder.cast(texts, dtype), "a column of its file");
}

Results fill_from_file(Call& call) {
  const std::string name = text_of(std::filesystem::path(call.text(1)).filename());
  const std::string path = path_beside(path_beside(call.reading.contents.model.variables, "../assets/."), name);
  if (call.reading.options.on_file) call.reading.options.on_file(path);
  std::string text = read_file(path);
  std::erase(text, '\r');
  if (text.ends_with('\n')) text.pop_back();
  std::vector<std::string> lines = parts_of(text, '\n');
  const std::int64_t wanted = call.integer("vocab_size", -1);
  if (wanted > std::ssize(lines)) fail("'{}' has {} lines, and should have {}", name, lines.size(), wanted);
  if (wanted > 0) lines.resize(wanted);
  const auto [keys, values] = table_at(call);
  fill_table(call, column_of(call, lines, call.integer("key_index"), keys.dtype()),
             column_of(call, lines, call.integer("value_index"), values.dtype()));
  return {};
}

}  // namespace

void add_table_operators(OperatorTable& table) {
  table.add("HashTableV2 MutableHashTableV2", declare_table);
  table.add_effect("LookupTableImportV2 InitializeTableV2", 0, [](Call& call) {
    fill_table(call, call.constant(1), call.constant(2));
    return Results();
  });
  table.add_effect("InitializeTableFromTextFileV2", 0, fill_from_file);
  table.add("LookupTableSizeV2", [](Call& call) { return call.builder.size(table_at(call).first.size()); });
  table.add("LookupTableFindV2", [](Call& call) {
    const auto& [keys, values] = table_at(call);
    return ops::look_up(call.builder, call.tensor(1), keys, call.builder.constant(values), call.tensor(2));
  });
}

}  // namespace ingot::tensorflow
