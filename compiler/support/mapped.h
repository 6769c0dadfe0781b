// A list made from another, item by item.
#pragma once

#include <functional>
#include <vector>

namespace ingot {

// Calls `function`, which may be a pointer to a member, on the items in order.
template <typename Items, typename Function>
auto mapped(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *items.begin()))>> result;
  result.reserve(items.size());
  for (const auto& item : items) result.push_back(std::invoke(function, item));
  return result;
}

}  // namespace ingot
