// Control flow in helpers, lambdas, templates and methods, on tensors that are reached by other names.
#include <algorithm>
#include <memory>

#include "helpers.h"

namespace {

void order(Tensor& low, Tensor& high) {
  if (low <= high) return;
  std::swap(low, high);
}

std::pair<Tensor, Tensor> divide(const Tensor& a, const Tensor& b) {
  if (b == 0) return {a, b};
  return {a / b, a % b};
}

struct Range {
  Tensor low, high;

  void widen(const Tensor& x) {
    if (x < low) low = x;
    if (x > high) high = x;
  }
};

Range around(const Tensor& x) {
  if (x < 0) return Range{x, -x};
  const Range near = {.low = x - 1, .high = x + 1};
  return near;
}

std::vector<Tensor> three(const Tensor& x) {
  while (true) {
    if (x % 2 == 0) return {x, x * 2, x * 3};
    break;
  }
  return {x, x, x};
}

struct Rule {
  virtual ~Rule() = default;
  virtual Tensor apply(const Tensor& x) const = 0;
};

struct Halve : Rule {
  Tensor apply(const Tensor& x) const override { return x % 2 == 0 ? x / 2 : x + 1; }
};

Tensor power(const Tensor& x, int exponent) {
  if (exponent == 0) return number(1);
  if (x == 0) return x;
  return x * power(x, exponent - 1);
}

const auto kFold = [](const Tensor& x) {
  if (x < 0) return -x;
  return x;
};

}  // namespace

Tensor by_reference(Tensor a, Tensor b) {
  Tensor c = number(4);
  while (a != b) {
    order(a, b);
    order(b, c);
    a += a < b ? 1 : 0;
  }
  return a * 100 + c;
}
ON_GRID(by_reference);

Tensor by_lambda(Tensor a, Tensor b) {
  Tensor sum = number(0);
  const std::function<void()> add = [&] {
    if (b % 3 == 0) return;
    sum += b;
  };
  repeat(a, [&] {
    add();
    ++b;
  });
  return sum;
}
ON_GRID(by_lambda);

Tensor by_templates(Tensor a, Tensor b) {
  const auto magnitude = [](auto x) { return x < 0 ? -x : x; };
  return clamp_above(a, b) * clamp_above(clamp_above(9, 7), 8) + halvings(a * b) * 100 + halvings(64) +
         magnitude(a) * magnitude(-3);
}
ON_GRID(by_templates);

Tensor by_pairs(Tensor a, Tensor b) {
  auto [quotient, rest] = divide(a * 7, b);
  while (rest > 1) std::tie(quotient, rest) = divide(quotient + rest, rest - 1);
  return quotient * 100 + rest;
}
ON_GRID(by_pairs);

Tensor by_struct(Tensor a, Tensor b) {
  Range range = around(a);
  for (; b > 0; b -= 2) range.widen(b * (b % 4 - 1));
  if (range.high > 8) range = around(range.low);
  return range.low * 100 + range.high;
}
ON_GRID(by_struct);

Tensor by_vector(Tensor a, Tensor b) {
  std::vector<Tensor> state = three(a);
  for (; b > 0; --b) {
    for (std::size_t i = 1; i < state.size(); ++i) state[i] += state[i - 1];
    if (b == 5) state = three(state.back());
    for (Tensor& each : state) each %= 97;
  }
  return state[1] * 100 + state[2];
}
ON_GRID(by_vector);

Tensor by_algorithm(Tensor a, Tensor b) {
  std::array<Tensor, 3> values = {a, b, a - b};
  std::for_each(values.begin(), values.end(), [&](Tensor& x) {
    while (x > 2) x -= 3;
  });
  return values[0] * 100 + values[1] * 10 + values[2];
}
ON_GRID(by_algorithm);

Tensor by_virtual_call(Tensor a, Tensor b) {
  const std::unique_ptr<Rule> rule = std::make_unique<Halve>();
  while (a > 2) a = rule->apply(a);
  return a + power(kFold(b), 3);
}
ON_GRID(by_virtual_call);

Tensor plain_work_inside(Tensor a, Tensor b) {
  while (a > 0) {
    std::vector<Tensor> terms;
    int weight = 1;
    for (int i = 0; i < 3; ++i, weight *= 2) terms.push_back(a * weight);
    b += ingot::sum(ingot::stack(terms));
    a -= 2;
  }
  return b;
}
ON_GRID(plain_work_inside);

Tensor by_destructor(Tensor a, Tensor b) {
  struct Clamp {
    Tensor& value;
    ~Clamp() {  // NOLINT(bugprone-exception-escape)
      if (value > 6) value = number(6);
    }
  };
  if (b > 2) {
    const Clamp guard{a};
    a += b;
  }
  return a;
}
ON_GRID(by_destructor);

Tensor with_own_state(Tensor a, Tensor b) {
  static const ingot::Variable weights(ingot::arange(1, 4), "weights");
  const auto sorted = [](const Tensor& x, const Tensor& y) {
    if (x < y) return std::tuple(x, y);
    return std::tuple(y, x);
  };
  if (a != 3) {
    auto next = [n = 0]() mutable { return n++; };
    std::vector<Tensor> parts;
    parts = three(a < 0 ? b : b < 4 ? a : b);
    std::ranges::reverse(parts);
#pragma GCC unroll 3
    for (const Tensor& part : parts) b += part * weights[next()];
  }
  return std::get<0>(sorted(a, b)) * 100 + b;
}
ON_GRID(with_own_state);

int main() { return print_grid(); }
