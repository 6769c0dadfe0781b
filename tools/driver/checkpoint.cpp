#include "tools/driver/checkpoint.h"

#include <filesystem>

#include "codegen/generate.h"
#include "frontend/arrays/packing.h"
#include "frontend/common/scratch.h"
#include "runtime/formats/checkpoint_format.h"
#include "runtime/os/durable_file.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
namespace runtime = ingot_runtime;

// A name that the format or C cannot hold is written in hexadecimal.
std::string tensor_name(const std::string& variable) {
  constexpr std::string_view kPrefix = "ingot.hex.";
  if (is_safetensors_name(variable) && variable.find('\0') == std::string::npos && !variable.starts_with(kPrefix))
    return variable;
  std::string name(kPrefix);
  for (const unsigned char byte : variable) name += fmt::format("{:02x}", byte);
  return name;
}

// The parameter's name if `name` is that of an optimiser's state, and otherwise nothing.
std::string parameter_of(const std::string& name) {
  return name.substr(0, runtime::parameter_name_length(name.data(), name.size()));
}

std::vector<NamedArray> tensors_of(const std::vector<Variable>& variables) {
  return mapped(variables, [](const Variable& each) { return NamedArray{tensor_name(each.name), each.initial}; });
}

// The header, with room for the checksums.
struct Header {
  Header(const std::vector<NamedArray>& tensors, Metadata metadata) {
    metadata.insert_or_assign(runtime::kCheckpointVersionKey, std::string(runtime::kCheckpointVersion));
    metadata.insert_or_assign(runtime::kChecksumsKey, std::string(tensors.size() * runtime::Checksum::kLength, '0'));
    layout = lay_out_safetensors(tensors, metadata);
    const std::string key = fmt::format(R"("{}":")", runtime::kChecksumsKey);
    checksums_at = layout.header.find(key) + key.size();
  }

  SafetensorsLayout layout;
  std::size_t checksums_at;
};

runtime::Checksum checksum_of(const std::string& name, const Array& file_data) {
  return {name.c_str(), file_data.data(), static_cast<std::size_t>(file_data.byte_count())};
}

void require_checksum(const Checkpoint& checkpoint, const NamedArray& tensor) {
  const auto entries = checkpoint.metadata.find(runtime::kChecksumsKey);
  if (entries == checkpoint.metadata.end()) return;
  if (!checksum_of(tensor.name, safetensors_data(tensor.array))
           .contradicts(entries->second.data(), entries->second.size()))
    return;
  throw Error(fmt::format("the checkpoint's tensor '{}' fails its checksum", tensor.name),
              fmt::format("the file is damaged; if you changed it on purpose, leave out the metadata '{}'",
                          runtime::kChecksumsKey));
}

// Elements of under a byte may come in the wider type that stands in for them.
Array fitted(const NamedArray& tensor, const Array& declared) {
  const Array& found = tensor.array;
  if (found.shape() != declared.shape() || safetensors_dtype(found) != safetensors_dtype(declared)) {
    throw Error(fmt::format("the checkpoint's tensor '{}' is {}, but the model's is {}", tensor.name,
                            to_string(found.type()), to_string(declared.type())),
                "give a checkpoint of this model");
  }
  Array value = with_dtype(found, declared.dtype());
  if (value.dtype() != found.dtype() && with_dtype(value, found.dtype()) != found)
    fail("the checkpoint's tensor '{}' has a value outside {}", tensor.name, name_of(declared.dtype()));
  return value;
}

std::vector<Variable> restored(const Checkpoint& checkpoint, std::vector<Variable> variables,
                               const Leniency& leniency) {
  std::map<std::string, Variable*> known;
  for (Variable& variable : variables) known[tensor_name(variable.name)] = &variable;
  const std::set<std::string> state = optimiser_state(variables);
  std::set<std::string> found;
  bool has_state = false;
  for (const NamedArray& tensor : checkpoint.tensors) {
    if (const auto match = known.find(tensor.name); match != known.end()) {
      Variable& variable = *match->second;
      variable.initial = fitted(tensor, variable.initial);
      require_checksum(checkpoint, tensor);
      found.insert(variable.name);
      has_state = has_state || (state.contains(variable.name) && !leniency.optional.contains(variable.name));
      continue;
    }
    const std::string parameter = parameter_of(tensor.name);
    const bool is_spare =
        runtime::is_random_state(tensor.name.c_str()) || (!parameter.empty() && known.contains(parameter));
    // A statistic that was once trained as a param has left its optimiser's state.
    const bool is_retired = !parameter.empty() && known.contains(parameter) && known[parameter]->optional;
    if (is_retired || (is_spare && !leniency.exact)) continue;
    const auto names = mapped(known, [](const auto& entry) { return entry.first; });
    const std::string nearest = suggest(tensor.name, names);
    throw Error(fmt::format("the checkpoint has a tensor '{}', which the model does not", tensor.name),
                nearest.empty() ? "give a checkpoint of this model" : nearest);
  }
  for (const Variable& variable : variables) {
    const bool starts_afresh =
        runtime::is_random_state(variable.name.c_str()) || (state.contains(variable.name) && !has_state);
    if (found.contains(variable.name) || variable.optional || leniency.optional.contains(variable.name)) continue;
    if (starts_afresh && !leniency.exact) continue;
    throw Error(fmt::format("the checkpoint has no tensor '{}'", tensor_name(variable.name)),
                "give a checkpoint of this model");
  }
  return variables;
}

void make_folder_for(const std::string& path) {
  std::error_code ignored;  // Making the file then fails, and says why.
  fs::create_directories(fs::path(path).parent_path(), ignored);
}

[[noreturn]] void fail_to_write(const std::string& path, const runtime::DurableFile& file) {
  throw Error(fmt::format("cannot write the checkpoint: {}", file.failure()), {}, file_location(path));
}

// The byte that a file has for each value of a type that it stores as another.
std::string codes_of(const Array& array) {
  const DType stored = safetensors_dtype(array);
  if (stored == array.dtype()) return {};
  Array values(array.dtype(), {1 << bits_of(array.dtype())});
  for (std::int64_t i = 0; i < values.size(); ++i) values.mutable_data()[i] = static_cast<std::byte>(i);
  return std::string(bytes_of(with_dtype(values, stored)));
}

}  // namespace

bool Checkpoint::is_ingots() const { return metadata.contains(runtime::kCheckpointVersionKey); }

Checkpoint read_checkpoint(const std::string& path) try {
  const Bytes file = map_replaceable_file(path);
  Metadata metadata = parse_safetensors_metadata(file);
  const auto version = metadata.find(runtime::kCheckpointVersionKey);
  if (version != metadata.end() && version->second != runtime::kCheckpointVersion) {
    throw Error(fmt::format("the checkpoint is in version {} of its format, and this Ingot reads version {}",
                            version->second, runtime::kCheckpointVersion),
                "use a newer Ingot");
  }
  require_whole_safetensors(file);
  return {path, parse_safetensors(file), std::move(metadata)};
} catch (const Error& error) {
  throw error.at(file_location(path));
}

void write_checkpoint(const std::string& path, const std::vector<Variable>& variables, Metadata metadata) {
  const std::vector<NamedArray> tensors = tensors_of(variables);
  const Header header(tensors, std::move(metadata));
  make_folder_for(path);
  remove_abandoned(text_of(fs::path(path).parent_path()));
  runtime::DurableFile file(path.c_str());
  file.append(header.layout.header.data(), header.layout.header.size());
  std::string checksums;
  for (const std::size_t index : header.layout.order) {
    const Array data = safetensors_data(tensors[index].array);
    file.append(data.data(), data.byte_count());
    checksums.append(checksum_of(tensors[index].name, data).text, runtime::Checksum::kLength);
  }
  file.write_at(header.checksums_at, checksums.data(), checksums.size());
  if (!file.commit()) fail_to_write(path, file);
}

void require_writable(const std::string& path) {
  make_folder_for(path);
  const runtime::DurableFile file(path.c_str());
  if (file.failure() != nullptr) fail_to_write(path, file);
}

std::set<std::string> tensor_names(const std::string& path) {
  std::set<std::string> names;
  for (const NamedArray& tensor : read_checkpoint(path).tensors) names.insert(tensor.name);
  return names;
}

std::set<std::string> optimiser_state(const std::vector<Variable>& variables) {
  std::set<std::string> parameters, state;
  for (const Variable& variable : variables) {
    if (variable.trainable && !variable.name.empty()) parameters.insert(variable.name);
  }
  for (const Variable& variable : variables) {
    if (!variable.trainable && parameters.contains(parameter_of(variable.name))) state.insert(variable.name);
  }
  return state;
}

void restore(const Checkpoint& checkpoint, std::vector<Variable>& variables, const Leniency& leniency) try {
  variables = restored(checkpoint, variables, leniency);
} catch (const Error& error) {
  throw error.at(file_location(checkpoint.path));
}

CheckpointLayout checkpoint_layout(const std::vector<Variable>& variables, const std::vector<Variable>& omitted) {
  const std::vector<NamedArray> tensors = tensors_of(variables);
  const Header header(tensors, {});
  const std::set<std::string> state = optimiser_state(variables);
  CheckpointLayout layout{header.layout.header, header.checksums_at};
  for (const std::size_t index : header.layout.order) {
    const auto& [name, array] = tensors[index];
    const DType dtype = safetensors_dtype(array);
    layout.tensors.push_back({name, std::string(safetensors_name_of(dtype)), array.shape(), index,
                              packed_byte_count(dtype, array.shape()), codes_of(array),
                              state.contains(variables[index].name),
                              variables[index].optional || runtime::is_random_state(name.c_str())});
  }
  for (const Variable& variable : omitted) layout.omitted.push_back(tensor_name(variable.name));
  return layout;
}

}  // namespace ingot
