#include "kernels/cuda/graph.hpp"

#include <memory>

#include "kernels/cuda/check.hpp"

namespace assay::kernels::cuda {

std::function<void()> capture_graph(const std::function<void()>& enqueue, Stream& stream) {
  // Thread-local, so that NCCL's own threads stay free to call CUDA.
  check(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  enqueue();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(native(stream), &graph), "cudaStreamEndCapture");
  const std::shared_ptr<CUgraph_st> owned_graph(graph, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph), "cudaGraphInstantiate");
  const std::shared_ptr<CUgraphExec_st> owned(executable, cudaGraphExecDestroy);
  check(cudaGraphUpload(executable, native(stream)), "cudaGraphUpload");
  return [owned, queue = native(stream)] { check(cudaGraphLaunch(owned.get(), queue), "cudaGraphLaunch"); };
}

}  // namespace assay::kernels::cuda
