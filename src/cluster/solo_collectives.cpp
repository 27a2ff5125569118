#include <algorithm>

#include "cluster/backends.hpp"
#include "kernels/api/error.hpp"

namespace assay::cluster {
namespace {

class SoloCollectives final : public Collectives {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  std::unique_ptr<Collectives> split(int color, int /*key*/) override {
    return color < 0 ? nullptr : make_solo_collectives();
  }

  void broadcast(const void* send, void* receive, std::int64_t count, DataType type, int /*root*/,
                 kernels::Stream& stream) override {
    all_gather(send, receive, count, type, stream);
  }
  void reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp /*op*/, int /*root*/,
              kernels::Stream& stream) override {
    all_gather(send, receive, count, type, stream);
  }
  void all_reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp /*op*/,
                  kernels::Stream& stream) override {
    all_gather(send, receive, count, type, stream);
  }
  void all_gather(const void* send, void* receive, std::int64_t count, DataType type,
                  kernels::Stream& stream) override {
    if (send != receive) stream.copy(receive, send, count * size_of(type));
  }
  void reduce_scatter(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp /*op*/,
                      kernels::Stream& stream) override {
    all_gather(send, receive, count, type, stream);
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives, kernels::Stream& stream) override {
    auto match = receives.begin();
    for (const Send& send : sends) {
      if (send.bytes == 0) continue;
      match = std::find_if(match, receives.end(), [](const Receive& receive) { return receive.bytes > 0; });
      if (match == receives.end() || match->bytes != send.bytes) throw RunError("a send has no matching receive");
      all_gather(send.data, (match++)->data, send.bytes, DataType::kUint8, stream);
    }
  }
};

}  // namespace

std::unique_ptr<Collectives> make_solo_collectives() { return std::make_unique<SoloCollectives>(); }

}  // namespace assay::cluster
