#include "compiler/ops/collective.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace ingot::ops {
namespace {

// At 4 MiB a network's bandwidth matters and its latency does not, so packing more would only add a copy.
constexpr std::int64_t kMostElements = 1 << 20;
// One kernel packs a message, and takes an argument for each part.
constexpr std::size_t kMostParts = 128;

struct Message {
  std::vector<std::size_t> parts;
  std::int64_t elements = 0;
};

std::int64_t count_of(Value x) { return element_count(x.shape()).value(); }

std::vector<Message> plan_messages(const Values& tensors) {
  std::vector<Message> messages;
  std::map<DType, std::size_t> filling;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::int64_t count = count_of(tensors[i]);
    if (count >= kMostElements) {
      messages.push_back({{i}, count});
      continue;
    }
    std::size_t& place = filling.try_emplace(tensors[i].dtype(), messages.size()).first->second;
    if (place < messages.size() &&
        (messages[place].elements >= kMostElements || messages[place].parts.size() == kMostParts))
      place = messages.size();
    if (place == messages.size()) messages.emplace_back();
    messages[place].parts.push_back(i);
    messages[place].elements += count;
  }
  return messages;
}

}  // namespace

Values average_over_processes(Builder& builder, const Values& tensors) {
  if (tensors.empty()) return {};
  Values sums = mapped(tensors, [&](Value tensor) { return widen(builder, tensor); });
  // The sum of a 1 from each process counts them.
  sums.push_back(builder.scalar(sums.back().dtype(), 1));
  for (const Message& message : plan_messages(sums)) {
    const Values parts = mapped(message.parts, [&](const std::size_t i) { return flatten(builder, sums[i]); });
    const Value total = builder.add(Op::all_reduce, {parts.size() == 1 ? parts[0] : concatenate(builder, parts, 0)});
    std::int64_t start = 0;
    for (const std::size_t i : message.parts) {
      sums[i] = builder.reshape(narrow(builder, total, 0, start, count_of(sums[i])), sums[i].shape());
      start += count_of(sums[i]);
    }
  }
  Values means;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Value share = divide(builder, 1, builder.cast(sums.back(), sums[i].dtype()));
    means.push_back(builder.cast(multiply(builder, sums[i], share), tensors[i].dtype()));
  }
  return means;
}

}  // namespace ingot::ops
