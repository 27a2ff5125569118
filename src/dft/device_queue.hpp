// The engine's stream: its kernels, copies that do not make the host wait, and the time of each stage.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "chem/functional.hpp"
#include "device/buffer.hpp"
#include "device/profiler_range.hpp"
#include "kernels/api/dft.hpp"
#include "kernels/api/dft_eigensolver.hpp"
#include "kernels/api/dft_environment.hpp"
#include "kernels/api/dft_functional.hpp"
#include "kernels/api/dft_populations.hpp"

namespace assay::dft {

enum class Stage : std::uint8_t {
  kAdmission,
  kOneElectron,
  kMetric,
  kFactorisation,
  kGridSetup,
  kPurification,
  kScfAlgebra,
  kHessianAlgebra,
  kCoulombProjection,
  kCoulombFit,
  kCoulombMatrix,
  kCoarseXcDensity,
  kCoarseXcMatrix,
  kFullXcDensity,
  kFullXcMatrix,
  kVv10,
  kThreeCentre,
  kExchangeOrbitals,
  kExchangeFit,
  kExchangeTransform,
  kExchangeMatrix,
  kExchangeOccupied,
  kExchangeRounded,
  kEigensolver,
  kProperties,
  kIntegralGradient,
  kXcGradient,
  kExchangeGradient,
  kThreeCentreGradient,
  kSolventSetup,
  kSolvent,
  kSolventGradient,
  kHost,  ///< The device has nothing to do.
};

class DeviceQueue {
 public:
  DeviceQueue(device::Device& device, const chem::Functional& functional);

  [[nodiscard]] device::Device& device() const { return device_; }
  [[nodiscard]] kernels::Stream& stream() const { return *stream_; }
  [[nodiscard]] kernels::dft::MatrixKernels& matrices() const { return *kernels_.matrices; }
  [[nodiscard]] kernels::dft::IntegralKernels& integrals() const { return *kernels_.integrals; }
  [[nodiscard]] kernels::dft::GridKernels& grid() const { return *kernels_.grid; }
  [[nodiscard]] kernels::dft::ExchangeKernels& exchange() const { return *kernels_.exchange; }
  [[nodiscard]] kernels::dft::RoundedExchangeKernels* rounded_exchange() const {
    return kernels_.rounded_exchange.get();
  }
  [[nodiscard]] kernels::dft::FunctionalKernels& functional() const { return *functional_; }

  /// Made on first use: most runs never need them, and the eigensolver is slow to start.
  [[nodiscard]] kernels::dft::Eigensolver& eigensolver();
  [[nodiscard]] kernels::dft::EnvironmentKernels& environment();
  [[nodiscard]] kernels::dft::PopulationKernels& populations();

  /// The source may be changed as soon as this returns.
  void upload(std::byte* to, std::span<const std::byte> from);

  /// The same for a matrix, without its padding.
  void upload(const kernels::dft::Matrix& to, std::span<const double> from);

  /// The values arrive in finish().
  void download(std::span<std::byte> to, const void* from);

  /// The same for as many rows of a matrix as fill `to`, without their padding.
  void download(std::span<double> to, const kernels::dft::Matrix& from);

  /// The work that is queued from now on counts toward this stage, which is also a range in a profiler.
  void enter(Stage stage);

  /// Calls work(a queue, index) for each index below `count`. On a GPU the calls go to several streams, so that kernels
  /// too small to fill it run side by side. They follow what is queued here, and precede what comes next. Such a queue
  /// has only a stream and the kernels for matrices and exchange.
  void side_by_side(std::size_t count, const std::function<void(DeviceQueue&, std::size_t)>& work);

  /// Waits for all that is queued.
  void finish();

  [[nodiscard]] std::vector<std::pair<std::string, double>> stage_seconds() const;

 private:
  struct Download {
    std::span<std::byte> to;
    const std::byte* staged;
  };

  explicit DeviceQueue(device::Device& device);

  std::byte* staging_room(std::int64_t bytes);
  void drain();

  device::Device& device_;
  std::unique_ptr<kernels::Stream> stream_;
  kernels::dft::Kernels kernels_;
  std::unique_ptr<kernels::dft::FunctionalKernels> functional_;
  std::unique_ptr<kernels::dft::Eigensolver> eigensolver_;
  std::unique_ptr<kernels::dft::EnvironmentKernels> environment_;
  std::unique_ptr<kernels::dft::PopulationKernels> populations_;
  std::vector<device::PinnedBuffer<std::byte>> staging_;
  std::int64_t staged_bytes_ = 0;
  std::vector<Download> downloads_;
  std::vector<std::unique_ptr<DeviceQueue>> sides_;
  std::unique_ptr<kernels::Event> handover_;
  std::vector<std::unique_ptr<kernels::Event>> marks_;
  std::vector<Stage> marked_stages_;
  std::optional<device::ProfilerRange> stage_range_;
  std::array<double, static_cast<int>(Stage::kHost) + 1> seconds_{};
};

}  // namespace assay::dft
