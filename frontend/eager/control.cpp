// Branches and loops over carried tensors. Traced, each part runs once, on the tensors as the region has them.
#include <algorithm>

#include "compiler/ops/movement.h"
#include "compiler/passes/analysis.h"
#include "compiler/primitives/backward.h"
#include "frontend/eager/trace.h"

namespace ingot::v1 {
namespace detail {
namespace {

using Contents = std::vector<std::shared_ptr<const Data>>;

Contents contents_of(const Carried& carried) {
  Contents contents;
  for (const Tensor* tensor : carried) contents.push_back(Access::pointer(*tensor));
  return contents;
}

void put_back(const Carried& carried, const Contents& contents) {
  for (std::size_t i = 0; i < carried.size(); ++i) Access::set(*carried[i], contents[i]);
}

Carried each_once(const Carried& carried) {
  Carried distinct;
  for (Tensor* tensor : carried) {
    if (std::ranges::count(distinct, tensor) == 0) distinct.push_back(tensor);
  }
  return distinct;
}

Value truth_of(Trace& trace, const Tensor& condition) {
  const Value value = trace.value(condition);
  if (provably_different(element_count(value.shape()), 1))
    throw core::Error(fmt::format("a condition needs one element, but is {}", core::to_string(value.type())),
                      "reduce it with any or all");
  return trace.builder.cast(trace.builder.reshape(value, {}), core::DType::boolean);
}

bool mentions_any(const Dim& size, const std::vector<Dim>& symbols) {
  return std::ranges::any_of(symbols, [&](const Dim& symbol) { return mentions(size, symbol.as_symbol()->name); });
}

std::vector<Dim> symbols_made_in(const Block& block) {
  std::vector<Dim> symbols;
  for (const auto& node : block.nodes) std::ranges::copy(symbols_bound_by(*node), std::back_inserter(symbols));
  return symbols;
}

// The capacity that with_capacity has given to something that this size follows from.
std::optional<Dim> room_for(const Trace& trace, const Dim& size) {
  std::optional<Dim> room;
  for (const Dim& symbol : symbols_of(size)) {
    if (const auto found = trace.growing.find(symbol.as_symbol()->name); found != trace.growing.end())
      room = max(room.value_or(0), found->second);
  }
  return room;
}

Dim growing_size(Trace& trace, const Dim& capacity) {
  Dim size = trace.builder.new_size("length", capacity);
  trace.growing[size.as_symbol()->name] = size.as_symbol()->operands[0];
  return size;
}

// What stands in for a tensor that has no value on some path. It is empty along sizes that mean nothing there.
Value placeholder(Builder& builder, Type type, const std::vector<Dim>& unknown) {
  for (Dim& size : type.shape) size = mentions_any(size, unknown) ? 0 : size;
  return backward::filled(builder, type, 0);
}

void require_same_kind(const Type& a, const Type& b, std::string_view where) {
  if (a.dtype == b.dtype && a.rank() == b.rank()) return;
  throw core::Error(fmt::format("a tensor is {} and {} {}", core::to_string(a), core::to_string(b), where),
                    "a traced branch or loop keeps each tensor's element type and number of axes; give it its full "
                    "type from the start");
}

void trace_branch(Trace& trace, const Tensor& condition, const std::array<const Action*, 2>& actions,
                  const Carried& carried) {
  Builder& builder = trace.builder;
  const Value truth = truth_of(trace, condition);
  const Location place = builder.location();
  const Contents before = contents_of(carried);
  std::array<Block, 2> blocks;
  std::array<Contents, 2> after;
  for (const int side : {0, 1}) {
    const std::shared_ptr<void> restorer(nullptr, [&](void*) { put_back(carried, before); });
    blocks[side] = trace.region(carried, [&] {
      (*actions[side])();
      after[side] = contents_of(carried);
      Values results;
      for (const Tensor* tensor : carried) results.push_back(tensor->has_value() ? trace.value(*tensor) : Value());
      return results;
    });
  }
  builder.set_location(place);
  Ints changed;
  for (int i = 0; i < std::ssize(carried); ++i) {
    if ((after[0][i] || after[1][i]) && (after[0][i] != before[i] || after[1][i] != before[i])) changed.push_back(i);
  }
  for (Block& block : blocks) block.results = permute(block.results, changed);
  for (const int side : {0, 1}) {
    const Block& other = blocks[1 - side];
    Values results = blocks[side].results;
    builder.open(std::move(blocks[side]));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) results[i] = placeholder(builder, other.results[i].type(), symbols_made_in(other));
    }
    blocks[side] = builder.close(results);
  }
  const Values first = blocks[0].results, second = blocks[1].results;
  for (std::size_t i = 0; i < first.size(); ++i)
    require_same_kind(first[i].type(), second[i].type(), "in the two branches");
  const Values joined = builder.if_else(truth, std::move(blocks[0]), std::move(blocks[1]));
  for (std::size_t i = 0; i < joined.size(); ++i) {
    for (int axis = 0; axis < joined[i].rank(); ++axis) {
      const Atom* symbol = joined[i].shape()[axis].as_symbol();
      const std::optional<Dim> room = room_for(trace, first[i].shape()[axis] + second[i].shape()[axis]);
      if (symbol != nullptr && room) trace.growing.emplace(symbol->name, *room);
    }
    *carried[changed[i]] = trace.tensor(joined[i]);
  }
}

class LoopTracer {
 public:
  LoopTracer(Trace& trace, const Carried& carried)
      : trace_(trace), builder_(trace.builder), all_(carried), before_(contents_of(carried)) {
    for (Tensor* tensor : carried) {
      if (!tensor->has_value()) continue;
      carried_.push_back(tensor);
      Type& type = types_.emplace_back(initial_.emplace_back(trace.value(*tensor)).type());
      for (Dim& size : type.shape) {
        if (const std::optional<Dim> room = room_for(trace, size))
          size = own_sizes_.emplace_back(growing_size(trace, *room));
      }
    }
  }

  void run(const std::function<Tensor()>& condition, const Action& body) {
    const Location place = builder_.location();
    std::vector<Block> regions;
    regions.push_back(region({}, [&] { return Values{truth_of(trace_, condition())}; }));
    const std::size_t known = carried_.size();
    regions.push_back(region(all_, [&] {
      body();
      builder_.set_location(place);
      return next_values();
    }));
    // Those that first got a value in the body join the loop now.
    std::ranges::copy(symbols_made_in(regions[1]), std::back_inserter(own_sizes_));
    for (std::size_t i = known; i < carried_.size(); ++i) {
      Type type = regions[1].results[i].type();
      initial_.push_back(placeholder(builder_, type, own_sizes_));
      for (Dim& size : type.shape) {
        if (mentions_any(size, own_sizes_))
          size = builder_.new_size("length", upper_bound(size, [&](const Atom& symbol) {
                                     return mentions_any(Dim::symbol(symbol.name), own_sizes_);
                                   }));
      }
      for (Block& block : regions) {
        const Values results = block.results;
        builder_.open(std::move(block));
        builder_.parameter("", type);
        block = builder_.close(results);
      }
    }
    const Values last = builder_.add_node(Op::while_, initial_, {}, std::move(regions));
    for (std::size_t i = 0; i < last.size(); ++i) *carried_[i] = trace_.tensor(last[i]);
  }

 private:
  Block region(const Carried& assignable, const std::function<Values()>& build) {
    const std::shared_ptr<void> restorer(nullptr, [&](void*) { put_back(all_, before_); });
    return trace_.region(assignable, [&] {
      for (std::size_t i = 0; i < types_.size(); ++i)
        Access::set(*carried_[i], Access::pointer(trace_.tensor(builder_.parameter("", types_[i]))));
      return build();
    });
  }

  Values next_values() {
    Values next;
    for (std::size_t i = 0; i < types_.size(); ++i) {
      Value value = trace_.value(*carried_[i]);
      require_same_kind(types_[i], value.type(), "before and after a loop's body");
      for (int axis = 0; axis < value.rank(); ++axis) {
        const Dim& size = types_[i].shape[axis];
        if (std::ranges::count(own_sizes_, size) > 0) continue;
        const std::string message = fmt::format(
            "a tensor changes from {} to {} in a traced loop; to let it, start from x.with_capacity({}, most)",
            core::to_string(types_[i]), core::to_string(value.type()), axis);
        value = ops::with_size(builder_, value, axis, size, message);
      }
      next.push_back(value);
    }
    for (std::size_t i = 0; i < all_.size(); ++i) {
      if (!before_[i] && all_[i]->has_value()) next.push_back(trace_.value(*carried_.emplace_back(all_[i])));
    }
    return next;
  }

  Trace& trace_;
  Builder& builder_;
  const Carried& all_;
  Contents before_;
  Carried carried_;
  Values initial_;
  std::vector<Type> types_;
  std::vector<Dim> own_sizes_;
};

}  // namespace

void branch(const Tensor& condition, const Action& then, const Action& otherwise, const Carried& carried) {
  if (!is_tracing() || !condition.is_traced()) return condition ? then() : otherwise();
  guarded([&] { trace_branch(*Trace::current(), condition, {&then, &otherwise}, each_once(carried)); });
}

void loop(const std::function<Tensor()>& condition, const Action& body, const Carried& carried) {
  if (is_tracing()) return guarded([&] { LoopTracer(*Trace::current(), each_once(carried)).run(condition, body); });
  while (condition()) body();
}

Tensors choose(const Tensor& condition, const std::function<Tensors()>& then,
               const std::function<Tensors()>& otherwise) {
  if (!is_tracing() || !condition.is_traced()) return condition ? then() : otherwise();
  // How many results there are shows only once a branch has run.
  constexpr std::size_t kMostResults = 256;
  Tensors results(kMostResults);
  Carried carried;
  for (Tensor& result : results) carried.push_back(&result);
  std::optional<std::size_t> count;
  const auto keep = [&](const Tensors& given) {
    if (given.size() > kMostResults) fail("a branch gives {} tensors, and the limit is {}", given.size(), kMostResults);
    if (given.size() != count.value_or(given.size())) fail("the branches give {} and {} tensors", *count, given.size());
    count = std::ranges::copy(given, results.begin()).out - results.begin();
  };
  branch(condition, [&] { keep(then()); }, [&] { keep(otherwise()); }, carried);
  return {results.begin(), results.begin() + static_cast<std::ptrdiff_t>(*count)};
}

Tensors choose_case(const Tensor& index, std::span<const std::function<Tensors()>> cases) {
  const std::function<Tensors(std::size_t)> from = [&](std::size_t number) {
    return number + 1 == cases.size() ? cases.back()()
                                      : choose(index == number, cases[number], [&] { return from(number + 1); });
  };
  return from(0);
}

}  // namespace detail

Tensor Tensor::with_capacity(int axis, std::int64_t capacity) const {
  using namespace detail;
  return guarded([&] {
    core::Shape shape = type_of(*this).shape;
    Dim& length = shape[ops::normalize_axis(axis, rank())];
    if (length.low() > capacity)
      fail("axis {} of {} is already longer than {}", axis, core::to_string(type_of(*this)), capacity);
    Trace* trace = Trace::current();
    if (trace == nullptr) return *this;
    const Value value = trace->value(*this), present = trace->builder.size(length);
    length = growing_size(*trace, capacity);
    trace->builder.add_node(Op::bind_size, {present}, {{"symbol", length}});
    return trace->tensor(backward::reshaped(trace->builder, value, shape));
  });
}

}  // namespace ingot::v1
