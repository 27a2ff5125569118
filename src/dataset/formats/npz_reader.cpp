// Trajectories of one molecule in the .npz layouts of rMD17 and of MD17 and MD22.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "base/zip.hpp"
#include "dataset/formats/frames.hpp"
#include "dataset/formats/npy.hpp"
#include "dataset/formats/reading.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

struct NpzLayout {
  const char* numbers;
  const char* positions;
  const char* energies;
  const char* forces;
};

constexpr std::array<NpzLayout, 2> kNpzLayouts = {
    {{"nuclear_charges", "coords", "energies", "forces"}, {"z", "R", "E", "F"}}};

/// Hands out each array once.
class Archive {
 public:
  Archive(std::istream& stream, std::string path) : stream_(&stream), path_(std::move(path)) {
    constexpr std::string_view kEnding = ".npy";
    for (ZipReader zip(stream, path_, kMostNpzArrays); zip.next();) {
      if (zip.name().ends_with(kEnding))
        members_[zip.name().substr(0, zip.name().size() - kEnding.size())] = zip.index();
    }
  }

  [[nodiscard]] const NpzLayout& layout() const {
    const auto present = [&](const NpzLayout& layout) {
      return members_.contains(layout.numbers) && members_.contains(layout.positions);
    };
    const auto count = std::ranges::count_if(kNpzLayouts, present);
    if (count != 1) {
      throw InputError(fmt::format(
          "{}: an .npz file needs either the arrays nuclear_charges and coords (rMD17) or z and R (MD17), but has {}",
          path_, count == 0 ? "neither pair" : "both"));
    }
    return *std::ranges::find_if(kNpzLayouts, present);
  }

  /// Null if there is no such array.
  std::unique_ptr<Array> take(const std::string& name) {
    const auto member = members_.extract(name);
    return member ? open_npy(*stream_, member.mapped(), fmt::format("{}, array {}", path_, name)) : nullptr;
  }

  double take_unit(const std::string& name, std::optional<double> (*size_of)(std::string_view), double otherwise) {
    const auto array = take(name);
    if (!array) return otherwise;
    const std::string text = array->require_shape({}).next_texts(1)[0];
    const auto size = size_of(text);
    if (!size) array->fail(fmt::format("{} is no known unit", excerpt(text)));
    return *size;
  }

  void take_rest_as_extra(Frames& frames) {
    while (!members_.empty()) {
      const std::string name = members_.begin()->first;
      frames.take(name, take(name));
    }
  }

 private:
  std::istream* stream_;
  std::string path_;
  std::map<std::string, int> members_;  ///< The index in the archive, by the array's name.
};

}  // namespace

void read_npz(std::istream& stream, Reading& reading) {
  Archive archive(stream, reading.path());
  const NpzLayout& layout = archive.layout();
  Frames frames;
  frames.source = reading.path();
  frames.numbers = archive.take(layout.numbers);
  frames.positions = archive.take(layout.positions);
  frames.energies = archive.take(layout.energies);
  frames.forces = archive.take(layout.forces);
  const auto& forced_unit = reading.options().angstrom_per_unit;
  frames.metadata.angstrom_per_unit = forced_unit ? *forced_unit : archive.take_unit("r_unit", length_in_angstrom, 1);
  frames.units = with_angstrom(archive.take_unit("e_unit", energy_in_hartree, kKcalAngstrom.energy));
  frames.units.force /= frames.metadata.angstrom_per_unit;
  archive.take_rest_as_extra(frames);
  read_frames(frames, reading);
}

}  // namespace assay::dataset
