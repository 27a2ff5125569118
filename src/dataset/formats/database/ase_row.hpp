// An ASE Atoms object with its results and keys, as JSON in the names of ase.db.row.AtomsRow.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "dataset/formats/json_values.hpp"

namespace assay::dataset::database {

/// The little-endian numbers of a NumPy type such as "float64", as a list; null for a type that holds no plain numbers.
nlohmann::json decode_numbers(std::string_view bytes, std::string_view type, const MoleculeRecord& record);

/// Gives `count` bytes from an offset on, or fails the record.
using ByteSource = std::function<std::string(std::uint64_t offset, std::uint64_t count)>;

/// Turns [shape, type, offset] into an "__ndarray__" with its values; null for one too large to be kept.
nlohmann::json load_array(const nlohmann::json& reference, const ByteSource& bytes_at, const MoleculeRecord& record);

void emit_ase_row(const nlohmann::json& row, MoleculeRecord& record);

}  // namespace assay::dataset::database
