// The key=value text of extended XYZ, which also holds an entry's extra keys.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay::dataset {

struct KeyValue {
  std::string key;
  std::string value;  ///< Without its quotes and escapes; an array in brackets keeps the brackets.

  bool operator==(const KeyValue&) const = default;
};

struct KeyValues {
  std::vector<KeyValue> pairs;
  std::string free_text;  ///< The words that belong to no pair.
  bool unclosed = false;  ///< A value's quote or bracket never ends.
};

KeyValues parse_key_values(std::string_view text);

/// Adds a pair to `text`, quoted as parse_key_values and ASE need it. Control characters become blanks.
void append_key_value(std::string& text, std::string_view key, std::string_view value);

}  // namespace assay::dataset
