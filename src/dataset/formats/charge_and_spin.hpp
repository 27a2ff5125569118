// Decides a molecule's charge and multiplicity from all that its input says about them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dataset/formats/key_values.hpp"
#include "dataset/formats/reading.hpp"

namespace assay::dataset {

/// xtb's .CHRG and .UHF in the folder of a file, each with its first word.
std::vector<KeyValue> read_state_files(const std::string& path);

struct OptionsUsed {
  bool charge = false;
  bool multiplicity = false;
};

/// Sets the entry's charge, multiplicity and origin. The first source that gives a value counts: the reader's metadata,
/// other keys, free text, ASE's per-atom arrays, a charged SMILES, the options, `state_files`, and at last the default.
/// Calls warn(topic, message) where sources disagree or cannot be understood.
OptionsUsed decide_charge_and_spin(Entry& entry, const FileMetadata& metadata, const ReadOptions& options,
                                   const std::vector<KeyValue>& state_files,
                                   const std::function<void(const std::string&, const std::string&)>& warn);

}  // namespace assay::dataset
