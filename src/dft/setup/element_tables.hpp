// What a method needs to know about each element and each pair of elements. It is worked out on first use.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chem/basis.hpp"
#include "chem/functional.hpp"
#include "chem/molecule.hpp"
#include "device/buffer.hpp"
#include "dft/method.hpp"
#include "kernels/api/dft.hpp"

namespace assay::dft {

using kernels::dft::Level;

/// One value for the coarse level of the SCF and one for the full level.
template <typename T>
struct ByLevel {
  T coarse{};
  T full{};

  T& operator[](Level level) { return level == Level::kFull ? full : coarse; }
  const T& operator[](Level level) const { return level == Level::kFull ? full : coarse; }
};

inline constexpr std::array kLevels = {Level::kCoarse, Level::kFull};

/// In the kernels' conventions: ascending exponents, and coefficients of solid harmonics.
struct ElementShell {
  int l = 0;
  std::vector<kernels::dft::Primitive> primitives;
};

struct Element {
  std::vector<ElementShell> shells;
  ByLevel<std::vector<ElementShell>> fit_shells;  ///< Only exact exchange has a fit of the coarse level.
  int functions = 0;
  int charge = 0;                                      ///< Of the nucleus with its frozen core.
  int occupied_orbitals = 0;                           ///< Of the free atom, in whole shells.
  device::Buffer<kernels::dft::Primitive> primitives;  ///< Of `shells`, one after the other.
  device::Buffer<kernels::dft::PrimitiveOf<float>> rounded_primitives;
  device::Buffer<double> density;  ///< Of the free atom.
};

/// Who needs a pair of primitives, from the strongest pairs to the weakest. Each also needs the tiers before its own.
enum class PairTier : std::uint8_t { kRough, kCoarse, kExchange, kCoulomb };

inline constexpr std::size_t kPairTiers = 4;

/// A pair of primitives, and the squared distance of their atoms up to which it matters.
struct PairCandidate {
  std::uint16_t shell_a;
  std::uint16_t shell_b;
  std::uint8_t primitive_a;
  std::uint8_t primitive_b;
  std::uint16_t function_pairs;
  std::array<float, kPairTiers> reach;
};

struct PairTable {
  std::array<std::vector<PairCandidate>, kernels::dft::kMaxHermiteOrder + 1> by_order;
  float reach = 0;  ///< The longest of all.
};

/// The parts of one interaction.
using Operators = std::vector<kernels::dft::CoulombOperator>;

struct ExchangeTerm {
  double fraction;
  int metric;  ///< Among ElementTables::metrics().
};

/// All exact exchange of a functional as one interaction, whose fit is good enough for the coarse level.
struct SummedExchange {
  double fraction = 0;
  Operators operators;
};

class ElementTables {
 public:
  static constexpr int kMaxAtoms = 1000;

  ElementTables(device::Device& device, kernels::Stream& stream, const Method& method);

  [[nodiscard]] const Method& method() const { return method_; }

  [[nodiscard]] const chem::Functional& functional() const { return functional_; }
  [[nodiscard]] const chem::BasisSet& basis() const { return basis_; }

  /// The interactions that are fitted: Coulomb's, and then an attenuated one if exchange needs it.
  [[nodiscard]] const std::vector<Operators>& metrics() const { return metrics_; }
  [[nodiscard]] const std::vector<ExchangeTerm>& exchange_terms() const { return exchange_terms_; }
  [[nodiscard]] const SummedExchange& summed_exchange() const { return summed_exchange_; }

  /// Grid level 0 is too small for a coarser grid to pay.
  [[nodiscard]] bool has_coarse_grid() const { return functional_.has_semilocal_part && method_.grid_level > 0; }

  /// In hartree. Screening tightens with the tolerance, but does not loosen with it.
  [[nodiscard]] double accuracy() const;

  /// Why this method cannot evaluate the molecule, if that is so. Nothing else here may be asked about such a one.
  [[nodiscard]] std::optional<std::string> why_unsupported(const chem::Molecule& molecule) const;

  const Element& element(int z);

  /// For two atoms; or, each pair once, for one atom with itself.
  const PairTable& pairs(int z_a, int z_b, bool same_atom);

 private:
  [[nodiscard]] std::optional<std::string> why_unsupported(int z) const;
  void split_exchange();

  device::Device& device_;
  kernels::Stream& stream_;
  Method method_;
  chem::BasisSet basis_;
  chem::BasisSet aux_basis_;
  chem::Functional functional_;
  std::vector<Operators> metrics_ = {Operators(1)};
  std::vector<ExchangeTerm> exchange_terms_;
  SummedExchange summed_exchange_;
  std::map<int, Element> elements_;
  std::map<std::array<int, 3>, PairTable> pair_tables_;
};

}  // namespace assay::dft
