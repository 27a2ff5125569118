#include "dataset/formats/arrays/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

Shape squeezed(Shape shape) {
  if (shape.empty()) return {1};
  shape.erase(std::remove(shape.begin() + 1, shape.end(), 1), shape.end());
  return shape;
}

template <class T>
std::vector<std::string> spelt(const std::vector<T>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const T value : values) texts.push_back(fmt::to_string(value));
  return texts;
}

}  // namespace

void Array::fail(const std::string& cause) const { throw InputError(fmt::format("{}: {}", place_, cause)); }

void Array::describe(Shape shape, Kind kind, std::int64_t item_bytes) {
  auto bytes = static_cast<double>(std::max<std::int64_t>(item_bytes, 1));
  for (const std::int64_t length : shape) {
    if (length < 0) fail("has an impossible shape");
    bytes *= static_cast<double>(std::max<std::int64_t>(length, 1));
  }
  if (bytes > static_cast<double>(kLargestUnpackedBytes)) {
    fail(fmt::format("unpacks to more than the limit of {} GiB for one array", kLargestUnpackedBytes >> 30));
  }
  shape_ = std::move(shape);
  item_bytes_ = item_bytes;
  kind_ = item_bytes > kLongestTextBytes ? Kind::kOther : kind;
}

std::int64_t Array::row_size() const {
  std::int64_t size = 1;
  for (std::size_t axis = 1; axis < shape_.size(); ++axis) size *= shape_[axis];
  return size;
}

bool Array::has_shape(const Shape& expected) const { return squeezed(shape_) == squeezed(expected); }

Array& Array::require_shape(const Shape& expected) {
  if (!has_shape(expected))
    fail(fmt::format("has shape ({}), expected ({})", fmt::join(shape_, ", "), fmt::join(expected, ", ")));
  return *this;
}

template <class T>
std::vector<T> Array::next(std::int64_t rows) {
  if (rows > this->rows() - next_row_) fail("ends too soon");
  if (rows * row_size() * item_bytes_ > kLargestPieceBytes) fail("has rows that are too wide to be read");
  std::vector<T> values(static_cast<std::size_t>(rows * row_size()));
  if (!values.empty()) read(next_row_, values);
  next_row_ += rows;
  return values;
}

std::vector<double> Array::next_numbers(std::int64_t rows) {
  if (kind_ != Kind::kInteger && kind_ != Kind::kReal) fail("does not hold plain numbers");
  return next<double>(rows);
}

std::vector<int> Array::next_integers(std::int64_t rows) {
  const std::int64_t first = next_row_;
  std::vector<int> integers;
  for (const double value : next_numbers(rows)) {
    if (!(std::abs(value) <= std::numeric_limits<int>::max()) || value != static_cast<int>(value)) {
      fail(fmt::format("row {} holds {}, which is not a whole number of ordinary size",
                       first + (std::ssize(integers) / row_size()), value));
    }
    integers.push_back(static_cast<int>(value));
  }
  return integers;
}

std::vector<std::string> Array::next_texts(std::int64_t rows) {
  if (kind_ == Kind::kText) return next<std::string>(rows);
  return kind_ == Kind::kInteger ? spelt(next<std::int64_t>(rows)) : spelt(next_numbers(rows));
}

}  // namespace assay::dataset
