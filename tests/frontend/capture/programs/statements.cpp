// Each kind of statement and jump, on tensors and mixed with plain control flow.
#include "grid.h"

Tensor if_chain(Tensor a, Tensor b) {
  Tensor result;
  if (a < b)
    result = b - a;
  else if (a == b)
    result = number(100);
  else {
    result = a * b;
  }
  return result;
}
ON_GRID(if_chain);

Tensor if_with_declarations(Tensor a, Tensor b) {
  if (Tensor sum = a + b; sum > 5) a = sum;
  if (Tensor rest = b % 3) b += rest * 10;
  return a * 100 + b;
}
ON_GRID(if_with_declarations);

Tensor gcd(Tensor a, Tensor b) {
  while (b != 0) {
    const Tensor rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}
ON_GRID(gcd);

Tensor counted(Tensor a, Tensor b) {
  Tensor sum = number(0);
  for (Tensor i = a, j = b; i < j; ++i, j -= 2) sum += i * j;
  return sum;
}
ON_GRID(counted);

Tensor digits(Tensor a, Tensor b) {
  Tensor count = number(0);
  a *= b * b;
  do {
    a /= 3;
    count++;
  } while (a != 0);
  return count;
}
ON_GRID(digits);

Tensor condition_assigns(Tensor a, Tensor b) {
  while (a-- > 0) b = b * 2 + a;
  return b * 100 + a;
}
ON_GRID(condition_assigns);

Tensor break_and_continue(Tensor a, Tensor b) {
  Tensor sum = number(0), i;
  for (i = number(0); i < a + 3; ++i) {
    if (i % 3 == 1) continue;
    if (i > b) break;
    sum += i;
  }
  return sum * 100 + i;
}
ON_GRID(break_and_continue);

Tensor do_continue(Tensor a, Tensor b) {
  do {
    --a;
    if (a % 2 == 0) continue;
    b += a;
  } while (a > 0);
  return b;
}
ON_GRID(do_continue);

Tensor endless(Tensor a, Tensor b) {
  for (;;) {
    a += 3;
    if (a > b * 2) break;
    --b;
  }
  while (true) {
    if (b % 4 == 0) return a * 100 + b;
    ++b;
  }
}
ON_GRID(endless);

Tensor early_returns(Tensor a, Tensor b) {
  if (a < 0) return number(-1);
  int scale = 3;
  scale *= 2;
  if (b < 0) {
    if (a > 4) return a;
    b = -b;
  }
  return a * scale + b;
}
ON_GRID(early_returns);

Tensor return_from_nested_loops(Tensor a, Tensor b) {
  for (Tensor i = number(1); i < a; ++i) {
    for (Tensor j = i; j < a; ++j) {
      if (j - i > 3) break;
      if (i * j == b * 2) return i * 10 + j;
    }
    b += i % 2;
  }
  return -b;
}
ON_GRID(return_from_nested_loops);

Tensor falls_through(Tensor a, Tensor b) {
  switch (a.item<int>()) {
    case -1:
    case 0:
      b += 1;
      [[fallthrough]];
    case 1:
      b *= 3;
      break;
    default:
      b = -b;
      [[fallthrough]];
    case 4: {
      if (b > 2) break;
      b += 50;
      break;
    }
    case 7:
      return number(777);
  }
  return b;
}
ON_GRID(falls_through);

enum class Step : std::uint8_t { skip, add, stop };

Tensor switch_in_loop(Tensor a, Tensor b) {
  while (a > 0) {
    a -= 1;
    switch (static_cast<Step>((a + b * b).item<int>() % 5)) {
      case Step::skip:
        continue;
      case Step::add:
        b += 2;
        break;
      case Step::stop:
        a -= 4;
    }
    b += 10;
  }
  return b;
}
ON_GRID(switch_in_loop);

Tensor plain_switch(Tensor a, Tensor b) {
  for (int mode = 0; mode < 3; ++mode) {
    switch (mode) {
      case 0:
        if (a > 5) break;
        b += 1;
        break;
      case 1:
        if (a > b) continue;
        [[fallthrough]];
      default:
        b *= 2;
    }
    b += mode;
  }
  return b;
}
ON_GRID(plain_switch);

Tensor unrolled_with_break(Tensor a, Tensor b) {
  for (int i = 0; i < 6; ++i) {
    if (i == 2) continue;
    if (a > b + 9) break;
    a += i;
  }
  return a;
}
ON_GRID(unrolled_with_break);

Tensor bounded_by_plain_counter(Tensor a, Tensor b) {
  int passes = 0;
  while (passes < 4 && a < 20) {
    a = a * 2 + passes;
    ++passes;
  }
  for (int i = 0; b < 8; ++i) {
    if (i == 3) break;
    b += i;
  }
  for (int i = 0;; ++i) {
    if (b > a) break;
    if (i == 2) break;
    b += 5;
  }
  return a * 100 + b;
}
ON_GRID(bounded_by_plain_counter);

Tensor over_a_range(Tensor a, Tensor b) {
  for (const int prime : {2, 3, 5, 7}) {
    if (a == prime) continue;
    if (b == prime) break;
    if (a * b == prime * 6) return number(-prime);
    a += 1;
  }
  return a;
}
ON_GRID(over_a_range);

Tensor first_value_in_loop(Tensor a, Tensor b) {
  Tensor last;
  do {
    last = a * b;
    a -= 2;
  } while (a > 0);
  return last;
}
ON_GRID(first_value_in_loop);

Tensor retyped_after_return(Tensor a, Tensor b) {
  if (a > b) return b;
  a = ingot::stack({a, b}).astype(ingot::DType::f32);
  return ingot::sum(a * 1.5).astype(ingot::DType::i64);
}
ON_GRID(retyped_after_return);

Tensor growing(Tensor a, Tensor b) {
  Tensor kept = ingot::zeros({0}, ingot::DType::i64).with_capacity(0, 16);
  for (; a > 0; --a) {
    if (a % 3 != b % 3) kept = ingot::concatenate({kept, ingot::reshape(a, {1})});
  }
  return ingot::sum(kept) * 100 + kept.size(0);
}
ON_GRID(growing);

int main() { return print_grid(); }
