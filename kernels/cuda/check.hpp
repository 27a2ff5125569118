// Turns the status codes of the CUDA runtime, cuBLAS and cuSOLVER into exceptions:
//   check(cublasDgemm(...), "cublasDgemm");    kernel<<<grid, block, 0, native(stream)>>>(...); check_launch("kernel");
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolver_common.h>

#include "kernels/api/stream.hpp"

namespace assay::kernels::cuda {

/// Each throws OutOfMemory for a refused allocation and RunError for any other failure.
void check(cudaError_t status, const char* what);
void check(cublasStatus_t status, const char* what);
void check(cusolverStatus_t status, const char* what);

inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

/// Of the current device.
int device_attribute(cudaDeviceAttr attribute);

inline cudaStream_t native(const Stream& stream) { return static_cast<cudaStream_t>(stream.native()); }

}  // namespace assay::kernels::cuda
