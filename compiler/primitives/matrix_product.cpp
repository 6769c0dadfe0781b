#include "compiler/primitives/matrix_product.h"

#include <Eigen/Core>

namespace ingot::primitives {

void matrix_product(const double* a, const double* b, double* c, std::int64_t m, std::int64_t k, std::int64_t n) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Matrix>(c, m, n).noalias() = Eigen::Map<const Matrix>(a, m, k) * Eigen::Map<const Matrix>(b, k, n);
}

void matrix_product(const std::int64_t* a, const std::int64_t* b, std::int64_t* c, std::int64_t m, std::int64_t k,
                    std::int64_t n) {
  for (std::int64_t row = 0; row < m; ++row) {
    for (std::int64_t column = 0; column < n; ++column) {
      std::uint64_t sum = 0;
      for (std::int64_t i = 0; i < k; ++i) sum += static_cast<std::uint64_t>(a[row * k + i]) * b[i * n + column];
      c[row * n + column] = static_cast<std::int64_t>(sum);
    }
  }
}

}  // namespace ingot::primitives
