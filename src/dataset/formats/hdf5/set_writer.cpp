// Our own HDF5 layout, with or without results (docs/datasets.md).
#include <cmath>

#include "dataset/formats/hdf5/atom_columns.hpp"
#include "dataset/formats/hdf5/matrix_output.hpp"
#include "dataset/formats/hdf5/output.hpp"
#include "dataset/formats/writer.hpp"
#include "dataset/settings.hpp"

namespace assay::dataset {
namespace {

using chem::Vector3;
using hdf5::Column;
using hdf5::OutputFile;

constexpr Vector3 kMissingVector = {kMissing, kMissing, kMissing};

template <class... Columns>
void close_all(Columns&... columns) {
  (columns.close(), ...);
}

class ResultColumns {
 public:
  explicit ResultColumns(const OutputFile& file) : file_(&file) {}

  void push(chem::MoleculeResult result, std::size_t atoms) {
    status_.push(static_cast<int>(result.status));
    message_.push(std::move(result.message));
    energy_.push(result.energy);
    homo_.push(result.homo);
    lumo_.push(result.lumo);
    dipole_.push(result.dipole);
    cycles_.push(result.cycles);
    gradient_norm_.push(result.gradient_norm);
    nao_.push(result.nao);
    dispersion_energy_.push(result.dispersion_energy);
    spin_squared_.push(result.spin_squared);
    spin_channels_.push(result.spin_channels);
    scf_method_.push(static_cast<int>(result.scf_method));
    for (std::size_t atom = 0; atom < atoms; ++atom) {
      forces_.push(atom < result.forces.size() ? result.forces[atom] : kMissingVector);
      mulliken_charges_.push(atom < result.mulliken_charges.size() ? result.mulliken_charges[atom] : kMissing);
    }
  }

  void close() {
    close_all(status_, message_, energy_, homo_, lumo_, dipole_, cycles_, gradient_norm_, nao_, dispersion_energy_,
              spin_squared_, spin_channels_, scf_method_, forces_, mulliken_charges_);
  }

 private:
  const OutputFile* file_;
  Column<int> status_{*file_, "molecules/status"};
  Column<std::string> message_{*file_, "molecules/message"};
  Column<double> energy_{*file_, "molecules/energy", "hartree"};
  Column<double> homo_{*file_, "molecules/homo", "hartree"};
  Column<double> lumo_{*file_, "molecules/lumo", "hartree"};
  Column<Vector3> dipole_{*file_, "molecules/dipole", "e*bohr"};
  Column<int> cycles_{*file_, "molecules/cycles"};
  Column<double> gradient_norm_{*file_, "molecules/gradient_norm", "hartree"};
  Column<int> nao_{*file_, "molecules/nao"};
  Column<double> dispersion_energy_{*file_, "molecules/dispersion_energy", "hartree"};
  Column<double> spin_squared_{*file_, "molecules/spin_squared", "hbar^2"};
  Column<int> spin_channels_{*file_, "molecules/spin_channels"};
  Column<int> scf_method_{*file_, "molecules/scf_method"};
  Column<Vector3> forces_{*file_, "atoms/forces", "hartree/bohr"};
  Column<double> mulliken_charges_{*file_, "atoms/mulliken_charges", "e"};
};

/// A column that is in the file only if some molecule has a value for it.
template <class T>
class SparseColumn {
 public:
  SparseColumn(Column<T> column, T filler) : column_(std::move(column)), filler_(std::move(filler)) {}

  void set(std::int64_t row, const T& value) {
    column_.pad_to(row, filler_);
    column_.push(value);
  }

  void close(std::int64_t rows) {
    if (column_.rows() == 0) return;
    column_.pad_to(rows, filler_);
    column_.close();
  }

 private:
  Column<T> column_;
  T filler_;
};

class SetWriter final : public Writer {
 public:
  SetWriter(const Path& path, const std::optional<Settings>& settings)
      : file_(path), matrices_(file_, settings.value_or(Settings())) {
    Settings attributes = settings.value_or(Settings());
    attributes["format"] = kSetFormat;
    attributes["format_version"] = kSetFormatVersion;
    attributes.erase(kBegunWithOverwrite);
    for (const auto& [name, value] : attributes) file_.set_attribute(file_.id(), name, value);
    if (settings) results_.emplace(file_);
  }

  bool write(const Entry& entry) override {
    if (!entry.extra.empty()) extra_.set(natoms_.rows(), entry.extra);
    if (!std::isnan(entry.reference_energy)) reference_energy_.set(natoms_.rows(), entry.reference_energy);
    for (std::size_t atom = 0; atom < entry.numbers.size(); ++atom) {
      if (!entry.reference_forces.empty()) reference_forces_.set(numbers_.rows(), entry.reference_forces[atom]);
      numbers_.push(entry.numbers[atom]);
      positions_.push(entry.positions_angstrom[atom]);
    }
    natoms_.push(static_cast<int>(entry.numbers.size()));
    name_.push(entry.name);
    source_.push(entry.source);
    charge_.push(entry.charge);
    multiplicity_.push(entry.multiplicity);
    if (results_) results_->push(published_result(entry), entry.numbers.size());
    atom_arrays_.push(entry);
    matrices_.push(entry);
    return true;
  }

  void close() override {
    extra_.close(natoms_.rows());
    reference_energy_.close(natoms_.rows());
    reference_forces_.close(numbers_.rows());
    if (results_) results_->close();
    close_all(natoms_, name_, source_, charge_, multiplicity_, numbers_, positions_, atom_arrays_, matrices_, file_);
  }

 private:
  OutputFile file_;
  MatrixColumns matrices_;
  Column<int> natoms_{file_, "molecules/natoms"};
  Column<std::string> name_{file_, "molecules/name"};
  Column<std::string> source_{file_, "molecules/source"};
  Column<int> charge_{file_, "molecules/charge", "e"};
  Column<int> multiplicity_{file_, "molecules/multiplicity"};
  Column<int> numbers_{file_, "atoms/numbers"};
  Column<Vector3> positions_{file_, "atoms/positions", "angstrom"};
  SparseColumn<std::string> extra_{{file_, "molecules/extra"}, ""};
  SparseColumn<double> reference_energy_{{file_, "molecules/reference_energy", "hartree"}, kMissing};
  SparseColumn<Vector3> reference_forces_{{file_, "atoms/reference_forces", "hartree/bohr"}, kMissingVector};
  AtomColumns atom_arrays_{file_};
  std::optional<ResultColumns> results_;
};

}  // namespace

chem::MoleculeResult published_result(const Entry& entry) {
  if (!entry.result) return {};
  if (entry.result->status == chem::Status::kConverged) return *entry.result;
  chem::MoleculeResult shown;
  shown.status = entry.result->status;
  shown.message = entry.result->message;
  shown.cycles = entry.result->cycles;
  shown.nao = entry.result->nao;
  shown.spin_channels = entry.result->spin_channels;
  shown.scf_method = entry.result->scf_method;
  if (shown.status == chem::Status::kPending) shown.message = "not evaluated yet";
  return shown;
}

std::unique_ptr<Writer> make_hdf5_writer(const Path& path, const std::optional<Settings>& settings) {
  return std::make_unique<SetWriter>(path, settings);
}

}  // namespace assay::dataset
