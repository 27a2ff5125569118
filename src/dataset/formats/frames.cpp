#include "dataset/formats/frames.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/key_values.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

constexpr std::int64_t kAtomsPerBlock = 1 << 15;

std::vector<int> next_elements(Array& array, std::int64_t rows) {
  if (array.kind() != Array::Kind::kText) return array.next_integers(rows);
  std::vector<int> numbers;
  for (const std::string& symbol : array.next_texts(rows)) {
    const auto z = chem::atomic_number(trimmed(symbol));
    if (!z) array.fail(fmt::format("{} is not an element", excerpt(symbol)));
    numbers.push_back(*z);
  }
  return numbers;
}

bool names_charge(const std::string& key) { return lower_case(key) == "charge" || lower_case(key) == "total_charge"; }

bool names_multiplicity(const std::string& key) {
  const std::string lower = lower_case(key);
  return lower == "multiplicity" || lower == "mult" || lower == "spin_multiplicity";
}

/// The name decides where the shape is ambiguous, as between the charges and the dipole of a molecule of three atoms.
bool names_atom_values(const std::string& key) {
  constexpr std::array<std::string_view, 12> kMarks = {"charge", "force", "gradient", "mbis",  "0for", "wfor",
                                                       "hchg",   "hvol",  "hrat",     "hvdip", "atc6", "atpol"};
  const std::string lower = lower_case(key);
  return key == "hDIP" || key == "vdwR" ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return lower.find(mark) != std::string::npos; });
}

bool is_single(const Frames& frames) { return frames.positions->shape().size() == 2; }

bool is_scalar(const Shape& shape) { return shape.empty() || shape == Shape{1}; }

/// The shape of what an array holds for one conformation.
std::optional<Shape> row_of(const Frames& frames, const Shape& shape) {
  if (is_single(frames)) return shape;
  if (shape.empty() || shape[0] != frames.count()) return std::nullopt;
  return Shape(shape.begin() + 1, shape.end());
}

/// The number of values for each atom, if the row has an axis of atoms.
std::optional<int> width_per_atom(const Frames& frames, const Shape& row) {
  if (row.empty() || row[0] != frames.positions->shape()[is_single(frames) ? 0 : 1]) return std::nullopt;
  const Shape rest(row.begin() + 1, row.end());
  const bool of_pairs = rest == Shape{row[0]} && row[0] != 1 && row[0] != 3;
  if (of_pairs || !Extras::suits_atom(rest)) return std::nullopt;
  return static_cast<int>(std::accumulate(rest.begin(), rest.end(), std::int64_t{1}, std::multiplies()));
}

class FrameReader {
 public:
  explicit FrameReader(Frames& frames)
      : frames_(&frames),
        count_(frames.count()),
        single_(is_single(frames)),
        atoms_(frames.positions->shape()[single_ ? 0 : 1]) {
    if (atoms_ < 1 || atoms_ > kMostAtoms) {
      frames.positions->fail(
          fmt::format("the number of atoms must be from 1 to the limit of {}, not {}", kMostAtoms, atoms_));
    }
    if (frames.energies) frames.energies->require_shape({count_});
    if (frames.forces) frames.forces->require_shape(frames.positions->shape());
    if (!frames.numbers->has_shape({count_, atoms_}))
      shared_numbers_ = next_elements(frames.numbers->require_shape({atoms_}), atoms_);
  }

  void read(Reading& reading) {
    for (std::int64_t first = 0; first < count_;) {
      std::vector<Entry> block = read_block(first, std::min(kAtomsPerBlock / atoms_, count_ - first));
      const auto next = [&](Array* array) {
        return array != nullptr ? array->next_integers(std::ssize(block)) : std::vector<int>();
      };
      const std::vector<int> charges = next(frames_->charges.get());
      const std::vector<int> multiplicities = next(frames_->multiplicities.get());
      for (std::size_t i = 0; i < block.size(); ++i) {
        if (reading.full()) return;
        FileMetadata metadata = frames_->metadata;
        if (!charges.empty()) metadata.charge = charges[i];
        if (!multiplicities.empty()) metadata.multiplicity = multiplicities[i];
        reading.emit(block[i], metadata);
      }
      first += std::ssize(block);
    }
  }

 private:
  std::vector<Entry> read_block(std::int64_t first, std::int64_t count) {
    const Frames& frames = *frames_;
    const std::int64_t vector_rows = single_ ? atoms_ : count;
    const std::vector<double> positions = frames.positions->next_numbers(vector_rows);
    const std::vector<double> forces = frames.forces ? frames.forces->next_numbers(vector_rows) : std::vector<double>();
    const std::vector<double> energies = frames.energies ? frames.energies->next_numbers(count) : std::vector<double>();
    const std::vector<int> numbers = shared_numbers_.empty() ? next_elements(*frames.numbers, count) : shared_numbers_;

    std::span<const double> positions_left = positions;
    std::span<const double> forces_left = forces;
    std::vector<Entry> entries(count);
    for (std::int64_t i = 0; i < count; ++i) {
      Entry& entry = entries[i];
      entry.name = single_ || frames.name.empty() ? frames.name : fmt::format("{}-{}", frames.name, first + i);
      entry.source = single_ ? frames.source : fmt::format("{}[{}]", frames.source, first + i);
      entry.extra = frames.shared_extra;
      const auto own_numbers = numbers.begin() + (shared_numbers_.empty() ? i * atoms_ : 0);
      entry.numbers.assign(own_numbers, own_numbers + atoms_);
      entry.positions_angstrom = take_vectors(positions_left, atoms_, 1);
      entry.reference_energy = frames.energies ? energies[i] * frames.units.energy : frames.only_energy;
      if (frames.forces) entry.reference_forces = take_vectors(forces_left, atoms_, frames.units.force);
      drop_if_missing(entry.reference_forces);
    }
    frames_->extra.append_to(entries);
    return entries;
  }

  Frames* frames_;
  std::int64_t count_;
  bool single_;
  std::int64_t atoms_;
  std::vector<int> shared_numbers_;  ///< Empty where elements differ by row.
};

}  // namespace

std::vector<chem::Vector3> take_vectors(std::span<const double>& values, std::size_t count, double scale) {
  std::vector<chem::Vector3> vectors(count);
  for (chem::Vector3& vector : vectors) {
    vector = {values[0] * scale, values[1] * scale, values[2] * scale};
    values = values.subspan(3);
  }
  return vectors;
}

void drop_if_missing(std::vector<chem::Vector3>& forces) {
  if (std::ranges::all_of(forces, [](const chem::Vector3& force) { return std::isnan(force[0]); })) forces.clear();
}

std::int64_t Frames::count() const {
  const Shape& shape = positions->shape();
  if (positions->rows() == 0) return 0;
  if (shape.size() < 2 || shape.size() > 3 || shape.back() != 3) {
    positions->fail(fmt::format("has shape ({}), expected (conformations, atoms, 3)", fmt::join(shape, ", ")));
  }
  if (shape[0] > kMostMolecules)
    positions->fail(fmt::format("holds more than the limit of {} molecules", kMostMolecules));
  return shape.size() == 2 ? 1 : shape[0];
}

bool Frames::can_take(const Shape& shape) const {
  const auto row = row_of(*this, shape);
  return is_scalar(shape) || (row && (Extras::suits_molecule(*row) || width_per_atom(*this, *row)));
}

void Frames::take(const std::string& key, const std::string& value) {
  if (!names_charge(key) && !names_multiplicity(key)) {
    append_key_value(shared_extra, key, value);
    return;
  }
  const auto number = parse_integer(value);
  if (!number || *number != static_cast<int>(*number))
    throw InputError(fmt::format("{}: {} must be a whole number, not {}", source, key, excerpt(value)));
  (names_charge(key) ? metadata.charge : metadata.multiplicity) = static_cast<int>(*number);
}

void Frames::take(const std::string& key, std::unique_ptr<Array> array, const Settings& attributes) {
  if (count() == 0 || !can_take(array->shape()) || array->kind() == Array::Kind::kOther) return;
  const Shape row = row_of(*this, array->shape()).value_or(Shape());
  const auto width = width_per_atom(*this, row);
  if (is_scalar(array->shape())) {
    take(key, array->next_texts(1)[0]);
  } else if (is_scalar(row) && (names_charge(key) || names_multiplicity(key))) {
    (names_charge(key) ? charges : multiplicities) = std::move(array);
  } else if (width && (!Extras::suits_molecule(row) || names_atom_values(key))) {
    extra.add_atom_values(key, std::move(array), *width, attributes);
  } else if (is_single(*this)) {
    append_key_value(shared_extra, key, fmt::format("{}", fmt::join(array->next_texts(array->rows()), " ")));
  } else {
    extra.add_keys(key, std::move(array));
  }
}

void read_frames(Frames& frames, Reading& reading) {
  if (frames.count() > 0) FrameReader(frames).read(reading);
}

}  // namespace assay::dataset
