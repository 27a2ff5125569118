// A row-major window on backend memory. Like a span, it owns nothing.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/math/host_device.hpp"

namespace assay::kernels {

template <class T>
struct MatrixView {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t stride = 0;  ///< Elements from one row to the next.

  [[nodiscard]] ASSAY_HD T& operator()(std::int64_t row, std::int64_t column) const {
    return data[(row * stride) + column];
  }

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }

  [[nodiscard]] MatrixView block(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    return {height > 0 && width > 0 ? &(*this)(row, column) : data, height, width, stride};
  }

  [[nodiscard]] MatrixView row_range(std::int64_t begin, std::int64_t end) const {
    return block(begin, 0, end - begin, columns);
  }

  [[nodiscard]] MatrixView column_range(std::int64_t begin, std::int64_t end) const {
    return block(0, begin, rows, end - begin);
  }

  [[nodiscard]] MatrixView rows_from(std::int64_t begin) const { return row_range(begin, rows); }
  [[nodiscard]] MatrixView columns_from(std::int64_t begin) const { return column_range(begin, columns); }

  /// Everything from the first element to the last, the gaps between rows included: what a message carries.
  [[nodiscard]] std::span<T> storage() const {
    return {data, empty() ? 0 : static_cast<std::size_t>(((rows - 1) * stride) + columns)};
  }
};

}  // namespace assay::kernels
