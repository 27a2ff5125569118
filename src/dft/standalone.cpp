#include "dft/standalone.hpp"

#include "chem/validation.hpp"
#include "dft/set_up.hpp"

namespace assay::dft {

Standalone::Standalone(device::Device& device, const Method& method, const std::vector<chem::Molecule>& molecules)
    : queue(device), catalogue(device, queue.stream(), method), scalars(device, std::ssize(molecules)) {
  queue.stream().zero(scalars.data(), scalars.bytes());
  for (const chem::Molecule& molecule : molecules) {
    const Plan plan(molecule, catalogue);
    const auto electrons = static_cast<int>(chem::electron_count(molecule));
    Layout measured;
    const System trial(plan, electrons, method, nullptr, measured);
    device::Buffer<std::byte>& range = memory.emplace_back(device, measured.bytes());
    Layout layout(range.data(), measured);
    systems.push_back(&storage.emplace_back(plan, electrons, method, scalars.data() + systems.size(), layout));
    queue.stream().zero(range.data(), range.bytes());
    queue.upload(range.data(), layout.image());
  }
  set_up(queue, catalogue, systems);
  queue.finish();
}

std::vector<double> Standalone::read(const Matrix& matrix) {
  std::vector<double> values(matrix.elements());
  queue.download(std::as_writable_bytes(std::span(values)), matrix.data);
  queue.finish();
  return values;
}

void Standalone::write(const Matrix& matrix, const std::vector<double>& values) {
  queue.upload(reinterpret_cast<std::byte*>(matrix.data), std::as_bytes(std::span(values)));
}

}  // namespace assay::dft
