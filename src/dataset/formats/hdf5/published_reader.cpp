#include "dataset/formats/hdf5/published_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "dataset/formats/frames.hpp"
#include "dataset/settings.hpp"

namespace assay::dataset {
namespace {

using hdf5::Node;

/// The datasets of a group, and their units where no attribute says otherwise.
struct Layout {
  std::string_view set;
  const char* numbers;
  const char* positions;
  const char* energies;
  const char* forces;
  LabelUnits units;
};

constexpr std::array<Layout, 5> kLayouts = {{
    {"SPICE", "atomic_numbers", "conformations", "dft_total_energy", "dft_total_gradient", {}},
    {"ANI-1x", "atomic_numbers", "coordinates", "wb97x_dz.energy", "wb97x_dz.forces", with_angstrom(1)},
    {"ANI-2x", "species", "coordinates", "energies", "forces", with_angstrom(1)},
    {"QM7-X", "atNUM", "atXYZ", "ePBE0+MBD", "totFOR", kEvAngstrom},
    {"QHFlow2", "atomic_numbers", "positions", "energy_ha", "forces_ha_bohr", {}},
}};

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::binary_search(names, name);
}

/// Null for a group that holds no molecule. Refuses one that holds half of one.
const Layout* layout_of(const Node& group, const std::vector<std::string>& names) {
  for (const Layout& layout : kLayouts) {
    if (contains(names, layout.numbers) && contains(names, layout.positions)) return &layout;
  }
  for (const Layout& layout : kLayouts) {
    if (contains(names, layout.positions))
      group.fail(fmt::format("has {} but no {}", layout.positions, layout.numbers));
  }
  for (const Layout& layout : kLayouts) {
    if (contains(names, layout.numbers)) group.fail(fmt::format("has {} but no dataset of positions", layout.numbers));
  }
  return nullptr;
}

int spice_charge(const Node& group) {
  if (!group.has("smiles")) group.fail("has no smiles, which is where SPICE keeps the charge; give --charge");
  const auto array = group.array("smiles");
  const std::string smiles = array->require_shape({}).next_texts(1)[0];
  const auto charge = charge_of_smiles(smiles);
  if (!charge) array->fail(fmt::format("cannot tell the charge from {}", excerpt(smiles)));
  return *charge;
}

void complete_stated(const Node& group, const Layout& layout, const ReadOptions& options, Frames& frames) {
  const bool spice = layout.set == "SPICE";
  FileMetadata& metadata = frames.metadata;
  if (spice && !metadata.charge && !frames.charges && (group.has("smiles") || !options.charge))
    metadata.charge = spice_charge(group);
  if (options.angstrom_per_unit) return;
  const Node positions = group.child(layout.positions);
  const auto unit = positions.unit(length_in_angstrom);
  if (spice && !unit && !group.has(layout.energies)) {
    positions.fail("has no attribute 'units', and SPICE uses both bohr and nm; give --units");
  }
  metadata.angstrom_per_unit = unit.value_or(spice ? chem::kAngstromPerBohr : 1);
}

void add_labels(const Node& group, const Layout& layout, const std::vector<std::string>& names, Frames& frames) {
  if (contains(names, layout.energies)) {
    frames.energies = group.array(layout.energies);
    frames.units.energy = group.child(layout.energies).unit(energy_in_hartree).value_or(layout.units.energy);
  }
  if (contains(names, layout.forces)) {
    frames.forces = group.array(layout.forces);
    frames.units.force = group.child(layout.forces).unit(force_in_hartree_per_bohr).value_or(layout.units.force);
    if (std::string_view(layout.forces).ends_with("gradient")) frames.units.force *= -1;
  }
}

void add_extra(const Node& group, const Layout& layout, const std::vector<std::string>& names, Frames& frames) {
  for (const std::string& name : names) {
    if (name == layout.numbers || name == layout.positions || name == layout.energies || name == layout.forces)
      continue;
    const Node node = group.child(name);
    if (!node.is_group() && frames.can_take(node.shape())) frames.take(name, group.array(name), node.attributes());
  }
  const Settings attributes = group.attributes();
  for (const auto& [name, value] : attributes) {
    if (name == layout.energies && std::holds_alternative<double>(value) && frames.count() == 1) {
      frames.only_energy = std::get<double>(value) * layout.units.energy;
    } else {
      frames.take(name, setting_text(attributes, name));
    }
  }
}

void read_molecule(const Node& group, const Layout& layout, const std::vector<std::string>& names, Reading& reading) {
  Frames frames;
  frames.numbers = group.array(layout.numbers);
  frames.positions = group.array(layout.positions);
  if (frames.count() == 0) return;
  frames.name = group.path().substr(group.path().rfind('/') + 1);
  frames.source = fmt::format("{}:{}", reading.path(), group.path());
  add_labels(group, layout, names, frames);
  add_extra(group, layout, names, frames);
  complete_stated(group, layout, reading.options(), frames);
  read_frames(frames, reading);
}

void read_group(const Node& group, int depth, Reading& reading) {  // NOLINT(misc-no-recursion): bounded by kDeepest.
  constexpr int kDeepest = 4;
  if (depth > kDeepest) group.fail("lies deeper than the groups of any known molecule set");
  const std::vector<std::string> names = group.child_names();
  if (const Layout* layout = layout_of(group, names)) {
    read_molecule(group, *layout, names, reading);
    return;
  }
  const std::int64_t before = reading.count_in_file();
  for (const std::string& name : names) {
    if (reading.full()) return;
    if (const Node child = group.child(name); child.is_group()) read_group(child, depth + 1, reading);
  }
  const bool of_qhflow = group.path() == "/metadata" || group.path() == "/splits";
  if (depth == 0 || of_qhflow || reading.count_in_file() > before) return;
  reading.warn_once("group",
                    fmt::format("{}: the group {} holds no molecule and is passed over", reading.path(), group.path()));
}

/// "+", "--" or "+2", as it ends a bracket atom before any ":7" that numbers it.
std::optional<int> charge_of_atom(std::string_view atom) {
  constexpr int kLargestCharge = 15;
  atom = atom.substr(0, atom.find(':'));
  const std::size_t at = atom.find_first_of("+-");
  if (at == std::string_view::npos) return 0;
  const std::string_view mark = atom.substr(at);
  const bool repeated = mark.find_first_not_of(mark[0]) == std::string_view::npos;
  const std::int64_t size = repeated ? std::ssize(mark) : parse_integer(mark.substr(1)).value_or(-1);
  if (size < 0 || size > kLargestCharge) return std::nullopt;
  return static_cast<int>(mark[0] == '+' ? size : -size);
}

}  // namespace

std::optional<int> charge_of_smiles(std::string_view smiles) {
  int total = 0;
  for (std::size_t open = smiles.find('['); open != std::string_view::npos; open = smiles.find('[')) {
    const std::size_t close = smiles.find(']', open);
    if (close == std::string_view::npos) return std::nullopt;
    const auto charge = charge_of_atom(smiles.substr(open + 1, close - open - 1));
    if (!charge) return std::nullopt;
    total += *charge;
    smiles.remove_prefix(close + 1);
  }
  return total;
}

void read_published_set(const Node& root, Reading& reading) {
  read_group(root, 0, reading);
  if (reading.count_in_file() == 0)
    root.fail("holds no molecules in our layout or in that of SPICE, ANI-1x, ANI-2x, QM7-X or QHFlow2");
}

}  // namespace assay::dataset
