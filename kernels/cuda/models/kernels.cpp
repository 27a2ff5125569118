#include "kernels/cuda/models/kernels.hpp"

#include <cublasLt.h>

#include "kernels/api/error.hpp"
#include "kernels/cuda/graph.hpp"
#include "kernels/cuda/models/cudnn.hpp"
#include "kernels/cuda/models/own_kernels.hpp"
#include "kernels/cuda/models/products.hpp"

namespace assay::kernels::models {
namespace {

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(DataType type) : type_(type), products_(type, tuning, workspace_) {
    if (type == DataType::kFloat) return;  // cuDNN's fused kernels would round the operands to TF32.
    try {
      cudnn_ = on_gpu::open_cudnn(type, tuning, workspace_);
    } catch (const InputError& error) {
      why_unfused_ = error.what();
    }
  }

  void run(const Operation& operation, Stream& stream) override { on_gpu::run_operation(operation, type_, stream); }

  void multiply(const Product& product, Stream& stream) override { products_.multiply(product, stream); }

  void attend_cached(const CachedAttention& attention, Stream& stream) override {
    on_gpu::attend_cached(attention, type_, stream);
  }

  void convolve(const Int8Convolution& op, Stream& stream) override {
    const Window& window = op.window;
    const std::string shape =
        on_gpu::shape_name("INT8 convolution", {window.images, window.side, window.channels, window.size, window.stride,
                                                op.outputs, op.residual.data != nullptr});
    const auto run = [&](int tiling) { on_gpu::convolve(op, tiling, stream); };
    const auto works = [&](int tiling) { return on_gpu::fits(op, tiling); };
    run(on_gpu::choose(tuning, shape, {on_gpu::kInt8Tilings, works, run, on_gpu::kInt8Tilings}, stream));
  }

  bool try_project(const Projection& projection, Stream& stream) override {
    if (projection.rows > on_gpu::kFewRows) return false;
    on_gpu::project_few_rows(projection, type_, stream);
    return true;
  }

  bool try_convolve(const Convolution& convolution, Stream& stream) override {
    return cudnn_ && cudnn_->convolve(convolution, stream);
  }

  bool try_attend(const Attention& attention, Stream& stream) override {
    return cudnn_ && cudnn_->attend(attention, stream);
  }

  bool try_attention_gradient(const Attention& attention, const void* d_out, void* d_qkv, Stream& stream) override {
    return cudnn_ && cudnn_->attention_gradient(attention, d_out, d_qkv, stream);
  }

  std::function<void()> capture(const std::function<void()>& enqueue, Stream& stream) override {
    return cuda::capture_graph(enqueue, stream);
  }

  [[nodiscard]] std::string why_unfused() const override { return why_unfused_; }

  [[nodiscard]] std::string libraries() const override {
    return "cuBLASLt " + std::to_string(cublasLtGetVersion()) +
           (cudnn_ ? ", cuDNN " + std::to_string(cudnn_->version()) : "");
  }

 private:
  DataType type_;
  on_gpu::Workspace workspace_;
  on_gpu::Products products_;
  std::unique_ptr<on_gpu::Cudnn> cudnn_;
  std::string why_unfused_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels(DataType type) { return std::make_unique<CudaKernels>(type); }

}  // namespace assay::kernels::models
