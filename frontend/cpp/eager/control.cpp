#include "frontend/cpp/eager/control.h"

#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"

namespace ingot::v1 {
namespace detail {
namespace {

Carrying carrying_of(const Carried& carried) {
  Carrying carrying;
  for (Tensor* tensor : carried) carrying.add(tensor);
  return carrying;
}

bool is_faulty(const Content& content) { return content && content->fault; }
bool is_partial(const Content& content) { return !content || (content->traced && content->traced->present); }

// Whether there is a value, on the path that has led here.
Value presence(Builder& builder, const Content& content) {
  return content && is_partial(content) ? content->traced->present
                                        : builder.scalar(core::DType::boolean, content ? 1 : 0);
}

Value truth_of(Trace& trace, const Tensor& condition) {
  const Value value = trace.value(condition);
  if (provably_different(element_count(value.shape()), 1))
    throw core::Error(fmt::format("a condition needs one element, but is {}", core::to_string(value.type())),
                      "reduce it with any or all");
  return trace.builder.cast(trace.builder.reshape(value, {}), core::DType::boolean);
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
Value placeholder(Builder& builder, Type type, const InnerSizes& unknown) {
  for (Dim& size : type.shape) size = unknown.appear_in(size) ? 0 : size;
  return backward::filled(builder, type, 0);
}

std::optional<core::Error> kind_mismatch(const Type& a, const Type& b, std::string_view where) {
  if (a.dtype == b.dtype && a.rank() == b.rank()) return std::nullopt;
  return core::Error(fmt::format("a tensor is {} and {} {}", core::to_string(a), core::to_string(b), where),
                     "a traced branch or loop keeps each tensor's element type and number of axes; give it its full "
                     "type from the start");
}

class BranchTracer {
 public:
  BranchTracer(Trace& trace, Carrying& carrying) : trace_(trace), builder_(trace.builder), carrying_(carrying) {}

  void run(const Tensor& condition, const std::array<const Action*, 2>& actions) {
    const Value truth = truth_of(trace_, condition);
    const Location place = builder_.location();
    for (const int side : {0, 1}) trace_side(sides_[side], *actions[side]);
    builder_.set_location(place);

    Ints joined;
    for (int i = 0; i < std::ssize(carrying_.tensors); ++i) {
      if (after(0, i) == carrying_.before[i] && after(1, i) == carrying_.before[i]) continue;
      if (const Content fault = fault_of(i)) {
        *carrying_.tensors[i] = Access::tensor(fault);
      } else if (after(0, i) || after(1, i)) {
        joined.push_back(i);
      }
    }
    InnerSizes inner;
    for (const Side& side : sides_) inner.note(side.block);
    const Values first = give_results(0, joined, inner), second = give_results(1, joined, inner);
    const Values results = builder_.if_else(truth, std::move(sides_[0].block), std::move(sides_[1].block));
    for (std::size_t i = 0, flag = joined.size(); i < joined.size(); ++i) {
      for (int axis = 0; axis < results[i].rank(); ++axis) {
        const Atom* symbol = results[i].shape()[axis].as_symbol();
        const std::optional<Dim> room = room_for(trace_, first[i].shape()[axis] + second[i].shape()[axis]);
        if (symbol != nullptr && room) trace_.growing.emplace(symbol->name, *room);
      }
      *carrying_.tensors[joined[i]] = trace_.tensor(results[i], may_lack(joined[i]) ? results[flag++] : Value());
    }
  }

 private:
  struct Side {
    Block block;
    std::vector<Content> contents;  // Of those that were carried when it ended.
  };

  void trace_side(Side& side, const Action& action) {
    side.block = trace_.region(&carrying_, [&] {
      action();
      for (const Tensor* tensor : carrying_.tensors) {
        if (tensor->is_traced()) trace_.unchecked_value(*tensor);  // Refuses one from a region that has closed.
        side.contents.push_back(Access::pointer(*tensor));
      }
      return Values();
    });
  }

  const Content& after(int side, std::size_t i) const {
    return i < sides_[side].contents.size() ? sides_[side].contents[i] : carrying_.before[i];
  }

  bool may_lack(std::size_t i) const { return is_partial(after(0, i)) || is_partial(after(1, i)); }

  // Captured code also carries tensors that are never read again, so there a mismatch is an error only on use.
  Content fault_of(int i) const {
    for (const int side : {0, 1}) {
      if (is_faulty(after(side, i))) return after(side, i);
    }
    if (!after(0, i) || !after(1, i)) return nullptr;
    const auto error = kind_mismatch(type_of(Access::tensor(after(0, i))), type_of(Access::tensor(after(1, i))),
                                     "in the two branches");
    if (error && !carrying_.grows) throw core::Error(*error);
    return error ? std::make_shared<Data>(Data{.fault = error->at(builder_.location())}) : nullptr;
  }

  Values give_results(int side, const Ints& joined, const InnerSizes& inner) {
    builder_.open(std::move(sides_[side].block));
    Values results;
    for (const std::int64_t i : joined) {
      const Content& content = after(side, i);
      results.push_back(!content          ? placeholder(builder_, type_of(Access::tensor(after(1 - side, i))), inner)
                        : content->traced ? content->traced->value
                                          : trace_.value(Access::tensor(content)));
    }
    for (const std::int64_t i : joined) {
      if (may_lack(i)) results.push_back(presence(builder_, after(side, i)));
    }
    sides_[side].block = builder_.close(results);
    return results;
  }

  Trace& trace_;
  Builder& builder_;
  Carrying& carrying_;
  std::array<Side, 2> sides_;
};

class LoopTracer {
 public:
  LoopTracer(Trace& trace, Carrying& carrying) : trace_(trace), builder_(trace.builder), all_(carrying) {
    for (std::size_t i = 0; i < all_.tensors.size(); ++i) {
      if (!has_first_value(i)) continue;
      Type type = initial_.emplace_back(trace.unchecked_value(*all_.tensors[i])).type();
      for (Dim& size : type.shape) {
        if (const std::optional<Dim> room = room_for(trace, size)) {
          size = growing_size(trace, *room);
          own_sizes_.carried.insert(size.as_symbol()->name);
        }
      }
      carried_.push_back({all_.tensors[i], type, is_partial(all_.before[i])});
      if (carried_.back().may_lack) initial_.push_back(presence(builder_, all_.before[i]));
    }
  }

  // False, with no loop added, if the body has assigned more tensors than were carried, having read them as fixed.
  bool run(const std::function<Tensor()>& condition, const Action& body) {
    const Location place = builder_.location();
    std::vector<Block> regions;
    regions.push_back(region(nullptr, [&] { return Values{truth_of(trace_, condition())}; }));
    bool is_whole = true;
    regions.push_back(region(&all_, [&] {
      body();
      builder_.set_location(place);
      const auto places = std::views::iota(std::size_t{0}, all_.tensors.size());
      is_whole = std::ranges::count_if(places, [&](std::size_t i) { return has_first_value(i); }) == carried_.size();
      return is_whole ? next_values() : Values();
    }));
    own_sizes_.note(regions[1]);
    if (!is_whole || start_those_that_passes_skip()) return false;
    for (const Newcomer& newcomer : newcomers_) admit(newcomer, regions);
    const Values last = builder_.add_node(Op::while_, initial_, {}, std::move(regions));
    for (auto next = last.begin(); const Slot& slot : carried_) {
      const Value value = *next++;
      *slot.tensor = trace_.tensor(value, slot.may_lack ? *next++ : Value());
    }
    for (const auto& [tensor, fault] : faulty_) *tensor = Access::tensor(fault);
    return true;
  }

 private:
  // A carried tensor. One that may lack a value is followed by a flag that says whether it has one.
  struct Slot {
    Tensor* tensor;
    Type type;
    bool may_lack;
  };

  // A tensor that first gets a value in the body. `present` is null if every pass gives it one.
  struct Newcomer {
    std::size_t place;  // Among all that are carried.
    Value value, present;
  };

  bool has_first_value(std::size_t i) const { return all_.before[i] && !is_faulty(all_.before[i]); }

  Block region(Carrying* assignable, const std::function<Values()>& build) {
    const std::shared_ptr<void> restorer(nullptr, [&](void*) { all_.restore(); });
    return trace_.region(assignable, [&] {
      for (const Slot& slot : carried_) {
        const Value value = builder_.parameter("", slot.type);
        Access::set(*slot.tensor, Access::pointer(trace_.tensor(value, slot.may_lack ? flag_parameter() : Value())));
      }
      return build();
    });
  }

  Value flag_parameter() { return builder_.parameter("", {core::DType::boolean}); }

  Values next_values() {
    Values next;
    for (const auto& [tensor, type, may_lack] : carried_) {
      Value value = may_lack ? trace_.unchecked_value(*tensor) : trace_.value(*tensor);
      if (const auto error = kind_mismatch(type, value.type(), "before and after a loop's body"))
        throw core::Error(*error);
      for (int axis = 0; axis < value.rank(); ++axis) {
        const Dim& size = type.shape[axis];
        if (own_sizes_.appear_in(size)) continue;
        const std::string message = fmt::format(
            "a tensor changes from {} to {} in a traced loop; to let it, start from x.with_capacity({}, most)",
            core::to_string(type), core::to_string(value.type()), axis);
        value = ops::with_size(builder_, value, axis, size, message);
      }
      next.push_back(value);
      if (may_lack) next.push_back(presence(builder_, Access::pointer(*tensor)));
    }
    for (std::size_t i = 0; i < all_.tensors.size(); ++i) {
      Tensor* tensor = all_.tensors[i];
      const Content& content = Access::pointer(*tensor);
      if (all_.before[i] || !content) continue;
      if (trace_.host.was_found_lacking(*tensor, lacks_before_)) {
        throw core::Error("this loop gives a tensor its first value, and also acts on whether it has one",
                          "give it a first value before the loop, and keep a flag in a tensor");
      }
      if (is_faulty(content)) {
        faulty_.emplace_back(tensor, content);
      } else {
        newcomers_.push_back(
            {i, trace_.unchecked_value(*tensor), is_partial(content) ? content->traced->present : Value()});
      }
    }
    return next;
  }

  // A pass that gives a tensor no value may read the one from an earlier pass, so the body is traced again with it.
  bool start_those_that_passes_skip() {
    bool started = false;
    for (const auto& [place, value, present] : newcomers_) {
      const auto is_inner = [&](const Dim& size) { return own_sizes_.appear_in(size); };
      if (!present || std::ranges::any_of(value.shape(), is_inner)) continue;
      *all_.tensors[place] = trace_.tensor(placeholder(builder_, value.type(), {}), presence(builder_, nullptr));
      all_.before[place] = Access::pointer(*all_.tensors[place]);
      started = true;
    }
    return started;
  }

  void admit(const Newcomer& newcomer, std::vector<Block>& regions) {
    Type type = newcomer.value.type();
    initial_.push_back(placeholder(builder_, type, own_sizes_));
    initial_.push_back(presence(builder_, nullptr));
    for (Dim& size : type.shape) {
      if (own_sizes_.appear_in(size))
        size = builder_.new_size("length", upper_bound(size, [&](const Atom& symbol) {
                                   return own_sizes_.appear_in(Dim::symbol(symbol.name));
                                 }));
    }
    carried_.push_back({all_.tensors[newcomer.place], type, true});
    for (Block& block : regions) {
      Values results = block.results;
      const bool is_body = &block == &regions[1];
      builder_.open(std::move(block));
      const Values earlier = {builder_.parameter("", type), flag_parameter()};
      if (is_body) std::ranges::copy(latest(newcomer, earlier), std::back_inserter(results));
      block = builder_.close(results);
    }
  }

  Values latest(const Newcomer& newcomer, const Values& earlier) {
    Values given = {newcomer.value, builder_.scalar(core::DType::boolean, 1)};
    if (!newcomer.present) return given;
    Block now = builder_.region([&] { return given; });
    return builder_.if_else(newcomer.present, std::move(now), builder_.region([&] { return earlier; }));
  }

  Trace& trace_;
  Builder& builder_;
  Carrying& all_;
  std::size_t lacks_before_ = trace_.host.lack_count();
  std::vector<Slot> carried_;
  std::vector<Newcomer> newcomers_;
  std::vector<std::pair<Tensor*, Content>> faulty_;
  Values initial_;
  InnerSizes own_sizes_;
};

}  // namespace

void trace_branch(const Tensor& condition, const Action& then, const Action& otherwise, Carrying carrying) {
  guarded([&] { BranchTracer(*Trace::current(), carrying).run(condition, {&then, &otherwise}); });
}

void trace_loop(const std::function<Tensor()>& condition, const Action& body, Carrying carrying) {
  guarded([&] {
    while (!LoopTracer(*Trace::current(), carrying).run(condition, body)) {
    }
  });
}

void branch(const Tensor& condition, const Action& then, const Action& otherwise, const Carried& carried) {
  if (!is_tracing() || !condition.is_traced()) return condition ? then() : otherwise();
  trace_branch(condition, then, otherwise, carrying_of(carried));
}

void loop(const std::function<Tensor()>& condition, const Action& body, const Carried& carried) {
  if (is_tracing()) return trace_loop(condition, body, carrying_of(carried));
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
    trace->builder.add_node(op::BindSize{length}, {present});
    return trace->tensor(backward::reshaped(trace->builder, value, shape));
  });
}

}  // namespace ingot::v1
