#include <cblas.h>

#include <algorithm>
#include <vector>

#include "kernels/api/dft.hpp"
#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/math/becke.hpp"
#include "kernels/math/orbitals.hpp"

#include "kernels/math/screening.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

/// Row-major, one row per function of a block and one column per point.
using Table = std::vector<double>;

/// The functions that matter on one block, with their radial parts at its points.
class BlockOrbitals {
 public:
  BlockOrbitals(const Grid& grid, std::int64_t index) : grid_(grid), block_(grid.blocks[index]) {
    const Chunk* first = grid.chunks_of(static_cast<int>(index));
    for (const Chunk* chunk = first; chunk < first + first->chunk_count; ++chunk) {
      shells_.insert(shells_.end(), chunk->shells.begin(), chunk->shells.begin() + chunk->shell_count);
      functions_.insert(functions_.end(), chunk->functions.begin(), chunk->functions.begin() + chunk->function_count);
    }
    radials_.reserve(shells_.size() * kBlockPoints);
    for (const ChunkShell& kept : shells_) {
      const Shell& shell = grid.shells[kept.shell];
      for (int point = 0; point < kBlockPoints; ++point) {
        radials_.push_back(
            radial_parts(shell.primitives, kept.primitive_count, std::array<Point, 1>{from_centre(shell, point)})[0]);
      }
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(functions_.size()); }

  /// Calls visit(Fixed<l>, shell, point, r, radial part, the shell's place in a Table) for all shells and points.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    const Radial* radial = radials_.data();
    int row = 0;
    for (const ChunkShell& kept : shells_) {
      const Shell& shell = grid_.shells[kept.shell];
      with_fixed<0, kMaxOrbitalL>(shell.l, [&](auto l) {
        for (int point = 0; point < kBlockPoints; ++point) {
          visit(l, shell, point, from_centre(shell, point), *radial++, row * kBlockPoints + point);
        }
      });
      row += 2 * shell.l + 1;
    }
  }

  [[nodiscard]] Table values() const {
    Table table(functions_.size() * kBlockPoints);
    for_each([&](auto l, const Shell&, int, const Point& r, const Radial& radial, int at) {
      store_values<decltype(l)::kMost>(r, radial, &table[at], kBlockPoints);
    });
    return table;
  }

  /// field_at(point) gives the weights of the values and of their gradient.
  template <typename FieldAt>
  [[nodiscard]] Table weighted(const FieldAt& field_at) const {
    Table table(functions_.size() * kBlockPoints);
    for_each([&](auto l, const Shell&, int point, const Point& r, const Radial& radial, int at) {
      store_weighted<decltype(l)::kMost>(r, radial, field_at(point), &table[at], kBlockPoints);
    });
    return table;
  }

  [[nodiscard]] Table derivatives(int axis) const {
    return weighted([&](int) { return along_axis(axis, 1.0); });
  }

  [[nodiscard]] Table multiplied(const Matrix& density, const Table& table) const {
    std::vector<double> part;
    part.reserve(functions_.size() * functions_.size());
    for (const int row : functions_) {
      for (const int column : functions_) part.push_back(density(row, column));
    }
    Table product(table.size());
    if (product.empty()) return product;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size(), kBlockPoints, size(), 1, part.data(), size(),
                table.data(), kBlockPoints, 0, product.data(), kBlockPoints);
    return product;
  }

  void add_products(const Table& left, const Table& right, const Matrix& out) const {
    std::vector<double> part(functions_.size() * functions_.size());
    if (part.empty()) return;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, size(), size(), kBlockPoints, 1, left.data(), kBlockPoints,
                right.data(), kBlockPoints, 0, part.data(), size());
    const double* next = part.data();
    for (const int row : functions_) {
      for (const int column : functions_) add_exact<Resolution::kMatrix>(out(row, column), *next++);
    }
  }

 private:
  [[nodiscard]] Point from_centre(const Shell& shell, int point) const {
    return point_from(grid_, block_, point_offset(block_, point), shell.atom);
  }

  const Grid& grid_;
  GridBlock block_;
  std::vector<ChunkShell> shells_;
  std::vector<int> functions_;
  std::vector<Radial> radials_;
};

void block_density(const GridPass& task, std::int64_t block) {
  const BlockOrbitals orbitals(task.grid, block);
  const auto contracted = [&](const Table& table) {
    const Table product = orbitals.multiplied(task.density, table);
    std::array<Field, kBlockPoints> sums{};
    orbitals.for_each([&](auto l, const Shell&, int point, const Point& r, const Radial& radial, int at) {
      add_contracted<decltype(l)::kMost>(r, radial, &product[at], kBlockPoints, sums[point]);
    });
    return sums;
  };
  Field* out = task.fields + block * kBlockPoints;
  for (const Field& sum : contracted(orbitals.values()))
    *out++ = {sum.scalar, {2 * sum.vector[0], 2 * sum.vector[1], 2 * sum.vector[2]}};
  for (int axis = 0; task.tau != nullptr && axis < 3; ++axis) {
    double* tau = task.tau + block * kBlockPoints;
    for (const Field& sum : contracted(orbitals.derivatives(axis))) {
      *tau = (axis == 0 ? 0 : *tau) + sum.vector[axis] / 2;
      ++tau;
    }
  }
}

void block_potential(const GridPass& task, std::int64_t block) {
  const BlockOrbitals orbitals(task.grid, block);
  const Field* fields = task.fields + block * kBlockPoints;
  orbitals.add_products(orbitals.values(), orbitals.weighted([&](int point) {
    return Field{fields[point].scalar / 2, fields[point].vector};
  }),
                        task.half_fock);
  for (int axis = 0; task.tau != nullptr && axis < 3; ++axis) {
    const double* by_tau = task.tau + block * kBlockPoints;
    orbitals.add_products(orbitals.derivatives(axis),
                          orbitals.weighted([&](int point) { return along_axis(axis, by_tau[point] / 4); }),
                          task.half_fock);
  }
}

void block_gradient(const GridGradient& task, std::int64_t block) {
  const GridPass& pass = task.pass;
  const BlockOrbitals orbitals(pass.grid, block);
  const int own_atom = pass.grid.blocks[block].atom;
  std::vector<Point> sums(pass.grid.atom_count);
  const auto add = [&](const Table& x, const Table& z, const std::array<Field, kBlockPoints>& fields) {
    orbitals.for_each([&](auto l, const Shell& shell, int point, const Point& r, const Radial& radial, int at) {
      const Point gradient = shell_gradient<decltype(l)::kMost>(r, radial, fields[point].vector, &x[at],
                                                                z.empty() ? nullptr : &z[at], kBlockPoints);
      for (int axis = 0; axis < 3; ++axis) {
        sums[shell.atom][axis] += gradient[axis];
        if (task.points_move) sums[own_atom][axis] -= gradient[axis];
      }
    });
  };
  std::array<Field, kBlockPoints> fields{};
  std::copy_n(pass.fields + block * kBlockPoints, kBlockPoints, fields.begin());
  add(orbitals.multiplied(pass.density, orbitals.values()),
      orbitals.multiplied(pass.density, orbitals.weighted([&](int point) { return fields[point]; })), fields);
  for (int axis = 0; pass.tau != nullptr && axis < 3; ++axis) {
    for (int point = 0; point < kBlockPoints; ++point)
      fields[point] = along_axis(axis, pass.tau[block * kBlockPoints + point] / 2);
    add(orbitals.multiplied(pass.density, orbitals.derivatives(axis)), {}, fields);
  }
  double* out = task.gradient;
  for (const Point& sum : sums) {
    for (const double component : sum) add_exact<Resolution::kGradient>(*out++, component);
  }
}

class CpuGridKernels final : public GridKernels {
 public:
  void set_up(std::span<const GridSetup> tasks) override {
    for (const GridSetup& task : tasks) {
      const Grid& grid = task.grid;
      parallel_for(grid.point_count(), kBlockPoints, [&](std::int64_t point) { weigh_point(task, point); });
      parallel_for(std::int64_t{grid.block_count} * grid.shell_count, grid.shell_count,
                   [&](std::int64_t index) { count_kept_primitives(task, index); });
      for (int index = 0; index < packing_count(task); ++index) pack_chunks(task, index);
    }
  }

  void evaluate_density(std::span<const GridPass> tasks) override {
    for (const GridPass& task : tasks) {
      parallel_for(task.grid.block_count, 1, [&](std::int64_t block) { block_density(task, block); });
    }
  }

  void count_electrons(std::span<const ElectronCount> tasks) override {
    for (const ElectronCount& task : tasks) {
      double sum = 0;
      for (std::int64_t point = 0; point < task.points; ++point) sum += task.weights[point] * task.fields[point].scalar;
      *task.out = sum;
    }
  }

  void add_fields(std::span<const FieldSum> tasks) override {
    for (const FieldSum& task : tasks) {
      for (std::int64_t point = 0; point < task.count; ++point) sum_fields(task, point);
    }
  }

  void add_potential(std::span<const GridPass> tasks) override {
    for (const GridPass& task : tasks) {
      parallel_for(task.grid.block_count, 1, [&](std::int64_t block) { block_potential(task, block); });
    }
  }

  void add_gradient(std::span<const GridGradient> tasks) override {
    for (const GridGradient& task : tasks) {
      parallel_for(task.pass.grid.block_count, 1, [&](std::int64_t block) { block_gradient(task, block); });
    }
  }

  void add_weight_gradient(std::span<const WeightGradient> tasks) override {
    for (const WeightGradient& task : tasks) {
      parallel_for(task.grid.point_count() / WeightGradient::kPointsPerItem, 8,
                   [&](std::int64_t item) { add_weight_shares(task, item); });
    }
  }
};

}  // namespace

std::unique_ptr<GridKernels> make_grid_kernels() { return std::make_unique<CpuGridKernels>(); }

}  // namespace assay::kernels::dft::on_cpu
