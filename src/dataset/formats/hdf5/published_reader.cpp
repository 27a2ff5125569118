#include "dataset/formats/hdf5/published_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "dataset/formats/arrays/array_group.hpp"
#include "dataset/formats/state_keys.hpp"
#include "dataset/limits.hpp"
#include "dataset/settings.hpp"

namespace assay::dataset {
namespace {

using hdf5::Node;

constexpr double kHartreePerAngstrom = with_angstrom(1).force;

constexpr std::array<SetLayout, 7> kLayouts = {{
    {"SPICE", "atomic_numbers", "conformations", "dft_total_energy", "dft_total_gradient", 1, 1, kMissing},
    {"ANI-1x", "atomic_numbers", "coordinates", "wb97x_dz.energy", "wb97x_dz.forces", 1, kHartreePerAngstrom},
    {"ANI-2x", "species", "coordinates", "energies", "forces", 1, kHartreePerAngstrom},
    {"QM7-X", "atNUM", "atXYZ", "ePBE0+MBD", "totFOR", kEvAngstrom.energy, kEvAngstrom.force},
    {"QHFlow2", "atomic_numbers", "positions", "energy_ha", "forces_ha_bohr", 1, 1},
    {"Transition1x", "atomic_numbers", "positions", "wB97x_6-31G(d).energy", "wB97x_6-31G(d).forces",
     kEvAngstrom.energy, kEvAngstrom.force},
    {"AIMNet2", "numbers", "coord", "energy", "forces", kEvAngstrom.energy, kEvAngstrom.force},
}};

class GroupArrays final : public ArrayGroup {
 public:
  GroupArrays(const Node& group, const Settings& of_file)
      : group_(&group), of_file_(&of_file), names_(group.child_names()) {}

  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] std::unique_ptr<Array> open(const std::string& name) const override { return group_->array(name); }
  [[nodiscard]] Settings attributes_of(const std::string& name) const override {
    return group_->child(name).attributes();
  }
  [[nodiscard]] Settings attributes() const override { return group_->attributes(); }
  [[nodiscard]] std::string place() const override { return group_->place(); }

  [[nodiscard]] std::optional<Shape> shape(const std::string& name) const override {
    const Node node = group_->child(name);
    return node.is_group() ? std::nullopt : std::optional(node.shape());
  }

  [[nodiscard]] std::string file_attribute(const std::string& name) const override {
    return of_file_->contains(name) ? setting_text(*of_file_, name) : "";
  }

 private:
  const Node* group_;
  const Settings* of_file_;
  std::vector<std::string> names_;
};

int spice_charge(const Node& group) {
  if (!group.has("smiles")) group.fail("has no smiles, which is where SPICE keeps the charge; give --charge");
  const auto array = group.array("smiles");
  const std::string smiles = array->require_shape({}).next_texts(1)[0];
  const auto charge = charge_of_smiles(smiles);
  if (!charge) array->fail(fmt::format("cannot tell the charge from {}", excerpt(smiles)));
  return *charge;
}

void complete_spice(const Node& group, const ReadOptions& options, Frames& frames) {
  FileMetadata& metadata = frames.metadata;
  if (!metadata.charge && !frames.charges && (group.has("smiles") || !options.charge))
    metadata.charge = spice_charge(group);
  if (!std::isnan(metadata.angstrom_per_unit)) return;
  if (!frames.energies)
    frames.positions->fail("has no attribute 'units', and SPICE uses both bohr and nm; give --units");
  metadata.angstrom_per_unit = chem::kAngstromPerBohr;
}

class GroupWalk {
 public:
  GroupWalk(const Node& root, Reading& reading) : root_(&root), of_file_(root.attributes()), reading_(&reading) {
    seen_.insert(root.identity_of(".").address);
  }

  /// Returns whether the group holds molecules, or links to groups that are read elsewhere.
  bool read(const Node& group, int depth) {  // NOLINT(misc-no-recursion): bounded by kDeepestGroup.
    if (depth > kDeepestGroup) group.fail(fmt::format("lies deeper than the limit of {} groups", kDeepestGroup));
    const GroupArrays arrays(group, of_file_);
    if (read_molecule(group, arrays)) return true;
    bool found = false;
    for (const std::string& name : arrays.names()) {
      if (reading_->full()) return true;
      const Node child = group.child(name);
      if (child.is_group()) {
        found = is_read_elsewhere(group.identity_of(name)) || read(child, depth + 1) || found;
      } else {
        warn_if_state(group, name);
      }
    }
    for (const auto& [name, value] : group.attributes()) warn_if_state(group, name);
    const bool of_qhflow = group.path() == "/metadata" || group.path() == "/splits";
    if (depth > 0 && !of_qhflow && !found) {
      reading_->warn_once("group", fmt::format("{}: the group {} holds no molecule and is passed over",
                                               reading_->path(), group.path()));
    }
    return found;
  }

 private:
  /// For an array or attribute of a group that has no geometry of its own.
  void warn_if_state(const Node& group, const std::string& name) const {
    const StateKey key = state_key(name);
    if (key == StateKey::kOther || key > StateKey::kMoment) return;
    reading_->warn_once(fmt::format("enclosing {}", key == StateKey::kCharge ? "charge" : "spin"),
                        fmt::format("{}: {} is not used for the molecules in the groups below; put it beside their "
                                    "positions, or give --charge and --multiplicity",
                                    group.place(), excerpt(name)));
  }

  bool is_read_elsewhere(const Node::Identity& identity) {
    return identity.soft_link || (identity.several_hard_links && !seen_.insert(identity.address).second);
  }

  bool read_molecule(const Node& group, const GroupArrays& arrays) {
    Frames frames;
    frames.name = group.path().substr(group.path().rfind('/') + 1);
    frames.source = fmt::format("{}:{}", reading_->path(), group.path());
    const auto layout = find_frames(arrays, kLayouts, *reading_, frames);
    if (!layout || frames.count() == 0) return layout.has_value();
    if (layout->set == "SPICE") complete_spice(group, reading_->options(), frames);
    if (layout->set == "Transition1x") add_split(group.path(), frames);
    read_frames(frames, *reading_);
    return true;
  }

  /// Transition1x has every reaction under /data, and a link to it under the name of its split.
  void add_split(const std::string& path, Frames& frames) const {
    constexpr std::string_view kAll = "/data";
    for (const std::string split : {"train", "val", "test"}) {
      if (path.starts_with("/data/") && root_->has(split + path.substr(kAll.size()))) frames.take("split", split);
    }
  }

  const Node* root_;
  Settings of_file_;
  Reading* reading_;
  std::set<decltype(Node::Identity::address)> seen_;  ///< The groups that several hard links lead to.
};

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
  GroupWalk(root, reading).read(root, 0);
  if (reading.count_in_file() == 0)
    root.fail(
        "holds no molecules in a known layout or under the usual names; give --arrays positions=NAME,elements=NAME");
}

}  // namespace assay::dataset
