#include "dataset/frames.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "chem/elements.hpp"
#include "chem/text.hpp"
#include "dataset/key_values.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset {
namespace {

constexpr std::int64_t kAtomsPerBlock = 1 << 15;

std::vector<int> next_elements(Array& array, std::int64_t rows) {
  if (array.kind() != Array::Kind::kText) return array.next_integers(rows);
  std::vector<int> numbers;
  for (const std::string& symbol : array.next_texts(rows)) {
    const auto z = chem::atomic_number(chem::trimmed(symbol));
    if (!z) array.fail(fmt::format("{} is not an element", chem::excerpt(symbol)));
    numbers.push_back(*z);
  }
  return numbers;
}

class FrameReader {
 public:
  explicit FrameReader(Frames& frames)
      : frames_(&frames),
        count_(frames.count()),
        single_(frames.positions->shape().size() == 2),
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
      for (Entry& entry : block) {
        if (reading.full()) return;
        reading.emit(entry, frames_->stated);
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
      if (frames.energies) entry.reference_energy = energies[i] * frames.units.energy;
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

bool ExtraColumns::fits(const Shape& shape, std::int64_t molecules) {
  return shape == Shape{molecules} || shape == Shape{molecules, 1} || shape == Shape{molecules, 3};
}

void ExtraColumns::add(std::string key, std::unique_ptr<Array> array) {
  if (array->kind() != Array::Kind::kOther) columns_.emplace_back(std::move(key), std::move(array));
}

void ExtraColumns::append_to(std::vector<Entry>& entries) {
  for (const auto& [key, array] : columns_) {
    const std::vector<std::string> texts = array->next_texts(std::ssize(entries));
    const auto width = static_cast<std::size_t>(array->row_size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      append_key_value(entries[i].extra, key,
                       fmt::format("{}", fmt::join(std::span(texts).subspan(i * width, width), " ")));
    }
  }
}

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

void read_frames(Frames& frames, Reading& reading) {
  if (frames.count() > 0) FrameReader(frames).read(reading);
}

}  // namespace assay::dataset
