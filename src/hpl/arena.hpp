// Lays out a test's vectors and matrices in one allocation. An arena without memory only counts their bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hpl/shape.hpp"
#include "kernels/api/matrix_view.hpp"

namespace assay::hpl {

using kernels::MatrixView;

/// Rows start on multiples of this many elements, which the tensor-core GEMMs need to run at full speed.
inline constexpr std::int64_t kRowAlignment = 64;

/// A compact matrix at the start of `space`, whose rows must be at least as many and as wide.
template <class T>
MatrixView<T> reshaped(MatrixView<T> space, std::int64_t rows, std::int64_t columns) {
  return {space.data, rows, columns, round_up(columns, kRowAlignment)};
}

class Arena {
 public:
  Arena() = default;
  explicit Arena(std::byte* memory) : memory_(memory) {}

  template <class T>
  std::span<T> array(std::int64_t count) {
    constexpr std::int64_t kAlignmentBytes = 256;
    const std::int64_t offset = used_bytes_;
    used_bytes_ += round_up(count * static_cast<std::int64_t>(sizeof(T)), kAlignmentBytes);
    if (memory_ == nullptr) return {};
    return {reinterpret_cast<T*>(memory_ + offset), static_cast<std::size_t>(count)};
  }

  template <class T>
  MatrixView<T> matrix(std::int64_t rows, std::int64_t columns) {
    const std::int64_t stride = round_up(columns, kRowAlignment);
    return {array<T>(rows * stride).data(), rows, columns, stride};
  }

  [[nodiscard]] std::int64_t used_bytes() const { return used_bytes_; }

 private:
  std::byte* memory_ = nullptr;
  std::int64_t used_bytes_ = 0;
};

template <class T>
MatrixView<T> block(MatrixView<T> matrix, Range rows, Range columns) {
  return matrix.block(rows.begin, columns.begin, rows.size(), columns.size());
}

template <class T>
std::span<T> part(std::span<T> vector, Range range) {
  return vector.subspan(range.begin, range.size());
}

template <class T>
MatrixView<T> as_column(std::span<T> vector) {
  return {vector.data(), std::ssize(vector), 1, 1};
}

}  // namespace assay::hpl
