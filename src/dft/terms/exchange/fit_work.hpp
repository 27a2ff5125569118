// What is computed from one fit (Weigend, Phys. Chem. Chem. Phys. 4, 4285).
//
// With the density D = sum_i c_i^T c_i and the metric's factor U U^T = V^-1, the steps are
//     Y[i][nu][P] = sum_mu c_i,mu (mu nu|P),      K = sum_i (Y[i] U) (Y[i] U)^T,
//     Z[i][j] = c_j Y[i] V^-1,                    K c_j^T = sum_i Y[i] Z[i][j]^T.
// The second line is occ-RI-K (Manzer and others, J. Chem. Phys. 143, 024113). Z also gives the gradient.
#pragma once

#include <cstdint>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/terms/exchange/state.hpp"

namespace assay::dft {

/// All of a channel's c_i, once factor_densities() has made them.
kernels::dft::OrbitalBlock orbitals_of(const Channel& channel);

void factor_densities(DeviceQueue& queue, Systems systems);

/// All results include exchange's sign and fraction.
class FitWork {
 public:
  FitWork(DeviceQueue& queue, const System& system, const Exchange& exchange, const ExchangeFit& fit);

  /// Overwrites what follows the tensor, so the fits take their turns in the order of their tensors.
  void store_tensor();

  /// Adds to each channel's half_fock.
  void add_matrices(Level level = Level::kFull);

  /// Whether add_matrices() applies U to the tensor, for as many of its columns at a time as fit, and not to Y.
  [[nodiscard]] bool goes_by_columns() const;

  /// Adds K c_j^T to column j of `out`.
  void add_occupied_columns(const Channel& channel, const Matrix& out);

  /// Adds to the elements' potentials, and the part by the auxiliary functions' centres to the gradient.
  void add_gradient(const Channel& channel);

 private:
  using Block = kernels::dft::OrbitalBlock;
  using Values = kernels::dft::Strided<double>;

  /// The fewest blocks of equal size.
  static std::vector<Block> blocks_of(const Channel& channel, std::int64_t most_orbitals);

  /// Z stands at the start of the work buffer. These follow it, and hold one slice of Y each.
  [[nodiscard]] Values slice_buffer(const Block& block, int rank, int index) const;

  void compute_integrals(int first, int width, double* out);
  kernels::dft::Strided<const double> tensor_columns(int first, int width);
  void transform(const Block& block, const kernels::dft::Strided<const double>& tensor, int width, const Values& out);
  [[nodiscard]] kernels::dft::GeneralProduct times_factor(const double* in, double* out, std::int64_t rows) const;
  void apply_factor(const double* in, double* out, std::int64_t rows);
  void apply_transposed_factor(const double* in, int in_stride, double* out, std::int64_t rows);

  void add_gram(const Channel& channel, const double* y, int orbitals, int width);
  void add_matrix_by_orbitals(const Channel& channel, int columns);
  [[nodiscard]] int fitted_columns_at_once() const;
  void fit_columns(int first, int width);
  void add_matrices_by_columns();

  /// Computes Z. Slice s of Y goes through buffer s, or through the last of the `buffers`.
  void fit_orbital_pairs(const Block& block, int rank, int buffers);

  void add_slice_gradient(const Block& block, int rank, const AuxSlice& slice);
  void add_interaction_gradient(const kernels::dft::HermiteSet& gaussians, const int* rows, const AuxSlice& slice);
  void bound_queue();

  DeviceQueue& queue_;
  kernels::dft::ExchangeKernels& kernels_;
  const System& system_;
  const Exchange& exchange_;
  const ExchangeFit& fit_;
  std::int64_t functions_;
  int aux_;      ///< Auxiliary functions, with padding.
  int kept_;     ///< Columns of U, with padding.
  int columns_;  ///< Of the tensor: one of these two.
  int slice_;
  double scale_;
};

}  // namespace assay::dft
