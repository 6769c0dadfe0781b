// To and from Eigen's dense types. Only a program that calls these needs Eigen's headers.
#pragma once

#include "ingot/tensor.h"

namespace INGOT_NAMESPACE {

// What is a vector by its type gets one axis, and anything else two.
template <typename Expression>
Tensor from_eigen(const Expression& expression) {
  const auto& matrix = expression.eval();
  const auto elements = std::make_unique<typename Expression::Scalar[]>(static_cast<std::size_t>(matrix.size()));
  for (std::int64_t i = 0; i < matrix.size(); ++i) elements[i] = matrix(i / matrix.cols(), i % matrix.cols());
  return tensor(std::span(elements.get(), static_cast<std::size_t>(matrix.size())),
                Expression::IsVectorAtCompileTime ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()});
}

// As in to_eigen<Eigen::MatrixXf>(x). One axis is a column, unless the type is a row.
template <typename Matrix>
Matrix to_eigen(const Tensor& tensor) {
  Shape shape = tensor.shape();
  while (shape.size() < 2) shape.insert(Matrix::RowsAtCompileTime == 1 ? shape.begin() : shape.end(), 1);
  const auto fits = [](std::int64_t size, int most, int fixed) {
    return (fixed < 0 || size == fixed) && (most < 0 || size <= most);
  };
  if (shape.size() != 2 || !fits(shape[0], Matrix::MaxRowsAtCompileTime, Matrix::RowsAtCompileTime) ||
      !fits(shape[1], Matrix::MaxColsAtCompileTime, Matrix::ColsAtCompileTime))
    throw Error("error: the tensor's shape does not fit the Eigen type");
  const auto elements = tensor.to_vector<typename Matrix::Scalar>();
  Matrix matrix;
  matrix.resize(shape[0], shape[1]);
  for (std::int64_t i = 0; i < matrix.size(); ++i)
    matrix(i / shape[1], i % shape[1]) = elements[static_cast<std::size_t>(i)];
  return matrix;
}

}  // namespace INGOT_NAMESPACE
