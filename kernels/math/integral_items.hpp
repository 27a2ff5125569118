// The steps of the integrals that go item by item. Each struct is the work of one thread.
#pragma once

#include <cstdint>

#include "kernels/math/fit_shell.hpp"
#include "kernels/math/primitive_pair.hpp"

namespace assay::kernels::dft {

struct ExpandPairs {
  const IntegralTables* tables;
  static constexpr int count(const OneElectron& task) { return share_count(task.pairs.gaussians); }
  ASSAY_INLINE void operator()(const OneElectron& task, std::int64_t index) const {
    expand_pair(*tables, task, share_at(task.pairs.gaussians, index));
  }
};

struct ScatterAttraction {
  static constexpr int count(const OneElectron& task) { return share_count(task.pairs.gaussians); }
  ASSAY_INLINE void operator()(const OneElectron& task, std::int64_t index) const {
    scatter_potential(task.pairs, task.half_core, share_at(task.pairs.gaussians, index));
  }
};

template <int kMaxL>
struct MetricBlocks {
  const IntegralTables* tables;
  static constexpr std::int64_t count(const Metric& task) {
    return std::int64_t{task.fit.shell_count} * task.fit.shell_count;
  }
  ASSAY_INLINE void operator()(const Metric& task, std::int64_t index) const {
    metric_block<kMaxL>(*tables, task, count(task) - 1 - index);
  }
};

struct PlaceAtoms {
  static constexpr int count(const AtomicGuess& task) { return task.atom_count; }
  ASSAY_INLINE void operator()(const AtomicGuess& task, std::int64_t index) const {
    place_atom_density(task, static_cast<int>(index));
  }
};

struct GatherDensity {
  static constexpr int count(const Coulomb& task) { return share_count(task.pairs.gaussians, task.level); }
  ASSAY_INLINE void operator()(const Coulomb& task, std::int64_t index) const {
    gather_density(task.pairs, task.density, share_at(task.pairs.gaussians, index, task.level), task.in_floats);
  }
};

struct ScatterCoulomb {
  static constexpr int count(const Coulomb& task) { return share_count(task.pairs.gaussians, task.level); }
  ASSAY_INLINE void operator()(const Coulomb& task, std::int64_t index) const {
    scatter_potential(task.pairs, task.half_fock, share_at(task.pairs.gaussians, index, task.level));
  }
};

struct CollectProjection {
  const IntegralTables* tables;
  static constexpr int count(const Coulomb& task) { return task.fit.shell_count; }
  ASSAY_INLINE void operator()(const Coulomb& task, std::int64_t index) const {
    collect_projection(*tables, task, static_cast<int>(index));
  }
};

struct SpreadCoefficients {
  const IntegralTables* tables;
  bool as_gaussians;
  static constexpr int count(const Coulomb& task) { return task.fit.shell_count; }
  ASSAY_INLINE void operator()(const Coulomb& task, std::int64_t index) const {
    spread_shell(*tables, task, static_cast<int>(index));
    if (as_gaussians) place_fit_gaussians(task.fit, static_cast<int>(index));
  }
};

struct PairGradients {
  const IntegralTables* tables;
  static constexpr int count(const IntegralGradient& task) { return share_count(task.coulomb.pairs.gaussians); }
  ASSAY_INLINE void operator()(const IntegralGradient& task, std::int64_t index) const {
    add_pair_gradient(*tables, task, share_at(task.coulomb.pairs.gaussians, index));
  }
};

struct GaussianMoments {
  static constexpr int count(const FirstMoment& task) {
    return (task.gaussians.count + kGaussiansPerMomentItem - 1) / kGaussiansPerMomentItem;
  }
  ASSAY_INLINE void operator()(const FirstMoment& task, std::int64_t index) const {
    add_gaussian_moments(task, static_cast<int>(index));
  }
};

}  // namespace assay::kernels::dft
