// Plain values, texts and lists of plain values as bytes: in a fixed order, each list after its length.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "kernels/api/error.hpp"

namespace assay {

static_assert(std::endian::native == std::endian::little && sizeof(int) == 4,
              "values are stored as they lie in memory");

class Encoder {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  std::string bytes() && { return std::move(bytes_); }

 private:
  template <class T>
  void put(const T& field) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&field), sizeof(T));
    } else {
      put(static_cast<std::uint32_t>(field.size()));
      if (!field.empty()) bytes_.append(reinterpret_cast<const char*>(field.data()), field.size() * sizeof(field[0]));
    }
  }

  std::string bytes_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (read(fields), ...);
  }

  [[nodiscard]] bool empty() const { return bytes_.empty(); }

  template <class T>
  T get() {
    T field{};
    read(field);
    return field;
  }

 private:
  template <class T>
  void read(T& field) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      const std::string_view bytes = take(sizeof(T));
      std::memcpy(&field, bytes.data(), bytes.size());
    } else {
      const std::string_view items = take(std::size_t{get<std::uint32_t>()} * sizeof(field[0]));
      field.resize(items.size() / sizeof(field[0]));
      if (!items.empty()) std::memcpy(field.data(), items.data(), items.size());
    }
  }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size()) throw RunError("a record of the saved run is shorter than its fields");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  std::string_view bytes_;
};

}  // namespace assay
