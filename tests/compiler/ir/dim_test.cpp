#include <doctest/doctest.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <algorithm>

#include "compiler/ir/type.h"
#include "compiler/support/error.h"

using namespace ingot;

namespace {

// An expression, and its value worked out on plain integers.
struct Sample {
  Dim dim;
  std::int64_t value;
};

std::int64_t pick(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

std::int64_t python_quotient(std::int64_t a, std::int64_t b) { return (a - ((a % b) + b) % b) / b; }

// Sizes n and m, and positions i < n, j < m and k < 6, as in a kernel.
struct World {
  Sizes sizes;
  std::vector<Sample> leaves;

  World() {
    const Sample n = add("n", 1, kLargestSize, pick(1, 9)), m = add("m", 1, 12, pick(1, 12));
    add("i", 0, n.dim - 1, pick(0, n.value - 1));
    add("j", 0, m.dim - 1, pick(0, m.value - 1));
    add("k", 0, 5, pick(0, 5));
    add("z", 0, kLargestSize, pick(0, 3));
  }

  Sample add(const std::string& name, std::int64_t low, const Dim& high, std::int64_t value) {
    sizes[name] = value;
    return leaves.emplace_back(Sample{Dim::symbol(name, low, high), value});
  }

  Sample draw(int depth) const {
    if (depth == 0 || pick(0, 5) == 0) {
      const std::int64_t constant = pick(-6, 12);
      return pick(0, 2) == 0 ? Sample{constant, constant} : leaves[pick(0, 5)];
    }
    const Sample a = draw(depth - 1), b = draw(depth - 1);
    const std::int64_t small = pick(1, 12);
    const Sample divisor = pick(0, 3) == 0 ? leaves[pick(0, 1)] : Sample{small, small};
    switch (pick(0, 8)) {
      case 0:
        return {a.dim + b.dim, a.value + b.value};
      case 1:
        return {a.dim - b.dim, a.value - b.value};
      case 2:
        return {a.dim * divisor.dim + b.dim, a.value * divisor.value + b.value};
      case 3:
        return {min(a.dim, b.dim), std::min(a.value, b.value)};
      case 4:
        return {max(a.dim, b.dim), std::max(a.value, b.value)};
      case 5:
        return {modulo(a.dim, divisor.dim), a.value - python_quotient(a.value, divisor.value) * divisor.value};
      case 6:
        return {floor_divide(a.dim, -small), python_quotient(-a.value, small)};
      default:
        return {floor_divide(a.dim, divisor.dim), python_quotient(a.value, divisor.value)};
    }
  }
};

}  // namespace

TEST_CASE("simplifying, bounding and proving never contradict the value") {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 1500;
  const auto property = [] {
    const World world;
    const Sample a = world.draw(3), b = world.draw(2);
    RC_LOG() << to_string(a.dim) << " and " << to_string(b.dim);
    RC_ASSERT(evaluate(a.dim, world.sizes) == a.value);
    RC_ASSERT(a.dim.low() <= a.value);
    RC_ASSERT(a.value <= a.dim.high());
    RC_ASSERT(!provably_less_equal(a.dim, b.dim) || a.value <= b.value);
    RC_ASSERT(!provably_different(a.dim, b.dim) || a.value != b.value);
    const Dim bound = upper_bound(b.dim, [](const Atom& symbol) { return symbol.name >= "i" && symbol.name <= "k"; });
    RC_ASSERT(!mentions(bound, "i"));
    RC_ASSERT(evaluate(bound, world.sizes) >= b.value);
  };
  rc::detail::TestListenerAdapter quiet;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters, quiet);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.is<rc::detail::SuccessResult>(), report.str());
}

TEST_CASE("equal sizes are written alike") {
  const Dim n = Dim::symbol("n"), m = Dim::symbol("m"), i = Dim::symbol("i", 0, n - 1), j = Dim::symbol("j", 0, m - 1);
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK(floor_divide(n * m * 12, m * 4) == n * 3);
  CHECK(floor_divide(floor_divide(n, 2), 3) == floor_divide(n, 6));
  CHECK(floor_divide(i * m + j, m) == i);
  CHECK(modulo(i * m + j, m) == j);
  CHECK(min(n, std::numeric_limits<std::int64_t>::max()) == n);
  CHECK(max(ceil_divide(n, 4) * 4 - n, 0) == ceil_divide(n, 4) * 4 - n);
  CHECK(broadcast_size(broadcast_size(n, m), n) == broadcast_size(m, n));
  CHECK(broadcast_size(min(n, 512), n) == n);
  CHECK(to_string(ceil_divide(n, 4) * 4) == "(n + 3) // 4 * 4");
}

TEST_CASE("what may differ is not proved equal or ordered") {
  const Dim n = Dim::symbol("n"), m = Dim::symbol("m");
  CHECK(floor_divide(n, 2) * 2 != n);
  CHECK_FALSE(provably_less_equal(n, m));
  CHECK_FALSE(provably_less_equal(n, n * m));
  CHECK_FALSE(provably_different(n, m + 1));
  CHECK(evaluate(broadcast_size(n, m), {{"n", 1}, {"m", 0}}) == 0);
}

TEST_CASE("a size that overflows or is not known is an error") {
  CHECK_THROWS_AS(Dim(kLargestSize) * kLargestSize, Error);
  CHECK_THROWS_AS(element_count(Ints{1 << 30, 1 << 30}), Error);
  CHECK_THROWS_WITH(Dim::symbol("batch").value(), doctest::Contains("option dim batch=N"));
}
