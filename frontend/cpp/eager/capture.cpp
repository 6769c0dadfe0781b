// What rewritten source calls.
#include "ingot/capture.h"

#include <algorithm>
#include <fstream>

#include "frontend/cpp/eager/control.h"
#include "frontend/cpp/eager/files_read.h"

void ingot::v1::detail::note_file(const std::string& path) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (files_read()) files_read()->insert(path);
}

namespace ingot::v1::capture {

using detail::Access;
using detail::Trace;
namespace core = detail::core;

namespace {

// Where control is bound. Each open loop or switch has two more: its end, and its next pass.
constexpr int kNowhere = 0, kCaller = 1;
int end_of(std::size_t target) { return static_cast<int>(2 * target + 2); }
int next_pass_of(std::size_t target) { return end_of(target) + 1; }

constexpr int kDeepest = 200;
constexpr int kMostUnrolled = 10'000;

[[noreturn]] void refuse(const std::string& message, const std::string& hint) {
  throw Error(core::Error(message, hint, detail::traced_location()).what());
}

const std::string& line_of(const std::string& file, int line) {
  thread_local std::map<std::string, std::vector<std::string>> files;
  const auto [entry, is_new] = files.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  if (is_new) {
    std::ifstream stream(file);
    for (std::string text; std::getline(stream, text);) lines.push_back(text);
  }
  if (std::ssize(lines) < line) lines.resize(line);
  return lines[line - 1];
}

void set_place(const Location& place) {
  if (Trace* trace = Trace::current()) trace->builder.set_location(place);
}

void require_same_length(std::size_t before, std::size_t after) {
  if (before == after || !is_tracing() || Trace::current()->depth() == 0) return;
  refuse(fmt::format("a vector has {} tensors or {}, depending on a tensor", before, after),
         "give it the same length on every path");
}

}  // namespace

Tensor element_of(const Tensor& tensor, DType dtype) {
  std::optional<Eagerly> now;
  if (!tensor.is_traced()) now.emplace();
  if (tensor.rank() == 0) return tensor.detach().astype(dtype);
  if (provably_different(element_count(detail::type_of(tensor).shape), 1))
    refuse(fmt::format("one element is needed, but the tensor is {}", core::to_string(detail::type_of(tensor))),
           "reduce it, as with any, all or sum");
  return detail::call("reshape", tensor.detach(), Argument::List())[0].astype(dtype);
}

bool note_files() { return detail::files_read().emplace().empty(); }

void fork(const Tensor& condition, const Action& then, const Action& otherwise) {
  if (!is_tracing() || !condition.is_traced()) return condition ? then() : otherwise();
  if (Trace::current()->depth() >= kDeepest)
    refuse(fmt::format("branches on tensors are nested {} deep", kDeepest),
           "a graph cannot recurse on a tensor; write a loop");
  detail::trace_branch(condition, then, otherwise, {.grows = true});
}

void elements::operator=(const std::vector<Tensor>& other) const {
  require_same_length(list.size(), other.size());
  list = other;
}

Flow::Flow() : caller_(detail::traced_location()), bound_for_(scalar(kNowhere)), possible_{kNowhere} {}
Flow::~Flow() { set_place(std::static_pointer_cast<const Origin>(caller_)); }

void Flow::at(int column, int line, const char* file) {
  if (is_tracing()) set_place(make_location({file, line, column, line_of(file, line)}));
}

void Flow::adopt(std::vector<Tensor>& result, std::size_t count) {
  if (std::exchange(has_result_, true)) require_same_length(result.size(), count);
  result.resize(count);
  for (Tensor& tensor : result) Access::set_born(tensor, Access::born(bound_for_));
}

void Flow::branch(const Scalar<bool>& condition, const Action& then, const Action& otherwise) {
  if (condition.is_known()) return condition.number() ? then() : otherwise();
  const Destinations before = possible_;
  Destinations after;
  const auto follow = [&](const Action& action) {
    possible_ = before;
    action();
    after.insert(possible_.begin(), possible_.end());
  };
  fork(condition.tensor(), [&] { follow(then); }, [&] { follow(otherwise); });
  possible_ = after;
}

void Flow::rest(const Action& action) {
  if (!possible_.contains(kNowhere)) return;
  if (possible_.size() == 1) return action();
  const auto running = [&] {
    possible_ = {kNowhere};
    action();
  };
  branch(Scalar<bool>(bound_for_ == kNowhere), running, [&] { possible_.erase(kNowhere); });
}

void Flow::jump(int destination) {
  bound_for_ = scalar(destination);
  possible_ = {destination};
}

void Flow::land(int destination) {
  if (possible_.erase(destination) == 0) return;
  possible_.insert(kNowhere);
  bound_for_ = possible_.size() == 1 ? scalar(kNowhere) : where(bound_for_ == destination, kNowhere, bound_for_);
}

void Flow::break_() { jump(end_of(targets_.size() - 1)); }
void Flow::return_() { jump(kCaller); }

void Flow::continue_() {
  std::size_t target = targets_.size() - 1;
  while (!targets_[target]) --target;
  jump(next_pass_of(target));
}

void Flow::inside(bool is_loop, const Action& action) {
  targets_.push_back(is_loop);
  action();
  targets_.pop_back();
  land(end_of(targets_.size()));
}

void Flow::each(const Action& statement) { inside(true, statement); }

bool Flow::pass(const Action& body) {
  rest(body);
  land(next_pass_of(targets_.size() - 1));
  return possible_.contains(kNowhere);
}

void Flow::unroll(const Action& pass) {
  const Location place = detail::traced_location();
  for (int uncertain = 0; possible_.contains(kNowhere); rest(pass)) {
    if (possible_.size() == 1 || ++uncertain <= kMostUnrolled) continue;
    set_place(place);
    refuse(fmt::format("this loop has been unrolled {} times, and a tensor may end it at any of them", kMostUnrolled),
           "count its passes in a tensor, which makes it a loop in the graph");
  }
}

void Flow::loop(Loop kind, const detail::Carried& carried, const Test& condition, const Action& step,
                const Action& body, bool tests_first) {
  const Location place = detail::traced_location();
  const auto placed_condition = [&] { return set_place(place), condition(); };
  const auto test = [&] { branch(placed_condition(), [] {}, [&] { break_(); }); };
  const auto advance = [&](const Action& then) {
    pass(body);
    rest([&] { set_place(place), step(), then(); });
  };
  const auto trace = [&](const std::function<Tensor()>& goes_on, const Action& then) {
    detail::Carrying carrying{.grows = true};
    carrying.add(&bound_for_);
    for (Tensor* tensor : carried) carrying.add(tensor);
    const auto one_pass = [&] {
      possible_ = {kNowhere};
      advance(then);
    };
    detail::trace_loop(goes_on, one_pass, carrying);
  };

  inside(true, [&] {
    if (kind == Loop::simple && tests_first && is_tracing())
      return trace([&] { return placed_condition().tensor(); }, [] {});
    // With the test at the end of a pass, a failed test is one more way to break.
    if (tests_first) test();
    if (kind == Loop::unrolled || !is_tracing()) return unroll([&] { advance(test); });
    if (!possible_.contains(kNowhere)) return;
    const Destinations before = possible_;
    trace([&] { return bound_for_ == kNowhere; }, test);
    possible_.insert(before.begin(), before.end());
    possible_.erase(kNowhere);
    if (possible_.empty()) refuse("this loop never ends", "give it a condition, a break or a return");
  });
}

void Flow::switch_(const Scalar<std::int64_t>& value, const std::vector<Section>& sections) {
  const auto run_from = [&](auto first) {
    for (const Section& section : std::span(first, sections.end())) rest(section.action);
  };
  const auto fallback = std::ranges::find_if(sections, [](const Section& section) {
    return std::ranges::any_of(section.labels, [](const Label& label) { return !label.value; });
  });
  const std::function<void(std::vector<Section>::const_iterator)> try_from = [&](auto section) {
    if (section == sections.end()) return run_from(fallback);
    if (section == fallback) return try_from(section + 1);
    std::optional<Scalar<bool>> matches;
    for (const Label& label : section->labels)
      matches.emplace(matches ? Scalar<bool>(*matches | (value == *label.value)) : value == *label.value);
    branch(*matches, [&] { run_from(section); }, [&] { try_from(section + 1); });
  };
  inside(false, [&] { try_from(sections.begin()); });
}

}  // namespace ingot::v1::capture
