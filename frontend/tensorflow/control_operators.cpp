// Calls, branches and loops.
#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ops/elementwise.h"
#include "frontend/common/branches.h"
#include "frontend/common/counted_loops.h"
#include "frontend/tensorflow/lists.h"

namespace ingot::tensorflow {
namespace {

using reader::Data;
using Branch = std::function<Items(bool is_then)>;

// Two for each item. They are left out where it has no tensor.
Data data_of(const Items& items) {
  Data data;
  for (const Item& item : items) {
    data.emplace_back(item.tensor).present = item.present;
    data.emplace_back(item.imaginary);
  }
  return data;
}

Items with_data(Items items, const Data& data) {
  for (std::size_t i = 0; i < items.size(); ++i)
    std::tie(items[i].tensor, items[i].present, items[i].imaginary) =
        std::tie(data[2 * i].tensor, data[2 * i].present, data[2 * i + 1].tensor);
  return items;
}

Items run_function(Call& call, const Function& function, const Items& arguments) {
  return Frame(call.reading, function).run(arguments);
}

// What leaves a region is a value, not a reference.
Items read_references(Call& call, Items items) {
  for (Item& item : items) {
    if (item.kind == Item::Kind::reference) item = read_variable(call.reading, item.text);
  }
  return items;
}

void require_one_kind(Call& call, const Item& a, const Item& b) {
  if (a.kind == Item::Kind::missing || b.kind == Item::Kind::missing) call.reading.refuse_missing();
  const bool are_alike = a.kind == b.kind && a.text == b.text && !a.imaginary == !b.imaginary &&
                         (a.kind != Item::Kind::list || (!a.tensor == !b.tensor && (a.tensor || a.length == b.length)));
  if (!are_alike || !a.shown.empty() || a.kind == Item::Kind::axes) call.refuse("a choice among strings or variables");
}

// The sizes, unless any means nothing outside a region.
std::optional<Shape> outside(const InnerSizes& inner, const std::optional<Shape>& sizes) {
  return sizes && std::ranges::none_of(*sizes, [&](const Dim& size) { return inner.appear_in(size); }) ? sizes
                                                                                                       : std::nullopt;
}

// A blank list has no type until something is put in it, perhaps in one branch, or in a loop's body.
class ListTypes {
 public:
  explicit ListTypes(Call& call) : call_(call) {}

  void learn(const std::function<Items()>& build) {
    call_.reading.trial([&] {
      const Items shown = build();
      InnerSizes inner;
      inner.note(call_.builder.open_blocks().back());
      for (std::size_t i = 0; i < shown.size(); ++i) {
        if (shown[i].kind != Item::Kind::list || !shown[i].tensor) continue;
        const Type element = element_type_of(shown[i]);
        if (!outside(inner, element.shape)) call_.refuse("a list whose elements may differ in shape");
        learnt_[i] = {element, outside(inner, shown[i].sizes)};
      }
      return Values();
    });
  }

  Items filled(Items items) const {
    for (const auto& [place, learnt] : learnt_) {
      if (place >= items.size() || !items[place].is_blank_list()) continue;
      if (items[place].length == 0) items[place].sizes = learnt.second;
      items[place] = with_element_type(call_.builder, items[place], learnt.first);
    }
    return items;
  }

 private:
  Call& call_;
  std::map<std::size_t, std::pair<Type, std::optional<Shape>>> learnt_;
};

Items choose(Call& call, Value condition, const Branch& run) {
  ListTypes lists(call);
  if (std::ranges::any_of(call.inputs, &Item::is_blank_list) && !condition.known()) {
    for (const bool is_then : {true, false}) lists.learn([&] { return run(is_then); });
  }
  std::optional<Items> sides[2];
  const std::size_t depth = call.builder.open_blocks().size();
  const auto joined = reader::if_else(call.reading, condition, [&](bool is_then) {
    if (call.builder.open_blocks().size() == depth) {  // It is the only one that can run.
      sides[is_then ? 0 : 1].reset();
      return data_of(sides[is_then ? 1 : 0].emplace(read_references(call, run(is_then))));
    }
    Items items = lists.filled(read_references(call, run(is_then)));
    InnerSizes inner;
    inner.note(call.builder.open_blocks().back());
    for (Item& item : items) item.sizes = outside(inner, item.sizes);
    return data_of(*(sides[is_then ? 1 : 0] = std::move(items)));
  });
  if (!std::holds_alternative<Data>(joined))
    call.reading.blame(
        {condition},
        Error(fmt::format("the branches of {} differ in rank, so its condition must be known when compiling",
                          call.node.op)));
  Items results = sides[1] ? *sides[1] : *sides[0];
  for (std::size_t i = 0; i < results.size() && sides[0] && sides[1]; ++i) {
    const Item& other = (*sides[0])[i];
    if (other.kind == Item::Kind::missing || results[i].kind == Item::Kind::missing) {
      results[i] = {};
      continue;
    }
    require_one_kind(call, results[i], other);
    if (results[i].kind == Item::Kind::optional && !results[i].tensor) results[i].sizes = other.sizes;
    if (other.tensor && results[i].sizes != other.sizes) results[i].sizes.reset();
  }
  return with_data(results, std::get<Data>(joined));
}

// A scalar is true unless it is zero, and any other tensor unless it is empty.
Value truth_of(Builder& builder, Value x) {
  return builder.cast(x.rank() == 0 ? x : builder.size(element_count(x.shape())), DType::boolean);
}

Items branch_on_condition(Call& call) {
  if (call.item(0).kind == Item::Kind::missing) return call.frame.give_up_on(call.node);
  const Items arguments(call.inputs.begin() + 1, call.inputs.end());
  return choose(call, truth_of(call.builder, call.tensor(0)), [&](bool is_then) {
    return run_function(call, call.function(is_then ? "then_branch" : "else_branch"), arguments);
  });
}

// A number that is out of range takes the last branch.
Items branch_on_number(Call& call, std::size_t first, std::size_t end) {
  const std::vector<std::string>& branches = call.node.attribute("branches").functions;
  if (end - first == 1)
    return run_function(call, call.reading.contents.library[branches[first]],
                        {call.inputs.begin() + 1, call.inputs.end()});
  const std::size_t middle = (first + end) / 2;
  const Value number = call.builder.cast(call.builder.cast(call.scalar(0), DType::i32), DType::u32);
  return choose(call, ops::less(call.builder, number, static_cast<double>(middle)),
                [&](bool is_then) { return branch_on_number(call, is_then ? first : middle, is_then ? middle : end); });
}

Items branch_among(Call& call) {
  const std::size_t count = call.node.attribute("branches").functions.size();
  if (count == 0) fail("it has no branch");
  return call.item(0).kind == Item::Kind::missing ? call.frame.give_up_on(call.node) : branch_on_number(call, 0, count);
}

// Weights, sizes and handles are passed through a loop. Left outside it, they stay what they are.
std::vector<bool> find_changes(const Function& body) {
  std::map<std::string_view, const NodeDef*> copies;
  for (const NodeDef& node : body.nodes) {
    if (node.op == "Identity" && node.inputs.size() == 1) copies[node.name] = &node;
  }
  std::vector<bool> changes;
  for (std::size_t i = 0; i < body.results.size(); ++i) {
    std::string_view name = body.results[i].node;
    while (copies.contains(name)) name = copies[name]->inputs[0].node;
    changes.push_back(name != body.arguments[i]);
  }
  return changes;
}

Items loop_on_condition(Call& call) {
  const Function &test = call.function("cond"), &body = call.function("body");
  if (body.arguments.size() != call.inputs.size() || body.results.size() != call.inputs.size() ||
      test.results.size() != 1)
    fail("its body must take and give {}, and its condition give one", count_of(call.count(), "value"));
  const std::vector<bool> changes = find_changes(body);
  Items initial = call.inputs;
  const auto carried = [&](Items items) {
    for (std::size_t i = 0; i < items.size(); ++i)
      items[i] = changes[i] ? read_references(call, {items[i]})[0] : Item();
    return items;
  };
  Items shells = carried(initial);
  const auto arguments_from = [&](const Data& states) {
    Items items = with_data(shells, states);
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = changes[i] ? items[i] : initial[i];
    return items;
  };
  const auto goes_on = [&](const Data& states) {
    const Item result = run_function(call, test, arguments_from(states))[0];
    if (result.kind == Item::Kind::missing) call.reading.refuse_missing();
    if (result.kind != Item::Kind::tensor) fail("its condition is not a tensor");
    return truth_of(call.builder, result.tensor);
  };
  if (std::ranges::any_of(shells, &Item::is_blank_list)) {
    ListTypes lists(call);
    lists.learn(
        [&] { return run_function(call, body, arguments_from(reader::stand_ins(call.builder, data_of(shells)))); });
    shells = lists.filled(shells);
  }
  const auto trip = [&](Value, const Data& states) {
    const Items next = carried(run_function(call, body, arguments_from(states)));
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (changes[i]) require_one_kind(call, shells[i], next[i]);
      if (shells[i].sizes && shells[i].sizes != next[i].sizes) call.refuse("a list of shapes that change");
    }
    Data results = data_of(next);
    results.insert(results.begin(), goes_on(results));
    return results;
  };
  const Data first = data_of(shells);
  return arguments_from(
      reader::run_while(call.reading, call.node.op, call.node.name, {{}, goes_on(first), first, trip}));
}

// A loop that meets a missing operator is itself missing, so that the rest of the model can add its own to the list.
Items loop_if_possible(Call& call) {
  try {
    return loop_on_condition(call);
  } catch (const reader::MissingOperators&) {
    return call.frame.give_up_on(call.node);
  }
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table.add("NoOp", [](Call&) { return Results(); });
  table.add(
      "PartitionedCall StatefulPartitionedCall",
      [](Call& call) { return run_function(call, call.function("f"), call.inputs); }, kAnything);
  table.add("If StatelessIf", branch_on_condition, kAnything);
  table.add("Case StatelessCase", branch_among, kAnything);
  table.add("While StatelessWhile", loop_if_possible, kAnything);
}

}  // namespace ingot::tensorflow
