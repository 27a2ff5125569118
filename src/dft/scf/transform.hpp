// Symmetric matrices between the atomic and the orthonormal orbitals.
#pragma once

#include <vector>

#include "dft/device_queue.hpp"

namespace assay::dft {

inline kernels::dft::Combination transposed(const kernels::dft::Matrix& out, const kernels::dft::Matrix& in) {
  return {.out = out, .terms = {kernels::dft::Term{in.data, 1, true}}};
}

/// out = scale * by * in * by^T, for a symmetric `in`, which `out` may be.
struct Transformation {
  kernels::dft::Matrix out;
  kernels::dft::Matrix by;
  kernels::dft::Matrix in;
  kernels::dft::Matrix scratch;
  double scale;
};

inline void transform(DeviceQueue& queue, const std::vector<Transformation>& tasks) {
  std::vector<kernels::dft::Product> first;
  std::vector<kernels::dft::Product> second;
  for (const Transformation& task : tasks) {
    first.push_back({task.scratch, task.by.data, task.in.data});
    second.push_back({task.out, task.scratch.data, task.by.data, task.scale, kernels::dft::Symmetry::kSymmetric});
  }
  queue.matrices().multiply(first);
  queue.matrices().multiply(second);
}

}  // namespace assay::dft
