// A chain of model atoms with its grid, which scripts/make_functional_references.py builds alike.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "device/buffer.hpp"
#include "dft/terms/functional_kernels.hpp"

namespace assay::test {

using kernels::dft::Field;
using kernels::dft::kBlockPoints;
using kernels::dft::Point;

struct ModelDensity {
  std::vector<Point> nuclei;
  std::vector<kernels::dft::BlockPoints> spheres;  ///< One block for each radius.
  std::vector<double> weights;
  std::vector<Field> fields;

  /// Each atom has `radii` spheres of points, and its share of the density as its share of space.
  ModelDensity(int atoms, int radii) {
    for (int a = 0; a < atoms; ++a) nuclei.push_back({3 * std::cos(0.9 * a), 3 * std::sin(0.9 * a), 0.6 * a});
    for (int k = 0; k < radii; ++k) spheres.push_back(sphere((k + 0.5) / radii, 1.0 / radii, k));
    for (const Point& nucleus : nuclei) {
      for (const auto& block : spheres) {
        for (int n = 0; n < kBlockPoints; ++n) {
          const Point offset = {block.offsets[0][n], block.offsets[1][n], block.offsets[2][n]};
          fields.push_back(field_at({nucleus[0] + offset[0], nucleus[1] + offset[1], nucleus[2] + offset[2]}));
          weights.push_back(block.weights[n] * atom_field(offset).scalar / fields.back().scalar);
        }
      }
    }
  }

 private:
  /// A Fibonacci spiral at r = 12 x^3.
  static kernels::dft::BlockPoints sphere(double x, double step, int turn) {
    const double r = 12 * x * x * x;
    kernels::dft::BlockPoints block{};
    for (int n = 0; n < kBlockPoints; ++n) {
      const double z = (2 * n + 1.0) / kBlockPoints - 1;
      const double angle = 2 * std::numbers::pi * std::numbers::phi * n + turn;
      block.offsets[0][n] = r * std::sqrt(1 - z * z) * std::cos(angle);
      block.offsets[1][n] = r * std::sqrt(1 - z * z) * std::sin(angle);
      block.offsets[2][n] = r * z;
      block.weights[n] = 4 * std::numbers::pi * r * r * 36 * x * x * step / kBlockPoints;
    }
    return block;
  }

  static Field atom_field(const Point& offset) {
    const double r = std::hypot(offset[0], offset[1], offset[2]);
    const double core = 100 * std::exp(-12 * r);
    const double valence = std::exp(-2 * r);
    const double slope = (-12 * core - 2 * valence) / r;
    return {core + valence, {slope * offset[0], slope * offset[1], slope * offset[2]}};
  }

  [[nodiscard]] Field field_at(const Point& r) const {
    Field sum{};
    for (const Point& nucleus : nuclei) {
      const Field part = atom_field({r[0] - nucleus[0], r[1] - nucleus[1], r[2] - nucleus[2]});
      sum.scalar += part.scalar;
      for (int axis = 0; axis < 3; ++axis) sum.vector[axis] += part.vector[axis];
    }
    return sum;
  }
};

/// A model on a device, with room for a VV10 pass.
struct ModelOnDevice {
  device::Buffer<Point> nuclei;
  device::Buffer<kernels::dft::BlockPoints> spheres;
  device::Buffer<kernels::dft::GridBlock> blocks;
  device::Buffer<Field> fields;
  device::Buffer<double> weights, energy_density, scratch, gradient;

  ModelOnDevice(device::Device& device, kernels::Stream& stream, const ModelDensity& model)
      : nuclei(to_device(device, stream, model.nuclei)),
        spheres(to_device(device, stream, model.spheres)),
        fields(to_device(device, stream, model.fields)),
        weights(to_device(device, stream, model.weights)),
        energy_density(device, weights.size()),
        scratch(
            to_device(device, stream, std::vector<double>(kernels::dft::Vv10Pass::scratch_size(weights.size()), NAN))),
        gradient(to_device(device, stream, std::vector<double>(3 * model.nuclei.size()))) {
    std::vector<kernels::dft::GridBlock> list;
    for (int atom = 0; atom < nuclei.size(); ++atom) {
      for (int k = 0; k < spheres.size(); ++k) list.push_back({spheres.data() + k, atom});
    }
    blocks = to_device(device, stream, list);
  }

  kernels::dft::Vv10Pass pass(bool with_gradient) {
    kernels::dft::Grid grid;
    grid.nuclei = nuclei.data();
    grid.blocks = blocks.data();
    grid.weights = weights.data();
    grid.atom_count = static_cast<int>(nuclei.size());
    grid.block_count = static_cast<int>(blocks.size());
    return {grid,
            fields.data(),
            energy_density.data(),
            scratch.data(),
            with_gradient ? gradient.data() : nullptr,
            kernels::dft::Level::kFull};
  }
};

}  // namespace assay::test
