#include "dft/terms/functional_kernels.hpp"

#include <algorithm>
#include <vector>

#include "chem/functional_recipe.hpp"
#include "chem/libxc.hpp"
#include "device/dft_functional_kernels.hpp"
#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using kernels::dft::Field;
using kernels::dft::FunctionalKernels;
using kernels::dft::FunctionalPass;

/// Brings each pass to the host, and leaves VV10 to the backend's own kernels.
class LibxcKernels final : public FunctionalKernels {
 public:
  LibxcKernels(kernels::Stream& stream, const chem::Functional& functional, std::unique_ptr<FunctionalKernels> backend)
      : stream_(stream), needs_tau_(functional.needs_tau), backend_(std::move(backend)) {
    for (const auto& [id, weight] : functional.components) {
      parts_.push_back({weight, {chem::LibxcFunctional(id, 1), chem::LibxcFunctional(id, 2)}});
    }
  }

  void evaluate(std::span<const FunctionalPass> tasks) override {
    for (const FunctionalPass& task : tasks) {
      fetch(task);
      kernels::dft::on_cpu::parallel_for((task.points + kRunPoints - 1) / kRunPoints, 1, [&](std::int64_t run) {
        evaluate_run(task.channels, run * kRunPoints, std::min(kRunPoints, task.points - run * kRunPoints));
      });
      send(task);
    }
  }

  void evaluate_vv10(std::span<const kernels::dft::Vv10Pass> tasks) override { backend_->evaluate_vv10(tasks); }

 private:
  static constexpr std::int64_t kRunPoints = 512;

  struct Part {
    double weight;
    std::array<chem::LibxcFunctional, 2> by_channels;
  };

  template <typename T>
  void copy(T* to, const T* from, std::int64_t count) {
    stream_.copy(to, from, count * static_cast<std::int64_t>(sizeof(T)));
  }

  void fetch(const FunctionalPass& task) {
    const auto receive = [&](auto& to, const auto* from) {
      to.resize(task.points);
      copy(to.data(), from, task.points);
    };
    receive(weights_, task.weights);
    for (int c = 0; c < task.channels; ++c) {
      receive(fields_[c], task.fields[c]);
      if (needs_tau_) receive(tau_[c], task.tau[c]);
    }
    energy_.resize(task.points);
    stream_.synchronize();
  }

  void send(const FunctionalPass& task) {
    for (int c = 0; c < task.channels; ++c) {
      copy(task.fields[c], fields_[c].data(), task.points);
      if (needs_tau_) copy(task.tau[c], tau_[c].data(), task.points);
    }
    copy(task.energy_density, energy_.data(), task.points);
    stream_.synchronize();
  }

  /// The sigma of channels a and b is column a + b.
  [[nodiscard]] chem::LibxcPoints arguments(int channels, std::int64_t first, std::int64_t count) const {
    chem::LibxcPoints in(count, channels);
    for (std::int64_t n = 0; n < count; ++n) {
      for (int a = 0; a < channels; ++a) {
        const Field& field = fields_[a][first + n];
        in.rho[n * channels + a] = std::max(field.scalar, 0.0);
        if (needs_tau_) in.tau[n * channels + a] = tau_[a][first + n];
        for (int b = a; b < channels; ++b) {
          in.sigma[n * (2 * channels - 1) + a + b] = kernels::dft::dot(field.vector, fields_[b][first + n].vector);
        }
      }
    }
    return in;
  }

  void evaluate_run(int channels, std::int64_t first, std::int64_t count) {
    const chem::LibxcPoints in = arguments(channels, first, count);
    chem::LibxcPoints by(count, channels);
    std::vector<double> per_electron(count);
    for (const Part& part : parts_) part.by_channels[channels - 1].add(part.weight, in, per_electron, by);

    for (std::int64_t n = 0; n < count; ++n) {
      const std::int64_t point = first + n;
      const double weight = weights_[point];
      std::array<Field, 2> out{};
      energy_[point] = 0;
      for (int a = 0; a < channels; ++a) {
        energy_[point] += per_electron[n] * in.rho[n * channels + a];
        out[a].scalar = weight * by.rho[n * channels + a];
        if (needs_tau_) tau_[a][point] = weight * by.tau[n * channels + a];
        for (int b = 0; b < channels; ++b) {
          const double factor = (a == b ? 2 : 1) * weight * by.sigma[n * (2 * channels - 1) + a + b];
          for (int axis = 0; axis < 3; ++axis) out[a].vector[axis] += factor * fields_[b][point].vector[axis];
        }
      }
      for (int a = 0; a < channels; ++a) fields_[a][point] = out[a];
    }
  }

  kernels::Stream& stream_;
  bool needs_tau_;
  std::unique_ptr<FunctionalKernels> backend_;
  std::vector<Part> parts_;
  std::vector<double> weights_;
  std::array<std::vector<Field>, 2> fields_;
  std::array<std::vector<double>, 2> tau_;
  std::vector<double> energy_;
};

}  // namespace

std::unique_ptr<FunctionalKernels> make_functional_kernels(device::Device& device, kernels::Stream& stream,
                                                           const chem::Functional& functional) {
  const chem::Vv10 vv10 = functional.vv10.value_or(chem::Vv10{});
  const auto recipe = functional.runs_on_device ? chem::device_recipe(functional.components) : std::nullopt;
  auto own = device::make_recipe_kernels(device, stream, recipe.value_or(kernels::dft::Recipe{}), {vv10.b, vv10.c});
  if (recipe) return own;
  return std::make_unique<LibxcKernels>(stream, functional, std::move(own));
}

}  // namespace assay::dft
