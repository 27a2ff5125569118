// Matrix products through cuBLASLt.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "kernels/cuda/models/tuner.hpp"

struct cublasLtContext;

namespace assay::kernels::models::on_gpu {

class Products {
 public:
  Products(DataType type, Tuning& tuning, Workspace& workspace);
  ~Products();
  Products(const Products&) = delete;
  Products& operator=(const Products&) = delete;

  void multiply(const Product& product, Stream& stream);

 private:
  class Plan;

  /// With the bias and the activation inside the library's kernel.
  void multiply_fused(const Product& product, Stream& stream);

  DataType type_;
  Tuning& tuning_;
  Workspace& workspace_;
  cublasLtContext* handle_ = nullptr;
  std::map<std::string, std::unique_ptr<Plan>> plans_;
};

}  // namespace assay::kernels::models::on_gpu
