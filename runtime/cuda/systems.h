// Stacks of linear systems and of Cholesky factors, with a thread for each matrix.
#pragma once

#include "teams.h"
// This needs the loads and stores that teams.h has brought in.
#include "../kernels/factors.h"

namespace ingot_runtime {
namespace {

template <typename T>
INGOT_FUNCTION void solve(Index count, Index n, Index width, const T* a, const T* b, T* factors, T* x) {
  for (Team<1> team(count); team.is_busy(); team.next()) {
    const Index matrix = team.row() * n * n, solution = team.row() * n * width;
    for (Index i = matrix; i < matrix + n * n; ++i) store(factors + i, load(a + i));
    for (Index i = solution; i < solution + n * width; ++i) store(x + i, load(b + i));
    solve_in_place<ScalarRows>(n, width, factors + matrix, x + solution);
  }
}

template <typename T>
INGOT_FUNCTION void cholesky(Index count, Index n, const T* a, T* lower) {
  for (Team<1> team(count); team.is_busy(); team.next())
    factor_cholesky<ScalarRows>(n, a + team.row() * n * n, lower + team.row() * n * n);
}

}  // namespace
}  // namespace ingot_runtime
