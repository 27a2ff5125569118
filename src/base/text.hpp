// Words and numbers as people and programs write them in text files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

std::string lower_case(std::string_view text);

std::string_view trimmed(std::string_view text);

/// Removes the first line from `text` and returns it. Lines end in LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

/// Replaces `words` with the blank-separated words of `line`. A no-break space is a blank.
void split_words(std::string_view line, std::vector<std::string_view>& words);

/// A number, NaN and infinities included. Exponents may be Fortran's (1.5D-3) or Mathematica's (1.5*^-3).
std::optional<double> parse_real(std::string_view word);

/// A whole number, also when written with a plus sign or as 2.0.
std::optional<std::int64_t> parse_integer(std::string_view word);

/// Input text for a message: in quotes, cut short, and without control characters.
std::string excerpt(std::string_view text);

}  // namespace assay
