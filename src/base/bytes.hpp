#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace assay {

/// CRC-32 of the bytes, continuing from `so_far`.
inline std::uint32_t crc32_of(std::string_view bytes, std::uint32_t so_far = 0) {
  if (bytes.empty()) return so_far;
  return static_cast<std::uint32_t>(crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// The unsigned number in `width` little-endian bytes at `offset`; bytes beyond the end count as zero.
inline std::uint64_t little_endian(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width && offset + i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  }
  return value;
}

}  // namespace assay
