#include "codegen/plan/occupancy.h"

#include <algorithm>
#include <utility>

namespace ingot::codegen {

void Occupancy::add_need(int begin, int end) {
  if (begin >= end) return;
  auto touching = needs_.lower_bound(begin);
  for (; touching != needs_.end() && touching->second <= end; touching = needs_.erase(touching)) {
    begin = std::min(begin, touching->second);
    end = std::max(end, touching->first);
  }
  needs_.emplace_hint(touching, end, begin);
}

bool Occupancy::clashes_with(const Occupancy& other) const {
  if (other.size() < size()) return other.clashes_with(*this);
  const auto spoils_other = [&](int time) {
    const auto need = other.needs_.upper_bound(time);
    return need != other.needs_.end() && need->second <= time;
  };
  const auto is_spoiled = [&](const auto& need) {
    const auto write = other.writes_.lower_bound(need.second);
    return write != other.writes_.end() && *write < need.first;
  };
  return std::any_of(writes_.begin(), writes_.end(), spoils_other) ||
         std::any_of(needs_.begin(), needs_.end(), is_spoiled);
}

void Occupancy::absorb(Occupancy other) {
  if (size() < other.size()) std::swap(*this, other);
  writes_.merge(other.writes_);
  for (const auto& [end, begin] : other.needs_) add_need(begin, end);
}

}  // namespace ingot::codegen
