// The reference matrix product, in a file of its own because Eigen is slow to compile.
#pragma once

#include <cstdint>

namespace ingot::primitives {

// c = a * b for dense row-major a[m, k], b[k, n] and c[m, n].
void matrix_product(const double* a, const double* b, double* c, std::int64_t m, std::int64_t k, std::int64_t n);
void matrix_product(const std::int64_t* a, const std::int64_t* b, std::int64_t* c, std::int64_t m, std::int64_t k,
                    std::int64_t n);  // Wraps.

}  // namespace ingot::primitives
