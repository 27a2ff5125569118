// The names under which files give a molecule's charge and spin.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "dataset/formats/key_values.hpp"

namespace assay::dataset {

enum class StateKey : std::uint8_t {
  kOther,
  kCharge,
  kMultiplicity,
  kUnpaired,  ///< 2S.
  kMoment,    ///< In Bohr magnetons: about 2S, with either sign.
  kSmiles,
  kLikeCharge,  ///< This and the next only resemble a known name.
  kLikeSpin,
};

/// Letter case, blanks, dots, dashes and underscores do not count.
StateKey state_key(std::string_view name);

/// The words of free text, without the punctuation between them.
std::vector<std::string_view> words_of_comment(std::string_view text);

/// What free text says as "charge: -1" or "multiplicity 3". A word that hints at a charge or spin but is followed by no
/// number has an empty value.
std::vector<KeyValue> state_keys_in(std::string_view text);

}  // namespace assay::dataset
