// The text formats other than XYZ. A reader throws InputError, naming the line, for a file that is broken or ambiguous.
#pragma once

#include <iosfwd>

#include "dataset/formats/reading.hpp"
#include "dataset/formats/table.hpp"

namespace assay::dataset::text {

bool begins_as_sdf(const FileHead& head);
void read_sdf(std::istream& stream, Reading& reading);

bool begins_as_mol2(const FileHead& head);
void read_mol2(std::istream& stream, Reading& reading);

bool begins_as_pdb(const FileHead& head);
void read_pdb(std::istream& stream, Reading& reading);

bool begins_as_orca(const FileHead& head);
void read_orca(std::istream& stream, Reading& reading);

bool begins_as_gaussian(const FileHead& head);
void read_gaussian(std::istream& stream, Reading& reading);

bool begins_as_qcschema(const FileHead& head);
void read_qcschema(std::istream& stream, Reading& reading);

}  // namespace assay::dataset::text
