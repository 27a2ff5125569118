// ASE's binary files, and SQLite. A reader throws InputError, naming the row, for a file that is broken.
#pragma once

#include <iosfwd>

#include "base/file.hpp"
#include "dataset/formats/reading.hpp"

namespace assay::dataset::database {

void read_traj(std::istream& stream, Reading& reading);
void read_aselmdb(const Path& file, Reading& reading);

/// ASE's, QH9's or nablaDFT's.
void read_sqlite(const Path& file, Reading& reading);

}  // namespace assay::dataset::database
