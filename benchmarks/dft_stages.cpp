// Each stage of PBE/def2-SVP with forces beside its floor: the time that its arithmetic or its memory traffic, counted
// for the first molecule, would take at an H100 SXM's data-sheet rates.
// Usage: bench_dft_stages [INPUT [COUNT]]. The input is repeated, shaken by 0.05 bohr, up to COUNT molecules.
#include <fmt/core.h>

#include <chrono>
#include <exception>
#include <map>
#include <random>
#include <string>

#include "benchmarks/h100.hpp"
#include "dataset/input.hpp"
#include "dft/engine.hpp"
#include "dft/terms/grid.hpp"
#include "kernels/api/error.hpp"
#include "tests/dft/standalone.hpp"

namespace assay::dft {
namespace {

// Floating-point operations of the formulas as they are written, averaged over def2-SVP.
constexpr double kFlopsPerOrbitalValue = 35;
constexpr double kFlopsPerCellPair = 34;
constexpr double kProductsPerPurification = 32;

std::vector<chem::Molecule> read_molecules(const std::string& path, std::int64_t count) {
  std::vector<chem::Molecule> molecules;
  dataset::ReadOptions options;
  options.limit = count;
  dataset::read_inputs({path}, options, [&](const dataset::Entry& entry) { molecules.push_back(entry.molecule()); });
  std::mt19937 random(1);
  std::normal_distribution<double> shake(0, 0.05);
  for (const std::size_t given = molecules.size(); std::ssize(molecules) < count;) {
    chem::Molecule copy = molecules[molecules.size() % given];
    for (chem::Vector3& position : copy.positions_bohr) {
      for (double& coordinate : position) coordinate += shake(random);
    }
    molecules.push_back(std::move(copy));
  }
  return molecules;
}

/// One product with the orbital values over a grid, and one evaluation of them.
struct GridWork {
  double product_seconds = 0;
  double orbital_seconds = 0;
};

GridWork grid_work(kernels::Stream& stream, const kernels::dft::Grid& grid) {
  std::vector<kernels::dft::Chunk> chunks(std::int64_t{grid.block_count} * grid.chunk_stride);
  stream.copy(chunks.data(), grid.chunks, static_cast<std::int64_t>(std::span(chunks).size_bytes()));
  stream.synchronize();
  GridWork work;
  for (int block = 0; block < grid.block_count; ++block) {
    double functions = 0;
    for (int n = 0; n < grid.chunk_stride; ++n) functions += chunks[block * grid.chunk_stride + n].function_count;
    work.product_seconds += 2 * functions * functions * kernels::dft::kBlockPoints / h100::kTensorFlops;
    work.orbital_seconds += kFlopsPerOrbitalValue * functions * kernels::dft::kBlockPoints / h100::kVectorFlops;
  }
  return work;
}

std::map<std::string, double> floors(device::Device& device, const chem::Molecule& molecule, double coarse, double full,
                                     double cycles) {
  Standalone prepared(device, {}, {molecule});
  const System& system = *prepared.systems.front();
  const ByLevel<kernels::dft::Grid> grids = state_of<GridState>(system).semilocal.value_or(Quadrature()).grids;
  const GridWork small = grid_work(prepared.queue.stream(), grids.coarse);
  const GridWork large = grid_work(prepared.queue.stream(), grids.full);
  ByLevel<double> pass;
  for (const Level level : kLevels) {
    for (const auto& members : system.pairs.gaussians.classes) {
      pass[level] += h100::kFlopsPerTriple * members.count_at(level) * system.fit.gaussians.count / h100::kVectorFlops;
    }
  }
  const double n = system.functions;
  const double fit = system.metrics.front().factor.size;
  const double half_product = n * n * n / h100::kTensorFlops;
  const auto points = static_cast<double>(grids.coarse.point_count() + grids.full.point_count());
  const double coulomb = coarse * pass.coarse + full * pass.full;
  return {
      {"factorisation", 2 * fit * fit * fit / 3 / h100::kTensorFlops},
      {"grid_setup", kFlopsPerCellPair * points * system.atom_count * (system.atom_count - 1) / 2 / h100::kVectorFlops},
      {"purification", cycles * kProductsPerPurification * half_product},
      {"scf_algebra", 8 * (coarse + full) * half_product},
      {"coulomb_projection", coulomb},
      {"coulomb_fit", (coarse + full) * fit * fit * sizeof(double) / h100::kBytesPerSecond},
      {"coulomb_matrix", coulomb},
      {"xc_coarse_density", coarse * (small.product_seconds + small.orbital_seconds)},
      {"xc_coarse_matrix", coarse * (small.product_seconds + small.orbital_seconds)},
      {"xc_full_density", full * (large.product_seconds + large.orbital_seconds)},
      {"xc_full_matrix", full * (large.product_seconds + large.orbital_seconds)},
      {"integral_gradient", 1.5 * pass.full},
      {"xc_gradient", 2 * (large.product_seconds + large.orbital_seconds)}};
}

void measure(const std::vector<chem::Molecule>& molecules) {
  const std::unique_ptr<device::Device> device = device::open_cuda(0);
  Engine engine(*device, {}, device->memory_share() / 2);
  const auto began = std::chrono::steady_clock::now();
  for (std::int64_t n = 0; n < std::ssize(molecules); ++n) engine.submit({n, molecules[n]});
  double cycles = 0;
  while (!engine.idle()) {
    for (const Finished& finished : engine.step()) {
      if (finished.result.status != chem::Status::kConverged) throw RunError(finished.result.message);
      cycles += finished.result.cycles;
    }
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();

  const auto count = static_cast<double>(molecules.size());
  const double coarse = static_cast<double>(engine.builds().coarse) / count;
  const double full = static_cast<double>(engine.builds().full) / count;
  const std::map<std::string, double> floor = floors(*device, molecules.front(), coarse, full, cycles / count);
  fmt::print("{} molecules on {}: {:.1f} a second, with {:.1f} coarse and {:.1f} full Fock builds each\n", count,
             device->name(), count / seconds, coarse, full);
  fmt::print("{:<20} {:>14} {:>10}\n", "stage", "us a molecule", "floor");
  double floor_sum = 0;
  for (const auto& [name, spent] : engine.stage_seconds()) {
    if (spent == 0) continue;
    const double least = floor.contains(name) ? floor.at(name) : 0;
    floor_sum += least;
    fmt::print("{:<20} {:14.0f} {:>10}\n", name, 1e6 * spent / count,
               least > 0 ? fmt::format("{:.0f}", 1e6 * least) : "-");
  }
  fmt::print("{:<20} {:14.0f} {:10.0f}\n", "all", 1e6 * seconds / count, 1e6 * floor_sum);
}

}  // namespace
}  // namespace assay::dft

int main(int argc, char** argv) {
  using namespace assay;
  try {
    if (const device::CudaSupport cuda = device::probe_cuda(); cuda.devices == 0) {
      fmt::print("DFT stage benchmark skipped: {}\n", cuda.why_none);
      return 0;
    }
    dft::measure(dft::read_molecules(argc > 1 ? argv[1] : "inputs/aspirin.xyz", argc > 2 ? std::stoll(argv[2]) : 1000));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}
