// Inverse roots of matrices whose eigenvectors are known, on either backend.
#pragma once

#include <numbers>

#include "dft/setup/inverse_root.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::test {

/// The eigenvectors are sine waves.
class WithEigenvalues {
 public:
  WithEigenvalues(device::Device& device, dft::DeviceQueue& queue, std::vector<double> values)
      : values_(std::move(values)), size_(static_cast<int>(values_.size())) {
    std::vector<double> elements(dft::Matrix{nullptr, size_}.elements());
    const dft::Matrix a = {elements.data(), size_};
    for (int k = 0; k < size_; ++k) {
      for (int row = 0; row < size_; ++row) {
        for (int column = 0; column <= row; ++column) a(row, column) += values_[k] * wave(k, row) * wave(k, column);
      }
    }
    on_device_ = device::to_device(device, queue.stream(), elements);
  }

  [[nodiscard]] dft::InverseRoot task(double least) { return {{on_device_.data(), size_}, least}; }

  /// In the basis of the eigenvectors, X X^T is 1 / eigenvalue for those that are kept, and otherwise 0.
  void expect_inverse_root(dft::DeviceQueue& queue, const dft::InverseRoot& done) const {
    std::vector<double> elements = device::to_host(queue.stream(), on_device_);
    const dft::Matrix x = {elements.data(), size_};
    EXPECT_EQ(done.rank, std::ranges::count_if(values_, [&](double value) { return value > done.least; }));
    double trace = 0;
    for (int k = 0; k < size_; ++k) {
      double square = 0;
      for (int column = 0; column < size_; ++column) {
        double projection = 0;
        for (int row = 0; row < size_; ++row) projection += wave(k, row) * x(row, column);
        square += projection * projection;
        ASSERT_TRUE(column < done.rank || projection == 0) << "column " << column;
      }
      const bool kept = values_[k] > done.least;
      EXPECT_NEAR(square * std::max(values_[k], done.least), kept ? 1 : 0, 1e-6) << "eigenvalue " << values_[k];
      trace += kept ? 1 / values_[k] : 0;
    }
    EXPECT_NEAR(done.inverse_trace, trace, 1e-6 * trace);
  }

 private:
  [[nodiscard]] double wave(int k, int row) const {
    return std::sqrt(2.0 / (size_ + 1)) * std::sin(std::numbers::pi * (k + 1) * (row + 1) / (size_ + 1));
  }

  std::vector<double> values_;
  int size_;
  device::Buffer<double> on_device_;
};

inline void expect_inverse_roots_to_drop_small_eigenvalues(device::Device& device) {
  dft::DeviceQueue queue(device, chem::find_functional("pbe"));
  std::vector<double> spread(150);
  for (int k = 0; k < 150; ++k) spread[k] = 10 * std::pow(0.8, (7 * k) % 150);
  std::array matrices = {WithEigenvalues(device, queue, spread),
                         WithEigenvalues(device, queue, {3, 0, 1.001e-6, 0.999e-6, -1e-13}),
                         WithEigenvalues(device, queue, {1, 2, 3})};
  std::array tasks = {matrices[0].task(1e-7), matrices[1].task(1e-6), matrices[2].task(1e-6)};
  ASSERT_TRUE(dft::find_inverse_roots(queue, tasks));
  for (std::size_t n = 0; n < tasks.size(); ++n) matrices.at(n).expect_inverse_root(queue, tasks.at(n));

  WithEigenvalues indefinite(device, queue, {1, -1e-3, 2});
  std::array failing = {indefinite.task(1e-6)};
  EXPECT_FALSE(dft::find_inverse_roots(queue, failing));
}

}  // namespace assay::test
