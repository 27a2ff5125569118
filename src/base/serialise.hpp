// Values as bytes, for files and for messages between ranks. The layout is stored in files, so it must never change:
// - a trivially copyable value is its bytes in memory;
// - a pair, a tuple, or a struct with `auto fields() { return std::tie(...); }` is its members in order;
// - a string or a vector is its length in 32 bits, and then its items.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "kernels/api/error.hpp"

namespace assay {

static_assert(std::endian::native == std::endian::little && sizeof(int) == 4,
              "values are stored as they lie in memory");

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

template <class T>
concept ListsFields = requires(T& value) { value.fields(); };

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
    } else if constexpr (ListsFields<T>) {
      std::apply(*this, const_cast<T&>(field).fields());  // Only read; this spares each struct a const overload.
    } else if constexpr (TupleLike<T>) {
      std::apply(*this, field);
    } else {
      put(static_cast<std::uint32_t>(field.size()));
      if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
        if (!field.empty()) bytes_.append(reinterpret_cast<const char*>(field.data()), field.size() * sizeof(field[0]));
      } else {
        for (const auto& item : field) put(item);
      }
    }
  }

  std::string bytes_;
};

/// Throws RunError where the bytes end too soon.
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
    } else if constexpr (ListsFields<T>) {
      std::apply(*this, field.fields());
    } else if constexpr (TupleLike<T>) {
      std::apply(*this, field);
    } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      const std::string_view items = take(std::size_t{get<std::uint32_t>()} * sizeof(field[0]));
      field.resize(items.size() / sizeof(field[0]));
      if (!items.empty()) std::memcpy(field.data(), items.data(), items.size());
    } else {
      field.clear();  // Grown item by item, so that a damaged length cannot take all memory.
      for (auto left = get<std::uint32_t>(); left > 0; --left) read(field.emplace_back());
    }
  }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size()) throw RunError("a record is shorter than its fields");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  std::string_view bytes_;
};

template <class... Fields>
std::string to_bytes(const Fields&... fields) {
  Encoder encoder;
  encoder(fields...);
  return std::move(encoder).bytes();
}

template <class T>
T from_bytes(std::string_view bytes) {
  return Decoder(bytes).get<T>();
}

}  // namespace assay
