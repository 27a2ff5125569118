#pragma once

#include <functional>

#include "kernels/api/stream.hpp"

namespace assay::kernels::cuda {

/// Returns a function that repeats what `enqueue` puts on the stream, as one graph launch.
std::function<void()> capture_graph(const std::function<void()>& enqueue, Stream& stream);

}  // namespace assay::kernels::cuda
