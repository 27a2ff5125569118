// The DFT kernels of one backend. All sets queue their work on the stream that they were made with.
#pragma once

#include <memory>

#include "kernels/api/dft_exchange.hpp"
#include "kernels/api/dft_grid.hpp"
#include "kernels/api/dft_integrals.hpp"
#include "kernels/api/dft_matrices.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels::dft {

struct Kernels {
  std::unique_ptr<MatrixKernels> matrices;
  std::unique_ptr<IntegralKernels> integrals;
  std::unique_ptr<GridKernels> grid;
  std::unique_ptr<ExchangeKernels> exchange;
  std::unique_ptr<RoundedExchangeKernels> rounded_exchange{};  ///< Null without the tensor cores of Ampere.
};

namespace on_cpu {
std::unique_ptr<MatrixKernels> make_matrix_kernels();
std::unique_ptr<IntegralKernels> make_integral_kernels();
std::unique_ptr<GridKernels> make_grid_kernels();
std::unique_ptr<ExchangeKernels> make_exchange_kernels();
}  // namespace on_cpu

namespace on_cuda {
Kernels make_kernels(Stream& stream);
}

}  // namespace assay::kernels::dft
