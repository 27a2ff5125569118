// A molecule while a reader puts it together.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "dataset/formats/reading.hpp"
#include "dataset/plausibility.hpp"

namespace assay::dataset {

class MoleculeRecord {
 public:
  /// `source` also begins every message.
  MoleculeRecord(Reading& reading, std::string source);

  Entry entry;
  FileMetadata metadata;

  void add_atom(int number, const chem::Vector3& position);

  /// From flat arrays, which must agree in their sizes.
  void set_atoms(std::span<const double> numbers, std::span<const double> positions);

  /// `scale` takes them to hartree/bohr.
  void set_forces(std::span<const double> forces, double scale);

  /// One of the user's fields. It may give the name, the charge or the spin.
  void add_key(const std::string& key, const std::string& value);

  /// The per-atom array of this name, which is made if it is new.
  AtomArray& atom_array(const std::string& name, AtomArray::Type type);

  /// A charge or multiplicity.
  [[nodiscard]] int whole_number(std::string_view what, double value) const;

  [[nodiscard]] bool has_hydrogen() const;
  void warn_if_periodic(const Cell& cell) const;

  /// Only the first on a topic is given.
  void warn(const std::string& topic, std::string_view text) const;
  [[noreturn]] void fail(std::string_view cause) const;

  void emit();

 private:
  void require_atom_count(std::size_t atoms) const;

  Reading* reading_;
};

}  // namespace assay::dataset
