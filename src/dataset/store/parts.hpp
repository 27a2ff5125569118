// Part files, in a folder beside the result file: each holds what one rank of one launch computed of one array.
// A part is plain doubles after an empty first page, so a kill cannot corrupt its structure. When the run ends,
// write_part_header() fills that page with an HDF5 header, so that virtual datasets can refer to the values where they
// lie.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/file.hpp"
#include "dataset/entry.hpp"

namespace assay::dataset {

inline constexpr std::int64_t kPartHeaderBytes = 4096;
inline constexpr const char* kPartDataset = "values";

/// The folder that the settings of `output` name; empty if they name none.
Path parts_folder(const Path& output, const Settings& settings);

/// A name that no earlier run had, so that a result file that was renamed keeps its parts.
std::string new_parts_name(const Path& output);

/// Whether the folder was made for this output, and not for a file that the output was copied from.
bool owns_parts(const Path& output, const Path& folder);

bool is_parts_folder(const Path& path);

/// Removes the parts but those named, and the folder if that empties it. Other files stay.
void remove_parts(const Path& folder, const std::set<std::string>& kept = {});

/// 0 for a part that is missing.
std::int64_t values_in_part(const Path& part);

/// Reads a block of a part, which must fill `values`. False if it is cut short or does not hold what was written.
[[nodiscard]] bool read_part(const StoredBlock& block, std::span<double> values);

void write_part_header(const Path& part);

/// The parts of one rank of one launch.
class PartWriter {
 public:
  PartWriter(Path folder, int rank);

  /// Molecules finish out of order, but a virtual dataset is slow unless it consists of long extents. So each
  /// molecule gets its range when it is started. One without a range of the right size is written at the end.
  void reserve(std::int64_t index, MatrixArray array, std::int64_t size);

  /// The block's file is the part's bare name.
  StoredBlock write(std::int64_t index, MatrixArray array, std::span<const double> values);

  /// Drops the molecule's reservations.
  void release(std::int64_t index);

  /// Waits until what was written is on the disk.
  void sync();
  void close();

 private:
  struct Reservation {
    std::int64_t start = 0;
    std::int64_t size = 0;
  };

  struct Part {
    std::optional<File> file;
    std::int64_t end = 0;
    std::map<std::int64_t, Reservation> reserved;  ///< By molecule.
    bool unsynced = false;
  };

  Path folder_;
  std::string name_ending_;
  std::map<MatrixArray, Part> parts_;
  bool names_unsynced_ = false;
};

}  // namespace assay::dataset
