#include "dft/standalone.hpp"

#include "dft/setup/set_up.hpp"
#include "kernels/api/error.hpp"

namespace assay::dft {

Standalone::Standalone(device::Device& device, const Method& method, const std::vector<chem::Molecule>& molecules,
                       std::optional<std::int64_t> direct_exchange_bytes)
    : queue(device, chem::find_functional(method.xc)),
      tables(device, queue.stream(), method),
      scalars(device, std::ssize(molecules)) {
  queue.stream().zero(scalars.data(), scalars.bytes());
  for (const chem::Molecule& molecule : molecules) {
    const MoleculePlan plan(molecule, tables);
    const ExchangeMemory exchange =
        direct_exchange_bytes ? ExchangeMemory::direct(plan, *direct_exchange_bytes) : ExchangeMemory::ample(plan);
    Layout measured;
    const System trial(plan, tables, exchange, nullptr, measured);
    device::Buffer<std::byte>& range = memory.emplace_back(device, measured.bytes());
    Layout layout(range.data(), measured);
    systems.push_back(&storage.emplace_back(plan, tables, exchange, scalars.data() + systems.size(), layout));
    queue.stream().zero(range.data(), range.bytes());
    queue.upload(range.data(), layout.image());
  }
  set_up(queue, tables, systems);
  const std::vector<SystemScalars> read = device::to_host(queue.stream(), scalars);
  for (std::size_t n = 0; n < systems.size(); ++n) {
    if (!complete_set_up(queue, *systems[n], read[n]))
      throw RunError("the overlap or a metric could not be diagonalised");
  }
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
