#include "kernels/cuda/check.hpp"

#include <string>

#include "kernels/api/error.hpp"

namespace assay::kernels::cuda {
namespace {

[[noreturn]] void fail(const char* what, const std::string& reason, bool out_of_memory) {
  const std::string message = std::string(what) + " failed: " + reason;
  if (!out_of_memory) throw RunError(message);
  cudaGetLastError();  // The caller may recover, so the next launch check must not see this error again.
  throw OutOfMemory(message);
}

std::string missing_code() {
  int device = 0;
  cudaDeviceProp card{};
  if (cudaGetDevice(&device) != cudaSuccess || cudaGetDeviceProperties(&card, device) != cudaSuccess) {
    return "this build has no code for the GPU";
  }
  return "this build has no code for the GPU: make it with ARCH=" + std::to_string(10 * card.major + card.minor);
}

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status == cudaErrorNoKernelImageForDevice) fail(what, missing_code(), false);
  if (status != cudaSuccess) fail(what, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(what, cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(cusolverStatus_t status, const char* what) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail(what, "cuSOLVER status " + std::to_string(status), status == CUSOLVER_STATUS_ALLOC_FAILED);
}

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

}  // namespace assay::kernels::cuda
