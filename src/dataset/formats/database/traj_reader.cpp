// ASE's trajectory, in the format of ase.io.ulm: a header, a table of offsets, and for each frame JSON that points to
// its arrays. A key that ends in a dot holds such a reference, or an object with more of them.
#include <fmt/format.h>

#include <istream>

#include "base/bytes.hpp"
#include "dataset/formats/database/ase_row.hpp"
#include "dataset/formats/database/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::database {
namespace {

class UlmFile {
 public:
  explicit UlmFile(std::istream& stream)
      : stream_(&stream),
        size_(static_cast<std::uint64_t>(std::max<std::int64_t>(stream.seekg(0, std::ios::end).tellg(), 0))) {}

  [[nodiscard]] std::string bytes_at(std::uint64_t offset, std::uint64_t count, const MoleculeRecord& record) const {
    if (offset > size_ || count > size_ - offset) record.fail("the trajectory is damaged or cut short");
    if (count > kLargestRecordBytes)
      record.fail(fmt::format("is larger than the limit of {} MiB", kLargestRecordBytes >> 20));
    std::string bytes(count, '\0');
    if (!stream_->seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes)))
      record.fail("cannot be read");
    return bytes;
  }

  [[nodiscard]] std::uint64_t integer_at(std::uint64_t offset, const MoleculeRecord& record) const {
    return little_endian(bytes_at(offset, 8, record), 0, 8);
  }

  /// With its arrays loaded, and without the dots.
  // NOLINTNEXTLINE(misc-no-recursion): bounded by kDeepestJson.
  [[nodiscard]] nlohmann::json loaded(const nlohmann::json& object, const MoleculeRecord& record) const {
    nlohmann::json result = nlohmann::json::object();
    const auto source = [&](std::uint64_t offset, std::uint64_t count) { return bytes_at(offset, count, record); };
    for (const auto& [key, value] : object.items()) {
      if (!key.ends_with('.') || !value.is_object()) {
        result[key] = value;
      } else {
        result[key.substr(0, key.size() - 1)] =
            value.contains("ndarray") ? load_array(value["ndarray"], source, record) : loaded(value, record);
      }
    }
    return result;
  }

 private:
  std::istream* stream_;
  std::uint64_t size_;
};

/// In a frame, "charges" and "magmoms" are the initial ones, and the calculator holds the results.
nlohmann::json row_of_frame(const nlohmann::json& frame) {
  nlohmann::json row = nlohmann::json::object();
  for (const auto& [key, value] : frame.items()) {
    if (key == "version" || key == "ase_version" || key == "calculator") continue;
    row[key == "charges" || key == "magmoms" ? "initial_" + key : key] = value;
  }
  if (!member_of(frame, "calculator").is_object()) return row;
  for (const auto& [key, value] : frame["calculator"].items())
    row[key == "name" ? "calculator" : key == "parameters" ? "calculator_parameters" : key] = value;
  return row;
}

}  // namespace

void read_traj(std::istream& stream, Reading& reading) {
  const UlmFile file(stream);
  const MoleculeRecord whole(reading, reading.path());
  if (!file.bytes_at(8, 16, whole).starts_with("ASE-Trajectory"))
    whole.fail("is an ULM file, but no trajectory of ASE");
  const std::uint64_t frames = file.integer_at(32, whole);
  const std::uint64_t offsets = file.integer_at(40, whole);
  nlohmann::json first;
  for (std::uint64_t i = 0; i < frames && !reading.full(); ++i) {
    MoleculeRecord record(reading, fmt::format("{}[{}]", reading.path(), i));
    const std::uint64_t offset = file.integer_at(offsets + (8 * i), record);
    const std::string text = file.bytes_at(offset + 8, file.integer_at(offset, record), record);
    nlohmann::json row = row_of_frame(file.loaded(parse_json_object(text, record), record));
    if (row.contains("_little_endian")) record.fail("was written on a big-endian machine, which is not supported");
    if (i == 0) first = row;
    if (!row.contains("numbers")) {  // These are written again only once they change.
      for (const char* key : {"numbers", "pbc", "masses", "constraints"}) row[key] = member_of(first, key);
    }
    emit_ase_row(row, record);
  }
}

}  // namespace assay::dataset::database
