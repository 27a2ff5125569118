// The functions of cuBLAS and cuBLASLt that assay calls, each passed on to the library. That is opened at the first
// call, so a run that needs none of them starts sooner.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstdint>

#include "kernels/cuda/on_demand/library.hpp"

namespace {

/// Brings cuBLASLt with it.
const assay::SharedLibrary& library() {
  static const auto kLibrary = assay::kernels::cuda::open_toolkit_library("cublas", CUBLAS_VER_MAJOR);
  return kLibrary;
}

}  // namespace

#define ASSAY_FORWARD(...) ASSAY_FORWARD_TO(library(), __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
ASSAY_FORWARD(cublasCreate_v2, (cublasHandle_t * handle), handle)
ASSAY_FORWARD(cublasDestroy_v2, (cublasHandle_t handle), handle)
ASSAY_FORWARD(cublasSetStream_v2, (cublasHandle_t handle, cudaStream_t stream), handle, stream)
ASSAY_FORWARD(cublasSetSmCountTarget, (cublasHandle_t handle, int count), handle, count)
ASSAY_FORWARD(cublasGetStatusString, (cublasStatus_t status), status)
ASSAY_FORWARD(cublasDgemm_v2,
              (cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
               const double* alpha, const double* a, int lda, const double* b, int ldb, const double* beta, double* c,
               int ldc),
              handle, on_a, on_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
ASSAY_FORWARD(cublasGemmEx,
              (cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
               const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
               int ldb, const void* beta, void* c, cudaDataType c_type, int ldc, cublasComputeType_t type,
               cublasGemmAlgo_t algorithm),
              handle, on_a, on_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, type, algorithm)
ASSAY_FORWARD(cublasGemmStridedBatchedEx,
              (cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
               const void* alpha, const void* a, cudaDataType a_type, int lda, long long next_a, const void* b,
               cudaDataType b_type, int ldb, long long next_b, const void* beta, void* c, cudaDataType c_type, int ldc,
               long long next_c, int batch, cublasComputeType_t type, cublasGemmAlgo_t algorithm),
              handle, on_a, on_b, m, n, k, alpha, a, a_type, lda, next_a, b, b_type, ldb, next_b, beta, c, c_type, ldc,
              next_c, batch, type, algorithm)

#define ASSAY_FORWARD_REAL(Real, letter)                                                                          \
  ASSAY_FORWARD(                                                                                                  \
      cublas##letter##geam,                                                                                       \
      (cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, const Real* alpha,    \
       const Real* a, int lda, const Real* beta, const Real* b, int ldb, Real* c, int ldc),                       \
      handle, on_a, on_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc)                                              \
  ASSAY_FORWARD(cublas##letter##gemv_v2,                                                                          \
                (cublasHandle_t handle, cublasOperation_t on_a, int m, int n, const Real* alpha, const Real* a,   \
                 int lda, const Real* x, int x_step, const Real* beta, Real* y, int y_step),                      \
                handle, on_a, m, n, alpha, a, lda, x, x_step, beta, y, y_step)                                    \
  ASSAY_FORWARD(                                                                                                  \
      cublas##letter##trsm_v2,                                                                                    \
      (cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t part, cublasOperation_t on_a,               \
       cublasDiagType_t diagonal, int m, int n, const Real* alpha, const Real* a, int lda, Real* b, int ldb),     \
      handle, side, part, on_a, diagonal, m, n, alpha, a, lda, b, ldb)                                            \
  ASSAY_FORWARD(cublas##letter##trsv_v2,                                                                          \
                (cublasHandle_t handle, cublasFillMode_t part, cublasOperation_t on_a, cublasDiagType_t diagonal, \
                 int n, const Real* a, int lda, Real* x, int x_step),                                             \
                handle, part, on_a, diagonal, n, a, lda, x, x_step)
ASSAY_FORWARD_REAL(float, S)
ASSAY_FORWARD_REAL(double, D)

ASSAY_FORWARD(cublasLtCreate, (cublasLtHandle_t * handle), handle)
ASSAY_FORWARD(cublasLtDestroy, (cublasLtHandle_t handle), handle)
ASSAY_FORWARD(cublasLtGetVersion, ())
ASSAY_FORWARD(cublasLtMatmul,
              (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
               cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
               const void* c, cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
               const cublasLtMatmulAlgo_t* algorithm, void* work, size_t work_bytes, cudaStream_t stream),
              handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algorithm, work,
              work_bytes, stream)
ASSAY_FORWARD(cublasLtMatmulAlgoGetHeuristic,
              (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
               cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
               cublasLtMatmulPreference_t preference, int wanted, cublasLtMatmulHeuristicResult_t* found, int* count),
              handle, operation, a, b, c, d, preference, wanted, found, count)
ASSAY_FORWARD(cublasLtMatmulDescCreate,
              (cublasLtMatmulDesc_t * made, cublasComputeType_t type, cudaDataType_t scale_type), made, type,
              scale_type)
ASSAY_FORWARD(cublasLtMatmulDescInit_internal,
              (cublasLtMatmulDesc_t made, size_t bytes, cublasComputeType_t type, cudaDataType_t scale_type), made,
              bytes, type, scale_type)
ASSAY_FORWARD(cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t * made), made)
ASSAY_FORWARD(cublasLtMatmulPreferenceInit_internal, (cublasLtMatmulPreference_t made, size_t bytes), made, bytes)
ASSAY_FORWARD(cublasLtMatrixLayoutCreate,
              (cublasLtMatrixLayout_t * made, cudaDataType type, uint64_t rows, uint64_t columns, int64_t stride), made,
              type, rows, columns, stride)
ASSAY_FORWARD(cublasLtMatrixLayoutInit_internal,
              (cublasLtMatrixLayout_t made, size_t bytes, cudaDataType type, uint64_t rows, uint64_t columns,
               int64_t stride),
              made, bytes, type, rows, columns, stride)

#define ASSAY_FORWARD_DESCRIPTOR(Kind, Attribute)                                                           \
  ASSAY_FORWARD(Kind##Destroy, (Kind##_t descriptor), descriptor)                                           \
  ASSAY_FORWARD(Kind##SetAttribute, (Kind##_t descriptor, Attribute name, const void* value, size_t bytes), \
                descriptor, name, value, bytes)
ASSAY_FORWARD_DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t)
ASSAY_FORWARD_DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t)
ASSAY_FORWARD_DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t)
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
