#include "runtime/kernels/contraction.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "all_tiles.h"

namespace rt = ingot_runtime;
using rt::Index;

namespace {

class Pool {
 public:
  explicit Pool(int count) { REQUIRE(threads.start(count, shares_.data(), nullptr, nullptr)); }
  ~Pool() { threads.stop(); }

  rt::Threads threads{};

 private:
  std::array<rt::Share, 8> shares_{};
};

// Small whole numbers, whose sums are exact in any order.
float element(Index position, int salt) { return static_cast<float>((position * 7 + position / 5 + salt) % 9 - 4); }

// Two segments a row, where the second is padding in every third row.
bool product_is_right(rt::Threads& threads, Index batches, Index rows, Index columns, Index length) {
  const Index panels = rt::ceil_quotient(columns, rt::kPanel), depth = 2 * length;
  std::vector<float> left(batches * rows * depth), packed(batches * panels * depth * rt::kPanel);
  const std::vector<float> zeros(length);
  std::vector<float> got(batches * rows * columns, 1e9F), want(got.size());
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = element(i, 1);
  for (Index batch = 0; batch < batches; ++batch) {
    for (Index i = 0; i < depth * columns; ++i) {
      const Index k = i / columns, column = i % columns;
      const float weight = element(i, batch);
      packed[((batch * panels + column / rt::kPanel) * depth + k) * rt::kPanel + column % rt::kPanel] = weight;
      for (Index row = 0; row < rows; ++row) {
        if (k < length || row % 3 != 0)
          want[(batch * rows + row) * columns + column] += left[(batch * rows + row) * depth + k] * weight;
      }
    }
  }
  rt::contract<2, 1, rt::kManyRows, 0, 1>(
      threads, {0, batches, 0, rows}, columns, length, left.data(), packed.data(), zeros.data(),
      [&](Index batch, Index row, Index* offsets) {
        offsets[0] = (batch * rows + row) * depth;
        offsets[1] = row % 3 == 0 ? -1 : offsets[0] + length;
      },
      [&](Index batch, Index row, Index first, Index last, const float* sums) {
        std::copy(sums, sums + (last - first), got.begin() + (batch * rows + row) * columns + first);
      });
  return got == want;
}

}  // namespace

TEST_CASE("tiles of every shape agree with plain loops") {
  for (const int count : {1, 3}) {
    Pool pool(count);
    for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 13, 50}) {
      for (const Index columns : {1, 15, 16, 17, 47, 64, 113, 300})
        CHECK(product_is_right(pool.threads, 2, rows, columns, 19));
    }
    CHECK(product_is_right(pool.threads, 1, 20, 70, 1100));
    CHECK(product_is_right(pool.threads, 3, 4, 5, 0));
  }
}

TEST_CASE("parallel_for covers its range once, call after call") {
  Pool pool(4);
  std::vector<int> visits(1003);
  for (int call = 0; call < 300; ++call) {
    rt::parallel_for<16>(pool.threads, 1003, 1000, [counts = visits.data()](Index first, Index last) {
      for (Index i = first; i < last; ++i) counts[i] += first % 16 == 0 ? 1 : 1000;
    });
  }
  CHECK(std::count(visits.begin(), visits.end(), 300) == 1003);
}
