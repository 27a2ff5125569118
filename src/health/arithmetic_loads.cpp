// The loads that compute: matrix products for their rate, and mixed work for its bits.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "health/loads.hpp"
#include "kernels/math/scramble.hpp"

namespace assay::health {
namespace {

using kernels::Arithmetic;

struct Kind {
  Arithmetic arithmetic;
  int least_capability;
  int repeats;       ///< In a step, so that it takes some 10 ms.
  double tolerance;  ///< Of the relative error: a few times what rounding gives at n = 8192.
};

constexpr auto kKinds = std::to_array<Kind>({{Arithmetic::kFp64, 0, 2, 1e-13},
                                             {Arithmetic::kFp32, 0, 2, 1e-5},
                                             {Arithmetic::kTf32, 80, 4, 2e-3},
                                             {Arithmetic::kFp16, 53, 8, 1e-3},
                                             {Arithmetic::kBf16, 80, 8, 5e-3},
                                             {Arithmetic::kFp8, 89, 16, 1e-2}});

std::string why_unsupported(const Rig& rig, const Kind& kind) {
  if (rig.device().properties().compute_capability >= kind.least_capability) return {};
  if (!rig.on_gpu()) return "the CPU backend has only FP64 and FP32";
  return fmt::format("it needs compute capability {}.{}", kind.least_capability / 10, kind.least_capability % 10);
}

/// Each repeat has an output of its own, so that the timed stretch holds nothing but products and yet all are hashed.
class ProductLoad final : public Load {
 public:
  ProductLoad(Rig& rig, const Kind& kind, std::int64_t n)
      : rig_(rig),
        kind_(kind),
        a_(matrix(n, input_type(kind.arithmetic))),
        b_(matrix(n, input_type(kind.arithmetic))),
        product_{kind.arithmetic, n, a_.data(), b_.data()},
        multiply_(rig.kernels().plan(product_)) {
    if (!multiply_) throw Unavailable(rig.kernels().library_version() + " has no such product for this device");
    rig.kernels().write_random(a_.data(), n * n, input_type(kind.arithmetic), 1);
    rig.kernels().write_random(b_.data(), n * n, input_type(kind.arithmetic), 2);
    for (int i = 0; i < kind.repeats; ++i) outputs_.push_back(matrix(n, output_type(kind.arithmetic)));
  }

  Step step() override {
    const auto n = static_cast<double>(product_.n);
    Step step{.work = 2e-12 * n * n * n * kind_.repeats};
    for (WordBuffer& c : outputs_) rig_.stream().zero(c.data(), c.bytes());
    step.seconds = rig_.time([&] {
      for (WordBuffer& c : outputs_) multiply_(c.data());
    });
    for (WordBuffer& c : outputs_) {
      const std::uint64_t hash = rig_.digest(words_of(c), output_type(kind_.arithmetic), step);
      if (step.fault.empty() && hash != step.hash.value_or(hash)) step.fault = "the same product gave different bits";
      step.hash = hash;
    }
    if (!verified_ && step.fault.empty()) verify(step);
    return step;
  }

  [[nodiscard]] std::string shape() const override {
    return fmt::format("n = {}, {}", product_.n, rig_.kernels().library_version());
  }

 private:
  [[nodiscard]] WordBuffer matrix(std::int64_t n, kernels::DataType type) const {
    return {rig_.device(), n * n * size_of(type) / 8};
  }

  /// Once is enough: later steps must give the same bits.
  void verify(Step& step) {
    verified_ = true;
    const double error = rig_.kernels().product_error(product_, outputs_.front().data());
    if (error <= kind_.tolerance) return;
    step.fault = fmt::format("the product is off by {:.1e}, where rounding explains {:.0e}", error, kind_.tolerance);
  }

  Rig& rig_;
  const Kind& kind_;
  WordBuffer a_;
  WordBuffer b_;
  kernels::Product product_;
  std::function<void(void*)> multiply_;
  std::vector<WordBuffer> outputs_;
  bool verified_ = false;
};

/// Changes between all precisions and the other execution units every millisecond or so, which also swings the power.
class CorruptionLoad final : public Load {
 public:
  explicit CorruptionLoad(Rig& rig) : rig_(rig), chains_(rig.device(), rig.on_gpu() ? 1 << 21 : 1 << 10) {
    for (const Kind& kind : kKinds) {
      if (!why_unsupported(rig, kind).empty()) continue;
      try {
        products_.push_back(std::make_unique<ProductLoad>(rig, kind, order(kind)));
      } catch (const Unavailable&) {
        continue;  // That precision's own test says so.
      }
    }
  }

  Step step() override {
    constexpr int kRounds = 64;
    Step step{.work = 1};
    std::uint64_t hash = 0;
    step.seconds = rig_.time([&] {
      for (const auto& product : products_) {
        const Step part = product->step();
        if (step.fault.empty()) step.fault = part.fault;
        rig_.kernels().churn(words_of(chains_), kRounds);
        hash = kernels::scramble(hash + part.hash.value_or(0));
        hash += rig_.digest(words_of(chains_), kernels::DataType::kUint64, step);
      }
    });
    step.hash = hash;
    return step;
  }

  [[nodiscard]] std::string shape() const override {
    return fmt::format("{} precisions, {}", products_.size(), rig_.kernels().library_version());
  }

 private:
  /// No multiple of a tile, so that the edges' code runs too.
  [[nodiscard]] std::int64_t order(const Kind& kind) const {
    if (!rig_.on_gpu()) return 112;
    return kind.arithmetic == Arithmetic::kFp64 ? 2064 : 3088;
  }

  Rig& rig_;
  WordBuffer chains_;
  std::vector<std::unique_ptr<ProductLoad>> products_;
};

std::int64_t order_for_rate(const Rig& rig, Arithmetic arithmetic) {
  constexpr std::array kFastInFp64 = {60, 70, 80, 90, 100};
  const int capability = rig.device().properties().compute_capability;
  if (!rig.on_gpu()) return 256;
  if (arithmetic == Arithmetic::kFp64 && std::ranges::count(kFastInFp64, capability) == 0) return 2048;
  return rig.nominal_bytes() >= std::int64_t{12} << 30 ? 8192 : 4096;
}

}  // namespace

std::unique_ptr<Load> make_product_load(Rig& rig, Arithmetic arithmetic) {
  const Kind& kind = kKinds[static_cast<int>(arithmetic)];
  if (const std::string reason = why_unsupported(rig, kind); !reason.empty()) throw Unavailable(reason);
  return std::make_unique<ProductLoad>(rig, kind, order_for_rate(rig, arithmetic));
}

std::unique_ptr<Load> make_corruption_load(Rig& rig) { return std::make_unique<CorruptionLoad>(rig); }

}  // namespace assay::health
