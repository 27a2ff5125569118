// Fused convolutions and attention through cuDNN, in 16 bits. Each returns false if cuDNN has no kernel for it.
#pragma once

#include <memory>
#include <string>

#include "kernels/cuda/models/tuner.hpp"

namespace assay::kernels::models::on_gpu {

class Cudnn {
 public:
  virtual ~Cudnn() = default;
  [[nodiscard]] virtual std::size_t version() const = 0;
  virtual bool convolve(const Convolution& convolution, Stream& stream) = 0;
  virtual bool attend(const Attention& attention, Stream& stream) = 0;
  virtual bool attention_gradient(const Attention& attention, const void* d_out, void* d_qkv, Stream& stream) = 0;
};

/// Throws InputError with the reason if this build or this machine has no cuDNN.
std::unique_ptr<Cudnn> open_cudnn(DataType type, Tuning& tuning, Workspace& workspace);

}  // namespace assay::kernels::models::on_gpu
