#include "kernels/cuda/models/cudnn.hpp"

#include "kernels/api/error.hpp"

#ifdef ASSAY_CUDNN_LIBRARY

#include <cudnn_frontend.h>

#include <cmath>
#include <map>

#include "kernels/cuda/check.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

namespace front = cudnn_frontend;
using front::graph::Graph;
using front::graph::Pointwise_attributes;
using Tensor = std::shared_ptr<front::graph::Tensor_attributes>;
using Sizes = std::vector<std::int64_t>;

void check(const front::error_t& status, const char* what) {
  if (status.is_bad()) throw RunError(std::string(what) + " failed in cuDNN: " + status.err_msg);
}

void check(cudnnStatus_t status, const char* what) {
  if (status != CUDNN_STATUS_SUCCESS) throw RunError(std::string(what) + " failed: " + cudnnGetErrorString(status));
}

struct Layout {
  Sizes sizes;
  Sizes strides;
};

/// Numbers a graph's inputs and outputs from 1, in the order in which they are declared.
class Builder {
 public:
  explicit Builder(Graph& built) : graph(built) {}

  Tensor input(const Layout& layout) {
    return graph.tensor(
        front::graph::Tensor_attributes().set_dim(layout.sizes).set_stride(layout.strides).set_uid(++count_));
  }
  void output(const Tensor& tensor, const Layout& layout) {
    tensor->set_output(true).set_dim(layout.sizes).set_stride(layout.strides).set_uid(++count_);
  }

  Graph& graph;

 private:
  std::int64_t count_ = 0;
};

Layout channels_last(std::int64_t images, std::int64_t channels, std::int64_t side) {
  return {{images, channels, side, side}, {side * side * channels, 1, side * channels, channels}};
}

void describe(const Convolution& op, Builder& builder) {
  const Window& window = op.window;
  const Tensor in = builder.input(channels_last(window.images, window.channels, window.side));
  const Tensor weight = builder.input(channels_last(op.outputs, window.channels, window.size));
  const Tensor bias = builder.input(channels_last(1, op.outputs, 1));
  Tensor out = builder.graph.conv_fprop(in, weight,
                                        front::graph::Conv_fprop_attributes()
                                            .set_padding({window.size / 2, window.size / 2})
                                            .set_stride({window.stride, window.stride})
                                            .set_dilation({1, 1}));
  out = builder.graph.pointwise(out, bias, Pointwise_attributes().set_mode(front::PointwiseMode_t::ADD));
  if (op.activation == Activation::kRelu) {
    out = builder.graph.pointwise(out, Pointwise_attributes().set_mode(front::PointwiseMode_t::RELU_FWD));
  }
  builder.output(out, channels_last(window.images, op.outputs, window.out_side()));
}

struct AttentionLayouts {
  explicit AttentionLayouts(const Attention& op)
      : queries(of(op, op.heads.queries, op.heads.width())),
        keys(of(op, op.heads.keys, op.heads.width())),
        out(of(op, op.heads.queries, op.heads.query_width())),
        statistics{{op.sequences, op.heads.queries, op.length, 1},
                   {std::int64_t{op.heads.queries} * op.length, op.length, 1, 1}},
        scale(1 / std::sqrt(static_cast<float>(op.heads.size))) {}

  static Layout of(const Attention& op, int heads, std::int64_t width) {
    return {{op.sequences, heads, op.length, op.heads.size}, {op.length * width, op.heads.size, width, 1}};
  }

  Layout queries;
  Layout keys;  ///< And values.
  Layout out;
  Layout statistics;
  float scale;
};

void describe(const Attention& op, Builder& builder) {
  const AttentionLayouts layouts(op);
  const Tensor queries = builder.input(layouts.queries);
  const Tensor keys = builder.input(layouts.keys);
  const Tensor values = builder.input(layouts.keys);
  const auto [out, statistics] = builder.graph.sdpa(queries, keys, values,
                                                    front::graph::SDPA_attributes()
                                                        .set_generate_stats(op.statistics != nullptr)
                                                        .set_attn_scale(layouts.scale)
                                                        .set_causal_mask(op.causal));
  builder.output(out, layouts.out);
  if (op.statistics == nullptr) return;
  builder.output(statistics, layouts.statistics);
  statistics->set_data_type(front::DataType_t::FLOAT);
}

void describe_gradient(const Attention& op, Builder& builder) {
  const AttentionLayouts layouts(op);
  const Tensor queries = builder.input(layouts.queries);
  const Tensor keys = builder.input(layouts.keys);
  const Tensor values = builder.input(layouts.keys);
  const Tensor out = builder.input(layouts.out);
  const Tensor d_out = builder.input(layouts.out);
  const Tensor statistics = builder.input(layouts.statistics);
  statistics->set_data_type(front::DataType_t::FLOAT);
  const auto [d_queries, d_keys, d_values] = builder.graph.sdpa_backward(
      queries, keys, values, out, d_out, statistics,
      front::graph::SDPA_backward_attributes().set_attn_scale(layouts.scale).set_causal_mask(op.causal));
  builder.output(d_queries, layouts.queries);
  builder.output(d_keys, layouts.keys);
  builder.output(d_values, layouts.keys);
}

const void* keys_in(const void* qkv, const Heads& heads) {
  return static_cast<const std::uint16_t*>(qkv) + heads.query_width();
}

const void* values_in(const void* qkv, const Heads& heads) {
  return static_cast<const std::uint16_t*>(keys_in(qkv, heads)) + heads.key_width();
}

std::string attention_shape(const char* what, const Attention& op) {
  return shape_name(what, {op.sequences, op.length, op.heads.queries, op.heads.keys, op.heads.size, op.causal,
                           op.statistics != nullptr});
}

class FrontEnd final : public Cudnn {
 public:
  FrontEnd(DataType type, Tuning& tuning, Workspace& workspace) : type_(type), tuning_(tuning), workspace_(workspace) {
    check(cudnnCreate(&handle_), "cudnnCreate");
  }
  ~FrontEnd() override { cudnnDestroy(handle_); }
  FrontEnd(const FrontEnd&) = delete;
  FrontEnd& operator=(const FrontEnd&) = delete;

  [[nodiscard]] std::size_t version() const override { return cudnnGetVersion(); }

  bool convolve(const Convolution& op, Stream& stream) override {
    constexpr int kMostTimed = 6;
    const Window& window = op.window;
    const std::string shape = shape_name("convolution", {window.images, window.side, window.channels, window.size,
                                                         window.stride, op.outputs, static_cast<int>(op.activation)});
    return run(
        {shape, [&](Builder& builder) { describe(op, builder); }, {op.in, op.weight, op.bias, op.out}, kMostTimed},
        stream);
  }

  bool attend(const Attention& op, Stream& stream) override {
    return run({attention_shape("attention", op),
                [&](Builder& builder) { describe(op, builder); },
                {op.qkv, keys_in(op.qkv, op.heads), values_in(op.qkv, op.heads), op.out, op.statistics}},
               stream);
  }

  bool attention_gradient(const Attention& op, const void* d_out, void* d_qkv, Stream& stream) override {
    if (plans_[attention_shape("attention", op)].chosen < 0) return false;  // There are no statistics.
    return run({.shape = attention_shape("attention gradient", op),
                .describe = [&](Builder& builder) { describe_gradient(op, builder); },
                .tensors = {op.qkv, keys_in(op.qkv, op.heads), values_in(op.qkv, op.heads), op.out, d_out,
                            op.statistics, d_qkv, keys_in(d_qkv, op.heads), values_in(d_qkv, op.heads)},
                .must_repeat = false},
               stream);
  }

 private:
  struct Call {
    std::string shape;
    std::function<void(Builder&)> describe;
    std::vector<const void*> tensors;  ///< In the order of their declaration.
    int most_timed = 1;
    bool must_repeat = true;  ///< Bit for bit.
  };

  struct Plan {
    std::unique_ptr<Graph> graph;
    int chosen = -1;
  };

  /// Lists cuDNN's kernels for the call, and returns their number.
  int find_candidates(const Call& call, Graph& graph) const {
    graph.set_io_data_type(type_ == DataType::kHalf ? front::DataType_t::HALF : front::DataType_t::BFLOAT16)
        .set_intermediate_data_type(front::DataType_t::FLOAT)
        .set_compute_data_type(front::DataType_t::FLOAT);
    Builder builder(graph);
    call.describe(builder);
    if (graph.validate().is_bad() || graph.build_operation_graph(handle_).is_bad() ||
        graph.create_execution_plans({front::HeurMode_t::A}).is_bad()) {
      return 0;
    }
    if (call.must_repeat) graph.deselect_numeric_notes({front::NumericalNote_t::NONDETERMINISTIC});
    return static_cast<int>(graph.get_execution_plan_count());
  }

  bool run(const Call& call, Stream& stream) {
    check(cudnnSetStream(handle_, cuda::native(stream)), "cudnnSetStream");
    Plan& plan = plans_[call.shape];
    const auto execute = [&](int index) {
      std::unordered_map<std::int64_t, void*> pointers;
      for (const void* tensor : call.tensors) {
        if (tensor != nullptr) pointers.emplace(pointers.size() + 1, const_cast<void*>(tensor));
      }
      void* workspace = workspace_.reserve(plan.graph->get_workspace_size_plan_at_index(index));
      check(plan.graph->execute_plan_at_index(handle_, pointers, workspace, index), call.shape.c_str());
    };
    if (!plan.graph) {
      plan.graph = std::make_unique<Graph>();
      const auto build = [&](int index) { return plan.graph->build_plan_at_index(index).is_good(); };
      plan.chosen =
          choose(tuning_, call.shape, {find_candidates(call, *plan.graph), build, execute, call.most_timed}, stream);
    }
    if (plan.chosen >= 0) execute(plan.chosen);
    return plan.chosen >= 0;
  }

  DataType type_;
  Tuning& tuning_;
  Workspace& workspace_;
  cudnnHandle_t handle_ = nullptr;
  std::map<std::string, Plan> plans_;
};

}  // namespace

std::unique_ptr<Cudnn> open_cudnn(DataType type, Tuning& tuning, Workspace& workspace) {
  return std::make_unique<FrontEnd>(type, tuning, workspace);
}

}  // namespace assay::kernels::models::on_gpu

#else

namespace assay::kernels::models::on_gpu {

std::unique_ptr<Cudnn> open_cudnn(DataType /*type*/, Tuning& /*tuning*/, Workspace& /*workspace*/) {
  throw InputError("this build has no cuDNN; install cuDNN 9 and run `make cudnn` before building");
}

}  // namespace assay::kernels::models::on_gpu

#endif
