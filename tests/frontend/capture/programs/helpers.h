// Control flow in a header, which is rewritten too.
#pragma once

#include "grid.h"

template <typename T>
T clamp_above(T value, T most) {
  if (value > most) return most;
  return value;
}

template <typename T>
auto halvings(T value) {
  T count = value * 0;
  while (value > 1) {
    value /= 2;
    count += 1;
  }
  return count;
}

template <typename Action>
void repeat(Tensor times, Action action) {
  for (; times > 0; --times) action();
}
