#pragma once

#include <cblas.h>

#include <cstdint>

#include "kernels/api/activity.hpp"

namespace assay::kernels::dft::on_cpu {

/// Calls body(0) to body(count - 1) on all threads, `grain` at a time. BLAS stays on the calling thread meanwhile.
template <typename Body>
void parallel_for(std::int64_t count, int grain, const Body& body) {
  const int blas_threads = openblas_get_num_threads();
  openblas_set_num_threads(1);
#pragma omp parallel for schedule(dynamic, grain) if (count > grain)
  for (std::int64_t index = 0; index < count; ++index) {
    body(index);
    if (index % grain == 0) note_progress();
  }
  openblas_set_num_threads(blas_threads);
}

}  // namespace assay::kernels::dft::on_cpu
