#include "dataset/formats/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "base/bytes.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/unpacker.hpp"
#include "dataset/formats/database/readers.hpp"
#include "dataset/formats/text/readers.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

/// The signature may follow a user block of 512 bytes times a power of two.
bool begins_as_hdf5(const FileHead& head) {
  constexpr std::size_t kSmallestUserBlock = 512;
  for (std::size_t at = 0; at < head.bytes.size(); at = std::max(2 * at, kSmallestUserBlock)) {
    if (head.bytes.substr(at).starts_with("\x89HDF")) return true;
  }
  return false;
}

/// Any other zip file is an archive of inputs.
bool begins_as_npz(const FileHead& head) {
  constexpr std::size_t kNameLengthOffset = 26;
  constexpr std::size_t kNameOffset = 30;
  if (packing_of(head.bytes) != Packing::kZip || head.bytes.size() < kNameOffset) return false;
  return head.ending == ".npz" ||
         head.bytes.substr(kNameOffset, little_endian(head.bytes, kNameLengthOffset, 2)).ends_with(".npy");
}

bool begins_as_traj(const FileHead& head) {
  return head.bytes.starts_with("- of Ulm") || head.bytes.starts_with("AFFormat");
}

bool begins_as_sqlite(const FileHead& head) { return head.bytes.starts_with({"SQLite format 3\0", 16}); }

bool begins_as_lmdb(const FileHead& head) { return little_endian(head.bytes, 16, 4) == 0xBEEFC0DE; }

bool begins_with_count(const FileHead& head) {
  const auto first = std::ranges::find_if_not(head.lines, &std::string::empty);
  return first != head.lines.end() && parse_integer(*first);
}

template <void (*kRead)(std::istream&, Reading&)>
void read_seekable(const Path& file, Reading& reading) {
  std::ifstream stream(file, std::ios::binary);
  kRead(stream, reading);
}

// The first that recognises a file reads it. An SDF whose title is a number begins as XYZ does.
constexpr std::array<InputFormat, 12> kInputFormats = {{
    {"HDF5", ".h5 .hdf5 ", begins_as_hdf5, nullptr, read_hdf5},
    {".npz", ".npz ", begins_as_npz, nullptr, read_seekable<read_npz>},
    {"ASE trajectory", ".traj ", begins_as_traj, nullptr, read_seekable<database::read_traj>},
    {"SQLite", "", begins_as_sqlite, nullptr, database::read_sqlite},
    {"LMDB", ".aselmdb ", begins_as_lmdb, nullptr, database::read_aselmdb},
    {"SDF", ".sdf .sd .mol ", text::begins_as_sdf, text::read_sdf, nullptr},
    {"XYZ", ".xyz .extxyz ", begins_with_count, read_xyz, nullptr},
    {"QCSchema", "", text::begins_as_qcschema, text::read_qcschema, nullptr},
    {"MOL2", ".mol2 ", text::begins_as_mol2, text::read_mol2, nullptr},
    {"ORCA input", "", text::begins_as_orca, text::read_orca, nullptr},
    {"Gaussian input", ".gjf ", text::begins_as_gaussian, text::read_gaussian, nullptr},
    {"PDB", ".pdb ", text::begins_as_pdb, text::read_pdb, nullptr},
}};

bool holds_control_codes(const std::string& line) {
  return std::ranges::any_of(line, [](unsigned char c) { return c < '\t' || (c > '\r' && c < '\x1A'); });
}

bool is_utf8(const std::string& line) {
  std::string copy;
  return append_as_utf8(line, "UTF-8", copy) == line.size();
}

}  // namespace

FileHead::FileHead(std::string_view start, std::string file_name)
    : bytes(start),
      name(std::move(file_name)),
      ending(lower_case(Path(without_compression_ending(name)).extension().string())) {
  std::istringstream stream{std::string(start)};
  LineReader reader(stream, name);
  try {
    while (const auto line = reader.next()) lines.push_back(lower_case(trimmed(*line)));
  } catch (const InputError&) {
    return;  // The head may end within a character of UTF-16.
  }
}

const InputFormat& format_named(std::string_view name) {
  return *std::ranges::find(kInputFormats, name, &InputFormat::name);
}

const InputFormat* format_by_content(const FileHead& head) {
  const bool packed = packing_of(head.bytes) != Packing::kNone;  // A member's own start may show in an archive's.
  const auto* const format = std::ranges::find_if(kInputFormats, [&](const InputFormat& row) {
    return (!packed || row.recognises == begins_as_npz) && row.recognises(head);
  });
  return format == kInputFormats.end() ? nullptr : format;
}

const InputFormat* format_by_ending(const FileHead& head) {
  const auto* const format = std::ranges::find_if(kInputFormats, [&](const InputFormat& row) {
    return !head.ending.empty() && row.endings.find(head.ending + ' ') != std::string_view::npos;
  });
  return format == kInputFormats.end() ? nullptr : format;
}

const InputFormat& format_to_read(const FileHead& head) {
  if (const InputFormat* format = format_by_content(head)) return *format;
  const InputFormat* const named = format_by_ending(head);
  if (std::ranges::any_of(head.lines, holds_control_codes) ||
      (named == nullptr && !head.lines.empty() && !is_utf8(head.lines[0]))) {
    throw InputError(
        fmt::format("{}: is a binary file in an unknown format; docs/formats.md lists those that are read", head.name));
  }
  if (named != nullptr && named->read_text != nullptr) return *named;
  return format_named("XYZ");
}

}  // namespace assay::dataset
