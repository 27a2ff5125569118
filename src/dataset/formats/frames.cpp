#include "dataset/formats/frames.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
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
    const auto z = trimmed(symbol).empty() ? 0 : chem::atomic_number(trimmed(symbol));  // 0 pads a row.
    if (!z) array.fail(fmt::format("{} is not an element", excerpt(symbol)));
    numbers.push_back(*z);
  }
  return numbers;
}

bool names_charge(const std::string& key) { return rank_of_name(ArrayRole::kCharge, key).has_value(); }

bool names_multiplicity(const std::string& key) { return rank_of_name(ArrayRole::kMultiplicity, key).has_value(); }

bool is_single(const Frames& frames) { return frames.positions->shape().size() == 2 && !frames.atom_counts; }

bool is_scalar(const Shape& shape) { return shape.empty() || shape == Shape{1}; }

/// The shape of what an array holds for one conformation.
std::optional<Shape> row_of(const Frames& frames, const Shape& shape) {
  if (is_single(frames)) return shape;
  if (shape.empty() || shape[0] != frames.count()) return std::nullopt;
  return Shape(shape.begin() + 1, shape.end());
}

/// The number of values for each atom, if the array has an axis of atoms.
std::optional<int> width_per_atom(const Frames& frames, const Shape& shape) {
  const Shape row = frames.atom_counts ? shape : row_of(frames, shape).value_or(Shape());
  if (row.empty() || row[0] != frames.positions->shape().end()[-2]) return std::nullopt;
  const Shape rest(row.begin() + 1, row.end());
  const bool of_pairs = rest == Shape{row[0]} && row[0] != 1 && row[0] != 3;
  if (of_pairs || !Extras::suits_atom(rest)) return std::nullopt;
  return static_cast<int>(std::accumulate(rest.begin(), rest.end(), std::int64_t{1}, std::multiplies()));
}

/// Molecules of different sizes share an array if the shorter rows end in atoms of no element at no position.
void drop_padding(Entry& entry) {
  const auto is_unset = [](double x) { return x == 0 || std::isnan(x); };
  std::size_t atoms = entry.numbers.size();
  while (atoms > 1 && entry.numbers[atoms - 1] <= 0 &&
         std::ranges::all_of(entry.positions_angstrom[atoms - 1], is_unset))
    --atoms;
  const auto shorten = [atoms](auto& values, std::size_t width) {
    values.resize(std::min(values.size(), atoms * width));
  };
  shorten(entry.numbers, 1);
  shorten(entry.positions_angstrom, 1);
  shorten(entry.reference_forces, 1);
  for (AtomArray& array : entry.atom_arrays) {
    shorten(array.numbers, array.width);
    shorten(array.texts, array.width);
  }
}

class FrameReader {
 public:
  explicit FrameReader(Frames& frames)
      : frames_(&frames),
        count_(frames.count()),
        single_(is_single(frames)),
        atoms_(frames.positions->shape().end()[-2]) {
    if (!frames.atom_counts) require_atoms(*frames.positions, atoms_);
    if (frames.energies) frames.energies->require_shape({count_});
    if (frames.forces) frames.forces->require_shape(frames.positions->shape());
    if (frames.atom_counts) {
      frames.atom_counts->require_shape({count_});
      frames.numbers->require_shape({atoms_});
    } else if (!frames.numbers->has_shape({count_, atoms_})) {
      shared_numbers_ = next_elements(frames.numbers->require_shape({atoms_}), atoms_);
    }
  }

  void read(Reading& reading) {
    for (std::int64_t first = 0; first < count_;) {
      std::vector<Entry> block = read_block(first, next_sizes(count_ - first));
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
  static void require_atoms(const Array& array, std::int64_t atoms) {
    if (atoms < 1 || atoms > kMostAtoms)
      array.fail(fmt::format("the number of atoms must be from 1 to the limit of {}, not {}", kMostAtoms, atoms));
  }

  /// The numbers of atoms in the next block's molecules.
  std::vector<int> next_sizes(std::int64_t molecules_left) {
    constexpr std::int64_t kCountedPerBlock = 256;
    Array* const counts = frames_->atom_counts.get();
    std::vector<int> sizes;
    if (counts == nullptr) {
      sizes.assign(std::min(kAtomsPerBlock / atoms_, molecules_left), static_cast<int>(atoms_));
      return sizes;
    }
    sizes = counts->next_integers(std::min(kCountedPerBlock, molecules_left));
    for (const int size : sizes) {
      require_atoms(*counts, size);
      atoms_counted_ += size;
    }
    if (atoms_counted_ > atoms_ || (std::ssize(sizes) == molecules_left && atoms_counted_ < atoms_))
      counts->fail(fmt::format("does not add up to the {} atoms that have positions", atoms_));
    return sizes;
  }

  std::vector<Entry> read_block(std::int64_t first, const std::vector<int>& sizes) {
    const Frames& frames = *frames_;
    const std::int64_t count = std::ssize(sizes);
    const std::int64_t vector_rows =
        frames.positions->shape().size() == 2 ? std::reduce(sizes.begin(), sizes.end()) : count;
    const std::vector<double> positions = frames.positions->next_numbers(vector_rows);
    const std::vector<double> forces = frames.forces ? frames.forces->next_numbers(vector_rows) : std::vector<double>();
    const std::vector<double> energies = frames.energies ? frames.energies->next_numbers(count) : std::vector<double>();
    const std::vector<int> numbers = shared_numbers_.empty()
                                         ? next_elements(*frames.numbers, frames.atom_counts ? vector_rows : count)
                                         : shared_numbers_;

    std::span<const double> positions_left = positions;
    std::span<const double> forces_left = forces;
    auto own_numbers = numbers.begin();
    std::vector<Entry> entries(count);
    for (std::int64_t i = 0; i < count; ++i) {
      Entry& entry = entries[i];
      entry.name = single_ || frames.name.empty() ? frames.name : fmt::format("{}-{}", frames.name, first + i);
      entry.source = single_ ? frames.source : fmt::format("{}[{}]", frames.source, first + i);
      entry.extra = frames.shared_extra;
      entry.numbers.assign(own_numbers, own_numbers + sizes[i]);
      if (shared_numbers_.empty()) own_numbers += sizes[i];
      entry.positions_angstrom = take_vectors(positions_left, sizes[i], 1);
      entry.reference_energy = frames.energies ? energies[i] * frames.units.energy : frames.only_energy;
      if (frames.forces) entry.reference_forces = take_vectors(forces_left, sizes[i], frames.units.force);
      drop_if_missing(entry.reference_forces);
    }
    frames_->extra.append_to(entries);
    std::ranges::for_each(entries, drop_padding);
    return entries;
  }

  Frames* frames_;
  std::int64_t count_;
  bool single_;
  std::int64_t atoms_;  ///< Of a molecule, or of all where their counts are given.
  std::int64_t atoms_counted_ = 0;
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
  if ((atom_counts ? atom_counts->rows() : shape[0]) > kMostMolecules)
    positions->fail(fmt::format("holds more than the limit of {} molecules", kMostMolecules));
  return atom_counts ? atom_counts->rows() : shape.size() == 2 ? 1 : shape[0];
}

bool Frames::can_take(const Shape& shape) const {
  const auto row = row_of(*this, shape);
  return is_scalar(shape) || (row && Extras::suits_molecule(*row)) || width_per_atom(*this, shape);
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
  const auto row = row_of(*this, array->shape());
  const auto width = width_per_atom(*this, array->shape());
  if (is_scalar(array->shape())) {
    take(key, array->next_texts(1)[0]);
  } else if (row && is_scalar(*row) && (names_charge(key) || names_multiplicity(key))) {
    (names_charge(key) ? charges : multiplicities) = std::move(array);
  } else if (width && (!row || !Extras::suits_molecule(*row) || names_atom_values(key))) {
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
