#pragma once

#include <string>
#include <string_view>

namespace assay {

/// Appends `bytes`, in an encoding that iconv knows, to `text` as UTF-8, and returns how many were converted: it
/// stops at an invalid or incomplete character.
std::size_t append_as_utf8(std::string_view bytes, const char* encoding, std::string& text);

/// Text that is not UTF-8 is taken for Latin-1, as older editors save it. NUL, which a C string cannot hold, becomes a
/// blank.
void make_utf8(std::string& text);

}  // namespace assay
