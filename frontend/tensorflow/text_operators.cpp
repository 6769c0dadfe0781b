// Printing and assertions. What can be is put in the format of a print, which then needs no strings when it runs.
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/strings.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

std::vector<std::string> constant_strings(Value x) {
  const Array* array = x && x.dtype() == DType::string ? x.constant() : nullptr;
  std::vector<std::string> words(array != nullptr ? array->size() : 0);
  for (std::int64_t i = 0; i < std::ssize(words); ++i) words[i] = array->text(i);
  return words;
}

// A line to print, piece by piece.
class LineWriter {
 public:
  // `edge` is how many elements to show at each end of an axis, or -1 for all.
  explicit LineWriter(Call& call, std::int64_t edge = -1) : call_(call), builder_(call.builder), edge_(edge) {}

  void text(std::string_view text) {
    for (const char c : text) line.text.append(c == '{' || c == '}' ? 2 : 1, c);
  }

  void input(int input) {
    const Item& item = call_.item(input);
    if (item.kind != Item::Kind::line) return tensor(call_.tensor(input));
    line.text += item.text;
    line.shown.insert(line.shown.end(), item.shown.begin(), item.shown.end());
  }

  Item line{Item::Kind::line};

 private:
  void place_for(Value x) {
    line.text += "{}";
    line.shown.push_back(x);
  }

  // One of a fixed shape is laid out as TensorFlow does it, with a place for each number.
  void tensor(Value x) {
    constexpr std::int64_t kMostPlaces = 1024;
    if (const std::vector<std::string> words = constant_strings(x); !words.empty())
      return text(words.size() == 1 ? words[0] : '[' + join(words, " ") + ']');
    if (const Node* made = x.rank() == 0 ? x.node_if(Op::strings) : nullptr) {
      const auto function = made->as<op::Strings>();
      if (function.function == "from_integer" && function.settings[0] == 0) return place_for(made->inputs[0]);
      if (function.function == "join") return tensor(made->inputs[0]), tensor(made->inputs[1]);
    }
    if (x.dtype() == DType::boolean) x = builder_.cast(x, DType::i32);
    Dim places = 1;
    for (const Dim& size : x.shape()) places = places * (edge_ < 0 ? max(size, 1) : min(max(size, 1), 2 * edge_));
    if (!is_static(x.shape()) || places.value() > kMostPlaces) return place_for(x);
    rows(x, 0);
  }

  void rows(Value x, int depth) {
    if (x.rank() == 0) return place_for(x);
    const std::int64_t count = x.shape()[0].value();
    text("[");
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) text(x.rank() == 1 ? " " : std::string(x.rank() - 1, '\n') + std::string(depth + 1, ' '));
      if (i == edge_ && count > 2 * edge_) {
        text("...");
        i = count - edge_ - 1;
      } else {
        rows(ops::take(builder_, x, builder_.size(i), 0), depth + 1);
      }
    }
    text("]");
  }

  Call& call_;
  Builder& builder_;
  std::int64_t edge_;
};

std::int64_t edge_of(const Call& call) { return std::clamp<std::int64_t>(call.integer("summarize", 3), -1, 1 << 20); }

Item format_line(Call& call) {
  const std::string pattern = call.node.text("template", "%s"), mark = call.node.text("placeholder", "%s");
  LineWriter writer(call, edge_of(call));
  std::size_t done = 0;
  for (int input = 0; input < call.count(); ++input) {
    const std::size_t found = pattern.find(mark, done);
    if (found == std::string::npos) fail("its template has too few places");
    writer.text(pattern.substr(done, found - done));
    const Item& item = call.item(input);
    const bool is_string = item.tensor && item.tensor.dtype() == DType::string && item.tensor.rank() == 0;
    const char* quote = is_string || item.kind == Item::Kind::line ? "\"" : "";
    writer.text(quote);
    writer.input(input);
    writer.text(quote);
    done = found + mark.size();
  }
  writer.text(pattern.substr(done));
  return writer.line;
}

Item join_strings(Call& call) {
  if (std::ranges::count(call.inputs, Item::Kind::line, &Item::kind) == 0) {
    const auto joined = [&](Value a, Value b) { return ops::combine_strings(call.builder, Fn::add, a, b); };
    const std::string separator = call.node.text("separator");
    Value whole = call.tensor(0);
    for (int input = 1; input < call.count(); ++input)
      whole = joined(separator.empty() ? whole : joined(whole, ops::text_scalar(call.builder, separator)),
                     call.tensor(input));
    return whole;
  }
  LineWriter writer(call);
  for (int input = 0; input < call.count(); ++input) {
    if (input > 0) writer.text(call.node.text("separator"));
    writer.input(input);
  }
  return writer.line;
}

Results print_line(Call& call) {
  LineWriter writer(call);
  writer.input(0);
  std::string end = call.node.text("end", "\n");
  if (end.ends_with('\n')) {
    end.pop_back();
  } else {
    call.reading.warn("a print always ends its line, whatever its `end` is");
  }
  writer.text(end);
  call.builder.add_node(op::Print{writer.line.text}, writer.line.shown);
  return {};
}

Item print_in_passing(Call& call) {
  LineWriter writer(call, edge_of(call));
  writer.text(call.node.text("message"));
  for (int input = 1; input < call.count(); ++input) writer.input(input);
  call.builder.add_node(op::Print{writer.line.text}, writer.line.shown);
  return call.item(0);
}

// The message has the constant strings among the data.
Results assert_condition(Call& call) {
  std::vector<std::string> words;
  for (const Item& item : call.inputs) std::ranges::copy(constant_strings(item.tensor), std::back_inserter(words));
  if (call.item(0).kind == Item::Kind::missing) return call.frame.give_up_on(call.node);
  call.builder.add_node(op::Assert{words.empty() ? "assertion failed" : join(words, " ")}, {call.scalar(0)});
  return {};
}

}  // namespace

void add_text_operators(OperatorTable& table) {
  table.add("StringFormat", format_line);
  table.add("StringJoin", join_strings);
  table.add_effect("PrintV2", 0, print_line);
  table.add_effect("Print", 0, print_in_passing);
  table.add_effect("Assert", 0, assert_condition, kAnything);
}

}  // namespace ingot::tensorflow
