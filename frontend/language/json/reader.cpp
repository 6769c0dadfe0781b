#include "frontend/language/json/reader.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/registry.h"
#include "frontend/common/trainable.h"
#include "frontend/language/json/document.h"
#include "frontend/language/json/json.h"
#include "frontend/language/text/expression_parser.h"
#include "frontend/language/text/unit.h"

namespace ingot::json {
namespace {

using namespace text;
using Kind = Expression::Kind;

// An element and the way to it. The pointer is spelled out only when it is needed.
struct Place {
  const Element& element;
  const Place* parent = nullptr;

  std::string pointer() const {
    if (parent == nullptr) return {};
    const Element& holder = parent->element;
    const bool keyed = holder.kind == Element::Kind::object;
    return pointer_to(parent->pointer(), keyed ? element.key : std::to_string(&element - holder.items.data()));
  }
};

std::string describe(const Element& element) {
  if (element.kind == Element::Kind::number) return to_string(element.number);
  constexpr const char* kNames[] = {"null", "", "a string", "a list", "an object"};
  return kNames[static_cast<int>(element.kind)];
}

bool is_flag(const Element& element) {
  return element.kind == Element::Kind::number && element.number.kind == Number::Kind::boolean;
}

// In JSON 3.0 is an integer, and some writers spell every number so.
Number whole_if_possible(const Number& number) {
  const bool whole =
      number.kind == Number::Kind::real && std::abs(number.real) < 0x1p53 && number.real == std::floor(number.real);
  return whole ? Number::of_integer(static_cast<std::int64_t>(number.real)) : number;
}

class Reader {
 public:
  explicit Reader(Source& source) : source_(source) {}

  Program program(const Place& root) {
    expect(root, root.element.kind == Element::Kind::object, "an object with the keys 'ingot' and 'graphs'");
    // The version comes first, since a newer file may have keys that this release does not know.
    const Place version = required(root, "ingot");
    const Number number = whole_if_possible(version.element.number);
    expect(version, version.element.kind == Element::Kind::number && number.as_integer() > 0, "the format version, 1");
    check_version(source_, position(version), number.magnitude);
    check_keys(root, {"$schema", "ingot", "imports", "constants", "variables", "graphs"});
    Program result;
    for_each(root, "imports", [&](const Place& import) {
      check_keys(import, {"name", "file", "trainable"});
      result.imports.push_back(
          {position(import), string(required(import, "file")), string(required(import, "name")), trainable(import)});
    });
    for_each(root, "constants", [&](const Place& constant) {
      check_keys(constant, {"name", "dtype", "shape", "value", "file", "key"});
      result.declarations.push_back({Declaration::Kind::constant, target(constant), array_value(constant)});
    });
    for_each(root, "variables", [&](const Place& variable) {
      check_keys(variable, {"name", "dtype", "shape", "value", "file", "key", "initializer", "trainable"});
      const auto kind = flag(variable, "trainable") ? Declaration::Kind::parameter : Declaration::Kind::variable;
      const bool is_drawn = variable.element.find("initializer") != nullptr;
      result.declarations.push_back({kind, target(variable), is_drawn ? initializer(variable) : array_value(variable)});
    });
    required(root, "graphs");
    for_each(root, "graphs", [&](const Place& place) { result.graphs.push_back(graph(place)); });
    return result;
  }

 private:
  Position position(const Place& place) { return source_.add_pointer(place.pointer()); }

  void expect(const Place& place, bool holds, std::string_view wanted) {
    if (!holds)
      source_.refuse(position(place), fmt::format("expected {}, but found {}", wanted, describe(place.element)));
  }

  void check_keys(const Place& place, const std::vector<std::string>& keys) {
    expect(place, place.element.kind == Element::Kind::object, "an object");
    for (const Element& item : place.element.items) {
      if (std::find(keys.begin(), keys.end(), item.key) != keys.end()) continue;
      std::string hint = suggest(item.key, keys);
      if (hint.empty()) {
        hint = "the keys here are";
        for (const std::string& key : keys) hint += " '" + key + "'";
      }
      source_.refuse(position({item, &place}), fmt::format("unknown key '{}'", item.key), hint);
    }
  }

  Place required(const Place& place, std::string_view key) {
    const Element* found = place.element.find(key);
    if (found == nullptr) {
      source_.refuse(position(place), fmt::format("the key '{}' is missing", key),
                     key == "ingot" ? R"(a JSON graph begins with its format version: {"ingot": 1, ...})" : "");
    }
    return {*found, &place};
  }

  const std::string& string(const Place& place) {
    expect(place, place.element.kind == Element::Kind::string, "a string");
    return place.element.text;
  }

  bool flag(const Place& place, std::string_view key) {
    const Element* found = place.element.find(key);
    if (found != nullptr) expect({*found, &place}, is_flag(*found), "true or false");
    return found != nullptr && found->number.magnitude != 0;
  }

  // Visits the items of a list that may be left out.
  void for_each(const Place& place, std::string_view key, const std::function<void(const Place&)>& visit) {
    const Element* found = place.element.find(key);
    if (found == nullptr) return;
    const Place list{*found, &place};
    expect(list, found->kind == Element::Kind::array, "a list");
    for (const Element& item : found->items) visit({item, &list});
  }

  std::vector<std::string> trainable(const Place& import) {
    std::vector<std::string> names;
    const Element* given = import.element.find("trainable");
    if (given == nullptr) return names;
    expect({*given, &import}, is_flag(*given) || given->kind == Element::Kind::array, "true, false or a list of names");
    if (!is_flag(*given)) {
      for_each(import, "trainable", [&](const Place& item) { names.push_back(string(item)); });
    } else if (flag(import, "trainable")) {
      names.emplace_back(kEveryWeight);
    }
    return names;
  }

  Expression name(const Place& place) { return {Kind::name, position(place), string(place)}; }

  // Numbers, and lists of them. A string is a size if `sizes` is set, and otherwise a number that JSON lacks.
  Expression numbers(const Place& place, bool sizes, Position at, int depth = 0) {
    const Element& element = place.element;
    if (element.kind == Element::Kind::number) {
      return {Kind::number, at, {}, {}, sizes ? whole_if_possible(element.number) : element.number};
    }
    if (element.kind == Element::Kind::string && sizes) return parse_expression(source_, element.text, position(place));
    if (element.kind == Element::Kind::string) {
      const std::optional<Number> number = parse_number(element.text);
      expect(place, number && number->kind != Number::Kind::boolean, R"(a number, or "inf", "-inf" or "nan")");
      return {Kind::number, at, {}, {}, *number};
    }
    expect(place, element.kind == Element::Kind::array && depth < kLargestRank, sizes ? "a size" : "a number");
    Expression list{Kind::list, at};
    list.operands.reserve(element.items.size());
    for (const Element& item : element.items) list.operands.push_back(numbers({item, &place}, sizes, at, depth + 1));
    return list;
  }

  Expression strings(const Place& place, int depth = 0) {
    if (place.element.kind != Element::Kind::array || depth == kLargestRank)
      return {Kind::string, position(place), string(place)};
    Expression list{Kind::list, position(place)};
    for (const Element& item : place.element.items) list.operands.push_back(strings({item, &place}, depth + 1));
    return list;
  }

  std::optional<TypeSyntax> type(const Place& place) {
    if (place.element.find("dtype") == nullptr && place.element.find("shape") == nullptr) return {};
    const Place dtype = required(place, "dtype");
    TypeSyntax result{dtype_named(source_, position(dtype), string(dtype))};
    required(place, "shape");
    for_each(place, "shape", [&](const Place& axis) {
      const bool open = axis.element.kind == Element::Kind::null;
      result.shape.push_back(open ? Expression{Kind::open_size, position(axis)} : numbers(axis, true, position(axis)));
    });
    return result;
  }

  // A name, or an object with a name and perhaps a type.
  Target target(const Place& place) {
    if (place.element.kind == Element::Kind::string) return {name(place), {}, true};
    return {{Kind::name, position(place), string(required(place, "name"))}, type(place), true};
  }

  std::vector<Target> targets(const Place& place, std::string_view key) {
    std::vector<Target> result;
    for_each(place, key, [&](const Place& item) {
      if (item.element.kind != Element::Kind::string) check_keys(item, {"name", "dtype", "shape"});
      result.push_back(target(item));
    });
    return result;
  }

  Expression array_value(const Place& place) {
    const bool in_file = place.element.find("file") != nullptr;
    if (in_file == (place.element.find("value") != nullptr) || (!in_file && place.element.find("key") != nullptr)) {
      source_.refuse(position(place), "an array has either a 'value', or a 'file' and perhaps a 'key'");
    }
    if (!in_file) {
      const bool has_strings = string(required(place, "dtype")) == name_of(DType::string);
      const Place value = required(place, "value");
      return has_strings ? strings(value) : numbers(value, false, position(value));
    }
    Expression load{Kind::node, position(required(place, "file")), "load"};
    for (const char* key : {"file", "key"}) {
      if (place.element.find(key) != nullptr)
        load.operands.push_back({Kind::string, load.position, string(required(place, key))});
    }
    return load;
  }

  // What a string in an attribute means depends on the parameter.
  Expression attribute(const Place& place, const std::string& op_name) {
    using Wanted = Parameter::Kind;
    const Operator* op = find_operator(op_name);
    const Parameter* parameter = op != nullptr ? op->find_parameter(place.element.key) : nullptr;
    const Wanted kind = parameter != nullptr ? parameter->kind : op_name == "if" ? Wanted::size_lists : Wanted::text;
    const Position at = position(place);
    Expression value{Kind::none, at};
    if (place.element.kind == Element::Kind::string && (kind == Wanted::text || kind == Wanted::dtype)) {
      value = {Kind::string, at, place.element.text};
    } else if (place.element.kind != Element::Kind::null) {
      value = numbers(place, kind != Wanted::real && kind != Wanted::tensor, at);
    }
    return make_expression(Kind::keyword, at, place.element.key, std::move(value));
  }

  // A node whose result is the variable's first value.
  Expression initializer(const Place& variable) {
    const Place place = required(variable, "initializer");
    for (const char* key : {"value", "file", "key"}) {
      if (variable.element.find(key) != nullptr)
        source_.refuse(position(place), fmt::format("a variable has either an 'initializer' or a '{}'", key));
    }
    check_keys(place, {"op", "inputs", "attributes"});
    required(variable, "dtype");
    return std::move(node(place).values[0]);
  }

  Statement constant_node(const Place& node, Statement statement) {
    const Place attributes = required(node, "attributes");
    check_keys(attributes, {"value"});
    const Place value = required(attributes, "value");
    check_keys(value, {"dtype", "shape", "value", "file", "key"});
    const Element* inputs = node.element.find("inputs");
    if (statement.targets.size() != 1 || (inputs != nullptr && !inputs->items.empty())) {
      source_.refuse(statement.position, "a constant has no inputs and one output");
    }
    if (std::optional<TypeSyntax> declared = type(value)) statement.targets[0].type = std::move(declared);
    statement.values.push_back(array_value(value));
    return statement;
  }

  Statement node(const Place& place) {
    const bool calls = place.element.find("call") != nullptr;
    check_keys(place, calls ? std::vector<std::string>{"call", "graph", "inputs", "outputs"}
                            : std::vector<std::string>{"op", "inputs", "attributes", "outputs", "regions"});
    Statement statement{Statement::Kind::assign, position(place), targets(place, "outputs")};
    Expression call{calls ? Kind::call : Kind::node, statement.position,
                    string(required(place, calls ? "call" : "op"))};
    if (!calls && call.text == "constant") return constant_node(place, std::move(statement));
    if (place.element.find("graph") != nullptr) {
      call = make_expression(Kind::method, call.position, string(required(place, "graph")),
                             Expression{Kind::name, call.position, call.text});
    }
    for_each(place, "inputs", [&](const Place& input) {
      const Element::Kind kind = input.element.kind;
      call.operands.push_back(kind == Element::Kind::string ? name(input)
                              : kind == Element::Kind::null ? Expression{Kind::none, call.position}
                                                            : numbers(input, false, position(input)));
    });
    if (const Element* found = place.element.find("attributes")) {
      const Place attributes{*found, &place};
      expect(attributes, found->kind == Element::Kind::object, "an object");
      for (const Element& item : found->items) call.operands.push_back(attribute({item, &attributes}, call.text));
    }
    if (!calls && (call.text == "if" || call.text == "while" || call.text == "kernel")) {
      const Place regions = required(place, "regions");
      expect(regions, regions.element.kind == Element::Kind::object, "an object");
      statement.kind = Statement::Kind::nested;
      for (const Element& item : regions.element.items) statement.bodies.push_back(region({item, &regions}));
    } else if (place.element.find("regions") != nullptr) {
      source_.refuse(position(required(place, "regions")), fmt::format("'{}' takes no regions", call.text),
                     "only if, while and kernel do");
    }
    statement.values.push_back(std::move(call));
    return statement;
  }

  Body body(const Place& place, std::string title) {
    Body result{position(place), std::move(title), targets(place, "inputs")};
    for_each(place, "nodes", [&](const Place& item) { result.statements.push_back(node(item)); });
    result.results.emplace();
    return result;
  }

  Body region(const Place& place) {
    check_keys(place, {"inputs", "nodes", "outputs"});
    Body result = body(place, place.element.key);
    for_each(place, "outputs", [&](const Place& output) { result.results->push_back(name(output)); });
    return result;
  }

  GraphSyntax graph(const Place& place) {
    check_keys(place, {"name", "private", "inputs", "nodes", "outputs"});
    GraphSyntax result{flag(place, "private"), body(place, string(required(place, "name")))};
    required(place, "outputs");
    for_each(place, "outputs", [&](const Place& output) {
      if (output.element.kind != Element::Kind::string) check_keys(output, {"name", "from", "dtype", "shape"});
      result.outputs.push_back(target(output));
      const bool renamed = output.element.find("from") != nullptr;
      result.body.results->push_back(renamed ? name(required(output, "from")) : result.outputs.back().place);
    });
    return result;
  }

  Source& source_;
};

}  // namespace

Program read_program(Source& source) {
  const Element document = parse_document(source);
  return Reader(source).program({document});
}

}  // namespace ingot::json

namespace ingot {

Module parse_json(std::string_view source, const ReadOptions& options, const std::string& path) {
  text::Source decoded(path, source);
  text::Program program = json::read_program(decoded);
  return text::build_module(std::move(decoded), std::move(program), options);
}

}  // namespace ingot
