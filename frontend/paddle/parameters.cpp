#include "frontend/paddle/parameters.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/common/protobuf.h"

namespace ingot::paddle {
namespace {

class Records {
 public:
  explicit Records(Bytes file) : file_(std::move(file)), rest_(file_.view) {}

  bool at_end() const { return rest_.empty(); }

  // A version, the levels of a nested tensor, another version, a TensorDesc, and the elements.
  Array next() {
    if (number<std::uint32_t>() != 0) throw protozero::exception();
    for (auto levels = number<std::uint64_t>(); levels > 0; --levels) take(number<std::uint64_t>());
    if (number<std::uint32_t>() != 0) throw protozero::exception();
    const std::string_view description = take(number<std::uint32_t>());
    const std::optional<DType> dtype = dtype_numbered(protobuf::find_integer(description, 1));
    const Ints shape = protobuf::all_integers(description, 2);
    if (!dtype || std::ssize(shape) > kLargestRank) fail("a parameter has a type that Ingot does not have");
    return array_from_bytes(*dtype, shape, file_.part(take(element_count(shape) * size_of(*dtype))));
  }

 private:
  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw protozero::end_of_buffer_exception();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <typename T>
  T number() {
    T value = 0;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  Bytes file_;
  std::string_view rest_;
};

[[noreturn]] void refuse_parameters(const std::string& why) {
  throw Error("these are the parameters of another model: " + why,
              "use the .pdiparams file that was saved with the program");
}

Role role_of(const Operation& operation, const std::string& input) {
  static const std::set<std::string_view> kLayers = {"matmul", "mul",       "linear_v2", "bmm", "addmm",
                                                     "einsum", "embedding", "prelu",     "rnn"};
  static const std::set<std::string_view> kArithmetic = {
      "add",       "subtract", "multiply", "divide", "reshape",      "unsqueeze", "expand", "concat",
      "transpose", "cast",     "tile",     "gather", "index_select", "slice",     "assign", "scale"};
  const std::string& op = operation.op;
  if (op.ends_with("_norm")) return input == "mean" || input == "variance" ? Role::data : Role::parameter;
  if (kLayers.contains(op) || op.find("conv") != std::string::npos) return Role::parameter;
  return kArithmetic.contains(op) ? Role::arithmetic : Role::setting;
}

void find_uses(const Operations& operations, std::map<std::size_t, StoredTensor>& stored,
               std::map<std::size_t, Role>& roles) {
  for (const Operation& operation : operations) {
    for (const auto& [input, variables] : operation.inputs) {
      for (const std::size_t variable : variables)
        roles[variable] = std::max(roles[variable], role_of(operation, input));
    }
    for (const std::size_t variable : operation.outputs.empty() ? Variables() : operation.outputs[0]) {
      if (stored.contains(variable)) stored[variable].is_state = true;
    }
    for (const Operations& block : operation.blocks) find_uses(block, stored, roles);
  }
}

}  // namespace

std::map<std::size_t, StoredTensor> read_parameters(const Program& program, const std::string& path,
                                                    const ModelRequest& request) try {
  std::map<std::string, Variables> named;
  for (std::size_t i = 0; i < program.variables.size(); ++i) {
    if (program.variables[i].is_stored) named[program.variables[i].name].push_back(i);
  }
  if (named.empty()) return {};
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    throw Error("the program's parameters are missing",
                "put the .pdiparams file that was saved with it here, under this name");
  if (request.options.on_file) request.options.on_file(path);
  Records records(map_file(path));
  std::map<std::size_t, StoredTensor> stored;
  for (const auto& [name, variables] : named) {
    // The state of a recurrent layer's dropout is unused. save_inference_model stores it, and jit.save does not.
    if (name.ends_with("__non_persistable")) {
      if (!records.at_end() && Records(records).next().dtype() == DType::u8) records.next();
      continue;
    }
    if (records.at_end()) refuse_parameters(fmt::format("there are fewer than the program's {}", named.size()));
    const Array value = records.next();
    for (const std::size_t variable : variables) {
      const Declared& declared = program.variables[variable];
      const auto fits = [](std::int64_t wanted, std::int64_t size) { return wanted < 0 || wanted == size; };
      if (declared.dtype != value.dtype() || !declared.shape ||
          !std::ranges::equal(*declared.shape, value.shape(), fits))
        refuse_parameters(fmt::format("'{}' has the shape {}, not {}", name, to_string(declared.shape.value_or(Ints())),
                                      to_string(value.type())));
      stored[variable] = {name, value};
    }
  }
  if (!records.at_end()) refuse_parameters(fmt::format("there are more than the program's {}", named.size()));
  std::map<std::size_t, Role> roles;
  find_uses(program.operations, stored, roles);
  for (auto& [variable, tensor] : stored) {
    if (!is_float(tensor.value.dtype()) || !request.for_training) continue;
    // Paddle names a layer's bias so.
    const bool is_bias = roles[variable] == Role::arithmetic && tensor.name.find(".b_") != std::string::npos;
    const Role role = is_bias ? Role::bias : roles[variable];
    classify(tensor, tensor.name, program.variables[variable].is_trainable ? role : std::min(role, Role::data));
  }
  return stored;
} catch (const protozero::exception&) {
  throw Error("the parameter file is damaged or cut short", "copy it again, or save the model again",
              file_location(path));
} catch (const Error& error) {
  throw error.at(file_location(path));
}

}  // namespace ingot::paddle
