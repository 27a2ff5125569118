#include <algorithm>

#include "device/device.hpp"
#include "dft/workload.hpp"

namespace assay::dft {
namespace {

class EngineEvaluator final : public Evaluator {
 public:
  EngineEvaluator(device::Device& device, const Method& method, std::int64_t memory_bytes)
      : engine_(device, method, memory_bytes) {}

  [[nodiscard]] int wanted() const override { return engine_.wanted(); }
  void submit(Job job) override { engine_.submit(std::move(job)); }
  std::vector<Finished> step() override { return engine_.step(); }
  [[nodiscard]] bool idle() const override { return engine_.idle(); }
  [[nodiscard]] NamedSeconds stage_seconds() const override { return engine_.stage_seconds(); }

 private:
  Engine engine_;
};

}  // namespace

std::unique_ptr<Evaluator> make_engine_evaluator(device::Device& device, const Method& method,
                                                 std::int64_t memory_bytes) {
  const std::int64_t available = device.memory_share() / 10 * 9;  // The rest is for the libraries' own workspaces.
  return std::make_unique<EngineEvaluator>(device, method,
                                           memory_bytes > 0 ? std::min(memory_bytes, available) : available);
}

}  // namespace assay::dft
