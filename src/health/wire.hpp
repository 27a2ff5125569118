// Sends plain structs between ranks. One that holds strings or vectors lists its members in fields().
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "cluster/world.hpp"

namespace assay::health {

/// Calls `transfer(address, bytes)` on every part of `value`. A length comes before its items, so it can be read.
template <typename T, typename Transfer>
void for_each_part(T& value, const Transfer& transfer) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    transfer(&value, sizeof(T));
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (for_each_part(field, transfer), ...); }, value.fields());
  } else {
    std::size_t length = value.size();
    transfer(&length, sizeof(length));
    value.resize(length);
    for (auto& item : value) for_each_part(item, transfer);
  }
}

enum class To : std::uint8_t { kAll, kRoot };

/// Collective. Every rank's value; with kRoot, nothing on the other ranks.
template <typename T>
std::vector<T> collect(cluster::World& world, T own, To to = To::kAll) {
  std::string bytes;
  for_each_part(own, [&](const void* part, std::size_t size) { bytes.append(static_cast<const char*>(part), size); });
  std::vector<T> all;
  for (std::string_view rest : to == To::kAll ? world.all_gather(bytes) : world.gather(bytes)) {
    for_each_part(all.emplace_back(), [&](void* part, std::size_t size) {
      std::memcpy(part, rest.data(), size);
      rest.remove_prefix(size);
    });
  }
  return all;
}

}  // namespace assay::health
