// What one iodine atom adds to a molecule of 21 atoms: the matrix and the gradient of its core potential.
#include <fmt/core.h>

#include <cstdio>
#include <exception>

#include "tests/dft/core_potential_molecule.hpp"

namespace assay::dft {
namespace {

/// C9H11I as a flat zigzag with typical bond lengths, and the iodine in the middle.
chem::Molecule iodinated_chain() {
  chem::Molecule molecule;
  const auto add = [&](int z, double x, double y) {
    molecule.numbers.push_back(z);
    molecule.positions_bohr.push_back({x, y, 0});
  };
  for (int n = -4; n <= 4; ++n) {
    const double side = n % 2 == 0 ? 1 : -1;
    add(6, 2.3 * n, 0.7 * side);
    add(n == 0 ? 53 : 1, 2.3 * n, (n == 0 ? 4.7 : 2.7) * side);
  }
  for (const chem::Vector3& end : {chem::Vector3{-11, -0.3}, {11, -0.3}, {11, 1.7}}) add(1, end[0], end[1]);
  return molecule;
}

void measure(device::Device& device, const char* basis_name, int molecules) {
  const auto stream = device.make_stream();
  const chem::BasisSet basis = chem::BasisSet::load(basis_name);
  CorePotentials potentials(device, *stream, basis);
  std::vector<core_test::Placed> placed;
  std::vector<CoreMatrix> matrices;
  std::vector<CoreGradient> gradients;
  for (int n = 0; n < molecules; ++n) {
    matrices.push_back(placed.emplace_back(device, *stream, basis, potentials, iodinated_chain()).matrix_task());
    gradients.push_back(placed.back().gradient_task());
  }
  const std::array marks = {device.make_event(), device.make_event(), device.make_event()};
  for (int pass = 0; pass < 2; ++pass) {  // The first is a warm-up.
    stream->record(*marks[0]);
    potentials.add_matrices(matrices);
    stream->record(*marks[1]);
    potentials.add_gradients(gradients);
    stream->record(*marks[2]);
  }
  fmt::print("{:10} batch of {:2}: matrix {:.3f} ms, gradient {:.3f} ms, {:.1f} MB per molecule\n", basis_name,
             molecules, 1e3 * marks[1]->seconds_since(*marks[0]) / molecules,
             1e3 * marks[2]->seconds_since(*marks[1]) / molecules, 1e-6 * static_cast<double>(placed.front().bytes()));
}

}  // namespace
}  // namespace assay::dft

int main() try {
  if (const auto cuda = assay::device::probe_cuda(); cuda.devices == 0) {
    fmt::print("Skipped: {}\n", cuda.why_none);
    return 0;
  }
  const auto device = assay::device::open_cuda(0);
  fmt::print("{}\n", device->name());
  for (const char* basis : {"def2-svp", "def2-tzvp"}) {
    for (const int molecules : {1, 32}) assay::dft::measure(*device, basis, molecules);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
