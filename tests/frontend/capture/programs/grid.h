// Makes a function of two integers a graph, and lists it for a main that calls each one eagerly on a grid of inputs.
#pragma once

#include <ingot/ingot.h>

#include <iostream>
#include <map>

using ingot::Tensor;

inline Tensor number(std::int64_t value) { return ingot::scalar(value); }

inline std::map<std::string, Tensor (*)(Tensor, Tensor)> listed;

#define ON_GRID(name)                                                      \
  static const bool name##_is_listed = listed.emplace(#name, name).second; \
  INGOT_GRAPH(name, "a: i64, b: i64")

inline int print_grid() {
  for (const auto& [name, function] : listed) {
    for (int a = -2; a <= 9; ++a) {
      for (int b = -2; b <= 9; ++b)
        std::cout << name << ' ' << a << ' ' << b << ' ' << function(number(a), number(b)).item<std::int64_t>() << '\n';
    }
  }
  return 0;
}
