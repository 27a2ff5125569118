#include "dft/terms/exchange.hpp"

#include <algorithm>

namespace assay::dft {
namespace {

using namespace kernels::dft;

constexpr std::int64_t kElementBytes = sizeof(double);

const Matrix& orbital_rows(const Channel& channel) { return channel.scratch[2]; }

void factor_densities(DeviceQueue& queue, Systems systems) {
  std::vector<DensityFactor> tasks;
  for (const System* system : systems) {
    for (const Channel& channel : system->channels) {
      tasks.push_back({channel.density, orbital_rows(channel), channel.scratch[3].data, channel.density_rank});
    }
  }
  queue.exchange().factor(tasks);
}

/// Consecutive orbitals of one channel.
struct Block {
  const Channel& channel;
  int first;
  int count;

  [[nodiscard]] bool is_all() const { return count == channel.density_rank; }
};

/// The work on one of a system's fits. Each step reads the `current` buffer and writes the other.
class FitWork {
 public:
  FitWork(DeviceQueue& queue, const System& system, const Exchange& exchange, const Exchange::Fit& fit)
      : queue_(queue),
        kernels_(queue.exchange()),
        system_(system),
        exchange_(exchange),
        fit_(fit),
        metric_(system.metrics.at(fit.term.metric)),
        functions_(system.functions),
        width_(metric_.factor.stride()),
        monomials_(exchange.group_monomials.back()),
        scale_(-fit.term.fraction / system.electrons_per_orbital()),
        current_(exchange.buffers[0]),
        other_(exchange.buffers[1]) {}

  void store_tensor() {
    queue_.enter(Stage::kThreeCentre);
    add_integrals(0, width_, fit_.tensor);
    queue_.enter(Stage::kExchangeFit);
    const std::int64_t pairs = packed_pairs(functions_);
    const std::int64_t step = exchange_.memory.buffer_size / width_;
    for (std::int64_t first = 0; first < pairs; first += step) {
      const std::int64_t rows = std::min(step, pairs - first);
      apply_metric_factor(fit_.tensor + first * width_, other_, rows);
      queue_.stream().copy(fit_.tensor + first * width_, other_, rows * width_ * kElementBytes);
    }
  }

  void add_matrices() {
    for_each_block(width_, [&](const Block& block) {
      transform(block);
      queue_.enter(Stage::kExchangeMatrix);
      kernels_.add_gram({current_, block.count * width_, scale_, block.channel.half_fock});
    });
  }

  // With Z = V^-1 (P|ij), the derivative is scale * (sum (c^T Z c) d(mu nu|P) - (1/2) sum (Z^T Z) dV).
  void add_gradient() {
    double keep = 0;
    for_each_block(std::max(width_, monomials_), [&](const Block& block) {
      transform(block);
      queue_.enter(Stage::kExchangeGradient);
      const Matrix& c = orbital_rows(block.channel);
      const int rank = block.channel.density_rank;
      const std::int64_t pairs = std::int64_t{rank} * block.count;
      const std::int64_t line = std::int64_t{block.count} * width_;
      const std::int64_t spread_line = std::int64_t{block.count} * monomials_;
      advance({{other_, line}, {c.data, c.stride()}, {current_, line}, rank, line, functions_});
      advance({{other_, width_}, {current_, width_}, {metric_.factor.data, width_, 0, true}, pairs, width_, width_});
      kernels_.spread({system_.fit, current_, width_, other_, monomials_, pairs});
      kernels_.multiply({{exchange_.metric_weights, monomials_},
                         {current_, width_, 0, true},
                         {other_, monomials_},
                         metric_.factor.size,
                         monomials_,
                         pairs,
                         scale_,
                         keep});
      keep = 1;
      kernels_.multiply({{current_, spread_line},
                         {c.data, c.stride(), 0, true},
                         {other_, spread_line},
                         functions_,
                         spread_line,
                         rank,
                         scale_});
      add_three_centre_gradient(block);
    });
    AuxSet aux = system_.fit.aux;
    aux.multipoles = exchange_.metric_weights;
    for (const CoulombOperator& part : metric_.operators) {
      kernels_.add_interaction_gradient({exchange_.function_gaussians, aux, Level::kFull, system_.gradient, part,
                                         exchange_.function_rows, monomials_, 0});
    }
  }

 private:
  /// Blocks of equal size, each of which fits a buffer at `per_orbital` values for each function and orbital.
  template <typename Visit>
  void for_each_block(int per_orbital, const Visit& visit) {
    const std::int64_t most = exchange_.memory.buffer_size / (std::int64_t{system_.core.stride()} * per_orbital);
    for (const Channel& channel : system_.channels) {
      const int rank = channel.density_rank;
      const auto blocks = static_cast<int>((rank + most - 1) / most);
      for (int n = 0; n < blocks; ++n)
        visit(Block{channel, rank * n / blocks, rank * (n + 1) / blocks - rank * n / blocks});
    }
  }

  void advance(const GeneralProduct& product) {
    kernels_.multiply(product);
    std::swap(current_, other_);
  }

  void add_integrals(int first, int width, double* out) {
    for (const CoulombOperator& part : metric_.operators) {
      kernels_.add_three_centre(
          {system_.pairs, exchange_.functions, part, first, std::min(first + width, metric_.factor.size), out, width});
    }
  }

  /// out = in U. A triangular U is taken in a few panels, which spares most of its zeros.
  void apply_metric_factor(const double* in, double* out, std::int64_t rows) {
    constexpr int kPanelUnit = 256;
    const int panel = metric_.triangular ? kPanelUnit * (1 + width_ / (8 * kPanelUnit)) : width_;
    for (int first = 0; first < width_; first += panel) {
      const int last = std::min(first + panel, width_);
      kernels_.multiply({{out + first, width_},
                         {in, width_},
                         {metric_.factor.data + first, width_},
                         rows,
                         last - first,
                         metric_.triangular ? last : width_});
    }
  }

  /// Leaves a block's Y in the current buffer.
  void transform(const Block& block) {
    const auto half_transform = [&](const double* tensor, int width, double* out) {
      queue_.enter(Stage::kExchangeTransform);
      kernels_.half_transform({tensor, width, orbital_rows(block.channel), block.first, block.count, out, width_});
    };
    if (exchange_.memory.stored) return half_transform(fit_.tensor, width_, current_);
    const std::int64_t pairs = packed_pairs(functions_);
    const auto slice = static_cast<int>(
        std::min<std::int64_t>(exchange_.memory.buffer_size / pairs / Matrix::kPadding * Matrix::kPadding, width_));
    for (int first = 0; first < width_; first += slice) {
      const int width = std::min(slice, width_ - first);
      queue_.enter(Stage::kThreeCentre);
      queue_.stream().zero(current_, pairs * width * kElementBytes);
      add_integrals(first, width, current_);
      half_transform(current_, width, other_ + first);
    }
    queue_.enter(Stage::kExchangeFit);
    apply_metric_factor(other_, current_, std::int64_t{functions_} * block.count);
    queue_.stream().synchronize();  // A block may take seconds, and the watchdog wants to see each end.
  }

  /// From G[nu][i][monomial] in the current buffer to the multipoles that each element (mu, nu) sees, slice by slice.
  void add_three_centre_gradient(const Block& block) {
    const std::vector<int>& starts = exchange_.group_monomials;
    const Matrix& c = orbital_rows(block.channel);
    const std::int64_t room = exchange_.memory.buffer_size / (std::int64_t{functions_} * functions_);
    for (auto first = starts.begin(); first + 1 != starts.end();) {
      const auto last = std::upper_bound(first, starts.end(), *first + room) - 1;
      const int width = *last - *first;
      const std::int64_t line = std::int64_t{functions_} * width;
      GeneralProduct product = {{other_, width, line},
                                {&c(block.first, 0), c.stride(), 0, true},
                                {current_ + *first, monomials_, std::int64_t{block.count} * monomials_},
                                functions_,
                                width,
                                block.count,
                                block.is_all() ? 1 : 0.5,
                                0,
                                functions_};
      queue_.enter(Stage::kExchangeGradient);
      kernels_.multiply(product);
      if (!block.is_all()) {  // Only the sum over all orbitals is symmetric in mu and nu by itself.
        product.out = {other_, line, width};
        product.keep = 1;
        kernels_.multiply(product);
      }
      AuxSet aux = system_.fit.aux;
      aux.multipoles = other_;
      for (int& bound : aux.group_ranges)
        bound = static_cast<int>(std::clamp<std::int64_t>(bound, first - starts.begin(), last - starts.begin()));
      queue_.enter(Stage::kThreeCentreGradient);
      for (const CoulombOperator& part : metric_.operators) {
        kernels_.add_interaction_gradient(
            {exchange_.elements, aux, Level::kFull, system_.gradient, part, exchange_.element_rows, width, *first});
      }
      first = last;
    }
  }

  DeviceQueue& queue_;
  ExchangeKernels& kernels_;
  const System& system_;
  const Exchange& exchange_;
  const Exchange::Fit& fit_;
  const MetricFactor& metric_;
  int functions_;
  int width_;
  int monomials_;
  double scale_;
  double* current_;
  double* other_;
};

void for_each_fit(DeviceQueue& queue, const System& system, void (FitWork::*work)()) {
  if (!system.exchange) return;
  for (const Exchange::Fit& fit : system.exchange->fits) (FitWork(queue, system, *system.exchange, fit).*work)();
}

}  // namespace

void store_fitted_tensors(DeviceQueue& queue, const System& system) {
  if (system.exchange && system.exchange->memory.stored) for_each_fit(queue, system, &FitWork::store_tensor);
}

void add_exchange(DeviceQueue& queue, Systems systems) {
  if (systems.empty() || !systems.front()->exchange) return;
  queue.enter(Stage::kExchangeTransform);
  factor_densities(queue, systems);
  for (const System* system : systems) for_each_fit(queue, *system, &FitWork::add_matrices);
}

void add_exchange_gradient(DeviceQueue& queue, Systems systems) {
  std::vector<ElementGaussians> elements;
  for (const System* system : systems) {
    if (const auto& exchange = system->exchange)
      elements.push_back(
          {system->pairs, exchange->elements, exchange->element_rows, system->functions, system->gradient});
  }
  if (elements.empty()) return;
  queue.enter(Stage::kExchangeGradient);
  factor_densities(queue, systems);
  queue.exchange().place_elements(elements);
  for (const System* system : systems) for_each_fit(queue, *system, &FitWork::add_gradient);
  queue.enter(Stage::kThreeCentreGradient);
  queue.exchange().add_element_gradient(elements);
}

}  // namespace assay::dft
