#include "kernels/cuda/models/tuner.hpp"

#include <algorithm>
#include <chrono>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/graph.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

double seconds_of(const std::function<void()>& work, Stream& stream) {
  stream.synchronize();
  const auto began = std::chrono::steady_clock::now();
  work();
  stream.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

/// Short kernels are timed in a graph, as they will run: launching them one by one takes longer than they do.
double seconds_per_run(const std::function<void()>& run, Stream& stream) {
  constexpr double kEnoughSeconds = 1e-3;
  run();
  const int repeats = std::clamp(static_cast<int>(kEnoughSeconds / seconds_of(run, stream)), 1, 40);
  const auto repeat = [&] {
    for (int i = 0; i < repeats; ++i) run();
  };
  const std::function<void()> graph = cuda::capture_graph(repeat, stream);
  return std::min(seconds_of(graph, stream), seconds_of(graph, stream)) / repeats;
}

}  // namespace

void* Workspace::reserve(std::size_t bytes) {
  if (bytes > bytes_) {
    void* block = nullptr;
    cuda::check(cudaMalloc(&block, bytes), "allocating a library's workspace");
    blocks_.emplace_back(block, [](void* owned) {
      if (std::uncaught_exceptions() == 0) cudaFree(owned);  // Freeing would wait for a collective that has failed.
    });
    bytes_ = bytes;
  }
  return blocks_.empty() ? nullptr : blocks_.back().get();
}

int choose(Tuning& tuning, const std::string& shape, const Candidates& candidates, Stream& stream) {
  if (const auto known = tuning.choices.find(shape); known != tuning.choices.end()) {
    if (known->second >= 0 && known->second < candidates.count && candidates.prepare(known->second))
      return known->second;
  }
  int best = -1;
  double best_seconds = 0;
  for (int index = 0, timed = 0; index < candidates.count && timed < candidates.most_timed; ++index) {
    if (!candidates.prepare(index)) continue;
    if (!tuning.measures || candidates.most_timed == 1) return tuning.choices[shape] = index;
    const double seconds = seconds_per_run([&] { candidates.run(index); }, stream);
    if (timed++ == 0 || seconds < 0.98 * best_seconds) {  // Within the noise, the earlier candidate is kept.
      best = index;
      best_seconds = seconds;
    }
  }
  return tuning.choices[shape] = best;
}

std::string shape_name(const char* what, std::initializer_list<std::int64_t> numbers) {
  std::string name = what;
  for (const std::int64_t number : numbers) name.append(" ").append(std::to_string(number));
  return name;
}

}  // namespace assay::kernels::models::on_gpu
