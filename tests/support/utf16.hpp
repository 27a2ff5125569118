#pragma once

#include <string>
#include <string_view>

namespace assay::test {

/// As Windows' Notepad and PowerShell save text: after a byte-order mark.
inline std::string as_utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

inline std::string as_utf16(std::string_view ascii) { return as_utf16(std::u16string(ascii.begin(), ascii.end())); }

}  // namespace assay::test
