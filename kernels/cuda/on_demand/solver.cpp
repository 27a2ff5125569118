// The functions of cuSOLVER that assay calls, each passed on to the library, which is opened at the first call.
#include <cusolverDn.h>

#include "kernels/cuda/on_demand/library.hpp"

namespace {

const assay::SharedLibrary& library() {
  static const auto kLibrary = assay::kernels::cuda::open_toolkit_library("cusolver", CUSOLVER_VER_MAJOR);
  return kLibrary;
}

}  // namespace

#define ASSAY_FORWARD(...) ASSAY_FORWARD_TO(library(), __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ASSAY_FORWARD(cusolverDnCreate, (cusolverDnHandle_t * handle), handle)
ASSAY_FORWARD(cusolverDnDestroy, (cusolverDnHandle_t handle), handle)
ASSAY_FORWARD(cusolverDnSetStream, (cusolverDnHandle_t handle, cudaStream_t stream), handle, stream)
ASSAY_FORWARD(cusolverDnCreateParams, (cusolverDnParams_t * params), params)
ASSAY_FORWARD(cusolverDnDestroyParams, (cusolverDnParams_t params), params)
ASSAY_FORWARD(cusolverDnSgetrf_bufferSize, (cusolverDnHandle_t handle, int m, int n, float* a, int lda, int* count),
              handle, m, n, a, lda, count)
ASSAY_FORWARD(cusolverDnSgetrf,
              (cusolverDnHandle_t handle, int m, int n, float* a, int lda, float* work, int* pivots, int* status),
              handle, m, n, a, lda, work, pivots, status)

// What all four functions of the eigensolver begin with.
#define ASSAY_EIGEN_PARAMETERS(Pointer)                                                                          \
  cusolverDnHandle_t handle, cusolverDnParams_t params, cusolverEigMode_t job, cublasFillMode_t part, int64_t n, \
      cudaDataType a_type, Pointer a, int64_t lda, cudaDataType w_type, Pointer w, cudaDataType type
#define ASSAY_EIGEN_ARGUMENTS handle, params, job, part, n, a_type, a, lda, w_type, w, type

ASSAY_FORWARD(cusolverDnXsyevd_bufferSize,
              (ASSAY_EIGEN_PARAMETERS(const void*), size_t* device_bytes, size_t* host_bytes), ASSAY_EIGEN_ARGUMENTS,
              device_bytes, host_bytes)
ASSAY_FORWARD(cusolverDnXsyevd,
              (ASSAY_EIGEN_PARAMETERS(void*), void* device, size_t device_bytes, void* host, size_t host_bytes,
               int* status),
              ASSAY_EIGEN_ARGUMENTS, device, device_bytes, host, host_bytes, status)
#if CUSOLVER_VERSION >= 11702
ASSAY_FORWARD(cusolverDnXsyevBatched_bufferSize,
              (ASSAY_EIGEN_PARAMETERS(const void*), size_t* device_bytes, size_t* host_bytes, int64_t batch),
              ASSAY_EIGEN_ARGUMENTS, device_bytes, host_bytes, batch)
ASSAY_FORWARD(cusolverDnXsyevBatched,
              (ASSAY_EIGEN_PARAMETERS(void*), void* device, size_t device_bytes, void* host, size_t host_bytes,
               int* status, int64_t batch),
              ASSAY_EIGEN_ARGUMENTS, device, device_bytes, host, host_bytes, status, batch)
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
