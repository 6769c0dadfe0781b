// The JSON format, whose keys are in paddle/fluid/pir/serialize_deserialize/include/schema.h.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "compiler/support/mapped.h"
#include "frontend/paddle/operators.h"

namespace ingot::paddle {
namespace {

using Json = nlohmann::json;

// The patches up to this version only widen attributes, and add some whose defaults keep the old meaning.
constexpr std::int64_t kNewestVersion = 4;

const Json::array_t& list_in(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const std::string& text_in(const Json& json) { return json.get_ref<const std::string&>(); }

std::int64_t integer_in(const Json& json) {
  if (!json.is_number_integer()) fail_on_damage("a number is not whole");
  return json.get<std::int64_t>();
}

void read_argument(const Json& json, Argument& argument) {
  if (json.is_array()) {
    for (const Json& item : json) read_argument(item, argument);
  } else if (json.is_object() && json.contains("VD")) {
    const std::string& word = text_in(json["VD"]);
    argument.add_real(word == "NaN" ? std::nan("") : word == "INF" ? HUGE_VAL : -HUGE_VAL);
  } else if (json.is_object()) {
    if (json.contains("D")) read_argument(json["D"], argument);
  } else if (json.is_string()) {
    argument.text = text_in(json);
  } else if (json.is_number_float()) {
    argument.add_real(json.get<double>());
  } else if (!json.is_null()) {
    argument.add_integer(json.is_boolean() ? std::int64_t{json.get<bool>()} : integer_in(json));
  }
}

std::map<std::string, Argument, std::less<>> arguments_in(const Json& op, const char* key) {
  std::map<std::string, Argument, std::less<>> arguments;
  if (!op.contains(key)) return arguments;
  for (const Json& attribute : list_in(op[key]))
    read_argument(attribute.at("AT"), arguments[text_in(attribute.at("N"))]);
  return arguments;
}

Operation copy_of(Variables from, Variables to) {
  if (from.size() != to.size()) fail_on_damage("a region has the wrong number of results");
  return {kCopy, "yield", {}, {{"x", std::move(from)}}, {std::move(to)}};
}

class JsonReader {
 public:
  Program read(const Json& document) {
    const std::int64_t version = integer_in(document.at("base_code").at("version"));
    if (version > kNewestVersion) {
      throw Error(fmt::format("the program has version {} of Paddle's format, and this Ingot reads up to {}", version,
                              kNewestVersion),
                  "use a newer release of Ingot, or save it with an older Paddle");
    }
    read_block(block_in(document.at("program"), 0), program_.operations, 0);
    std::ranges::stable_sort(fetches_, {}, &std::pair<std::int64_t, Fetch>::first);
    program_.fetches = mapped(fetches_, &std::pair<std::int64_t, Fetch>::second);
    return std::move(program_);
  }

 private:
  static const Json& block_in(const Json& op, std::size_t region) {
    return op.at("regions").at(region).at("blocks").at(0);
  }

  std::size_t declare(const std::string& name, const Json& type) {
    Declared declared{name};
    const std::string& kind = text_in(type.at("#"));
    declared.is_array = kind.ends_with("tensor_array");
    if (kind == "0.t_dtensor") {
      declared.dtype = dtype_named(text_in(type.at("D").at(0).at("#")));
      declared.shape = mapped(list_in(type.at("D").at(1)), integer_in);
    }
    program_.variables.push_back(std::move(declared));
    return program_.variables.size() - 1;
  }

  // A value of a vector type is several variables.
  Variables define(const Json& value, const char* key, const std::string& stem) {
    const std::int64_t id = integer_in(value.at(key));
    const Json& type = value.at("TT");
    const std::string name = fmt::format("{}_{}", stem, id);
    Variables variables;
    if (type.at("#") != "0.t_vec") return values_[id] = {declare(name, type)};
    for (const Json& each : list_in(type.at("D")))
      variables.push_back(declare(fmt::format("{}_{}", name, variables.size()), each));
    return values_[id] = variables;
  }

  Variables define_all(const Json& values, const char* key, const std::string& stem) {
    Variables all;
    for (const Json& value : list_in(values)) std::ranges::copy(define(value, key, stem), std::back_inserter(all));
    return all;
  }

  Variables value_at(const Json& operand) const {
    const std::int64_t id = integer_in(operand.at("%"));
    if (id != 0 && !values_.contains(id)) fail_on_damage(fmt::format("nothing defines the value {}", id));
    return id == 0 ? Variables() : values_.at(id);
  }

  Variables all_operands(const Json& op) const {
    constexpr std::size_t kMostOperands = 1 << 16;
    Variables all;
    for (const Json& operand : list_in(op.at("I"))) {
      std::ranges::copy(value_at(operand), std::back_inserter(all));
      if (all.size() > kMostOperands) fail("an operation has more than {} operands", kMostOperands);
    }
    return all;
  }

  // Returns what the block yields.
  Variables read_block(const Json& block, Operations& operations, int depth) {
    if (depth > kDeepestBlock) fail("its blocks are nested more than {} deep", kDeepestBlock);
    for (const Json& op : list_in(block.at("ops"))) {
      const std::string& name = text_in(op.at("#"));
      if (name == "2.yield") return all_operands(op);
      if (name == "1.if") {
        read_branch(op, operations, depth);
      } else if (name == "1.while") {
        read_loop(op, operations, depth);
      } else if (!read_plumbing(name, op)) {
        operations.push_back(read_operation(name.starts_with("1.") ? name.substr(2) : name, op));
      }
    }
    return {};
  }

  void read_parameter(const Json& op) {
    Declared& declared = program_.variables[define(op.at("O"), "%", {}).at(0)];
    declared.name = text_in(op.at("A").at(3));
    declared.is_stored = true;
    // Whether it is persistable, stops gradients and is trainable.
    const Json::array_t* flags = op.contains("OA") ? &list_in(op["OA"]) : nullptr;
    declared.is_trainable = flags == nullptr || flags->size() < 3 || (*flags)[2] != 0;
  }

  // Returns whether the operation is one that only names values.
  bool read_plumbing(const std::string& name, const Json& op) {
    const auto result = [&](std::size_t i) -> Variables& { return values_[integer_in(op.at("O").at(i).at("%"))]; };
    if (name == "p") {
      read_parameter(op);
    } else if (name == "0.combine") {
      result(0) = all_operands(op);
    } else if (name == "0.split") {
      const Variables all = all_operands(op);
      for (std::size_t i = 0; i < all.size(); ++i) result(i) = {all[i]};
    } else if (name == "0.slice") {
      result(0) = {all_operands(op).at(arguments_in(op, "A")["index"].integers.at(0))};
    } else if (name == "1.data" || name == "1.feed") {
      program_.feeds.push_back(define(op.at("O").at(0), "%", {}).at(0));
      program_.variables[program_.feeds.back()].name = arguments_in(op, "A")["name"].text;
    } else if (name == "1.fetch") {
      auto arguments = arguments_in(op, "A");
      fetches_.push_back({arguments["col"].integers.at(0), {arguments["name"].text, all_operands(op).at(0)}});
    } else {
      return name == "0.shadow_output";
    }
    return true;
  }

  Operation read_operation(const std::string& name, const Json& op) {
    const bool is_in_place = name.ends_with('_');
    Operation operation{name.substr(0, name.size() - (is_in_place ? 1 : 0)), name, {}, {}, {}, arguments_in(op, "A")};
    const Operator* row = find_operator(operation.op);
    const Json::array_t& operands = list_in(op.at("I"));
    if (row != nullptr && operands.size() > row->inputs.size())
      fail_on_damage(fmt::format("{} has too many operands", name));
    for (std::size_t i = 0; i < operands.size(); ++i)
      operation.inputs[row != nullptr ? row->inputs[i] : std::to_string(i)] = value_at(operands[i]);
    for (const Json& result : list_in(op.at("O"))) operation.outputs.push_back(define(result, "%", operation.op));
    const std::string own = operation.outputs.empty() || operation.outputs[0].empty()
                                ? name
                                : program_.variables[operation.outputs[0][0]].name;
    operation.layer = operation.attributes["struct_name"].text + own;
    // These leave their first operand's elements as they were.
    static const std::set<std::string_view> kKeepers = {"batch_norm", "flatten",   "reshape",
                                                        "squeeze",    "unsqueeze", "sync_batch_norm"};
    if (is_in_place && !kKeepers.contains(operation.op) && !operation.outputs.empty()) {
      const Variables changed = value_at(operands.at(operation.op == "assign_out" ? 1 : 0));
      values_[integer_in(op["O"][0].at("%"))] = operation.outputs[0] = changed;
    }
    return operation;
  }

  void read_branch(const Json& op, Operations& operations, int depth) {
    Operation branch{kIf, kIf, {}, {{"condition", value_at(op.at("I").at(0))}}};
    const Variables results = define_all(op.at("O"), "%", kIf);
    for (std::size_t side = 0; side < 2; ++side) {
      Operations& block = branch.blocks.emplace_back();
      if (list_in(op.at("regions").at(side).at("blocks")).empty()) continue;
      const Variables given = read_block(block_in(op, side), block, depth + 1);
      block.push_back(copy_of(given, results));
    }
    branch.layer = results.empty() ? kIf : program_.variables[results[0]].name;
    operations.push_back(std::move(branch));
  }

  void read_loop(const Json& op, Operations& operations, int depth) {
    const Json& block = block_in(op, 0);
    const Variables initial = all_operands(op), arguments = define_all(block.at("args"), "#", "argument");
    program_.variables.push_back({"goes_on"});
    Variables carried = arguments;
    carried.insert(carried.begin(), program_.variables.size() - 1);
    operations.push_back(copy_of(initial, carried));
    Operation loop{kWhile, kWhile, {}, {{"condition", {carried[0]}}}, {}, {}, {{}}};
    const Variables next = read_block(block, loop.blocks[0], depth + 1), results = define_all(op.at("O"), "%", kWhile);
    loop.blocks[0].push_back(copy_of(next, carried));
    loop.layer = results.empty() ? kWhile : program_.variables[results[0]].name;
    operations.push_back(std::move(loop));
    operations.push_back(copy_of(arguments, results));
    // An array is changed in place, so the one that went in is the one that comes out.
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (program_.variables[arguments[i]].is_array) operations.push_back(copy_of({arguments[i]}, {initial[i + 1]}));
    }
  }

  Program program_;
  std::map<std::int64_t, Variables> values_;
  std::vector<std::pair<std::int64_t, Fetch>> fetches_;  // By their columns.
};

}  // namespace

Program parse_json_program(std::string_view text) try {
  // A block takes six levels, and an attribute a few more.
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 8 * kDeepestBlock) fail("its JSON is nested more than {} deep", 8 * kDeepestBlock);
    return true;
  };
  return JsonReader().read(Json::parse(text, limit_depth));
} catch (const Json::exception& error) {
  fail_on_damage(printable(error.what()));
} catch (const std::out_of_range&) {
  fail_on_damage("an operation lacks an operand or an attribute");
}

}  // namespace ingot::paddle
