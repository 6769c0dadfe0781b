// The operators that skip an operand, and plain numbers that depend on tensors.
#include "grid.h"

#define LIMIT 4

Tensor chooses(Tensor a, Tensor b) { return a > LIMIT ? a - b : b > a ? b : a * a; }
ON_GRID(chooses);

Tensor skips_what_would_fail(Tensor a, Tensor b) {
  const Tensor table = ingot::tensor<std::int64_t>({5, 0, 7, 2});
  if (a >= 0 && a < 4 && table[a] > b) return table[a];
  if (b == 0 || a / b > 1) return number(-1);
  return number(-2);
}
ON_GRID(skips_what_would_fail);

Tensor skips_an_assignment(Tensor a, Tensor b) {
  // NOLINTNEXTLINE(bugprone-assignment-in-if-condition): the assignment must be skipped with its operand.
  if (a > 3 && (b += 10) > 14) a = -a;
  a < 0 || (b *= 2);
  return a * 100 + b;
}
ON_GRID(skips_an_assignment);

Tensor mixes_plain_conditions(Tensor a, Tensor b) {
  for (int i = 0; i < 3; ++i) {
    if ((i > 0 && a > b) || !(i < 2 || b % 2)) a -= 3;
  }
  return a;
}
ON_GRID(mixes_plain_conditions);

Tensor chooses_numbers(Tensor a, Tensor b) {
  a += b % 2 == 0 ? 10 : -10;
  const Tensor scaled = a.astype(ingot::DType::f32) * (b > 3 ? 0.5 : 2);
  const Tensor table = ingot::tensor<std::int64_t>({5, 11});
  return scaled.astype(ingot::DType::i64) + table[a > b ? 0 : 1] + ingot::scalar<std::int64_t>(a > 0 ? 1000 : 0);
}
ON_GRID(chooses_numbers);

Tensor computes_as_cpp_does(Tensor a, Tensor b) {
  // NOLINTNEXTLINE(bugprone-integer-division): it must truncate, as C++'s does.
  if (a.item<int>() / 2 > b.item<double>() / 4) return number(1);
  if (static_cast<unsigned>(a.item<int>()) > 7U) return number(2);
  if ((float)a.item<int>() * 0.1F > 0.3) return number(3);
  if (-a.item<int>() == ~b.item<int>() || (a.item<std::uint8_t>() << 7 & 256) != 0) return number(4);
  return number(5);
}
ON_GRID(computes_as_cpp_does);

Tensor names_conditions(Tensor a, Tensor b) {
  const bool inside = a > 0 && a < 6;
  const auto is_odd = bool(b % 2);
  const bool is_large(b > 6);
  const int kind = (a + 2).item<int>() % 3;
  if (inside != is_odd) b += kind;
  if (kind == 1 && !is_large) b *= 5;
  return b;
}
ON_GRID(names_conditions);

bool is_prime(const Tensor& n);

int sign(const Tensor& x) {
  if (x < 0) return -1;
  return x > 0 ? 1 : 0;
}

Tensor asks_helpers(Tensor a, Tensor b) {
  const auto is_between = [&](const Tensor& x) { return x > b && x < b + 6; };
  while (!is_prime(a)) ++a;
  return is_between(a) ? a * sign(b) : a + 100;
}
ON_GRID(asks_helpers);

bool is_prime(const Tensor& n) {
  for (Tensor d = number(2); d * d <= n; ++d) {
    if (n % d == 0) return false;
  }
  return static_cast<bool>(n > 1);
}

Tensor counts_a_fixed_size(Tensor a, Tensor b) {
  const Tensor pair = ingot::stack({a, b});
  for (int i = 0; i < pair.size(0).item<int>(); ++i) {
    if (pair[i] > 2) a += pair[i];
  }
  return a;
}
ON_GRID(counts_a_fixed_size);

int main() { return print_grid(); }
