// Density-fitted exact exchange and its gradient (Weigend, Phys. Chem. Chem. Phys. 4, 4285).
//
// With D = sum_i c_i^T c_i and Y[nu][i][Q] = sum_mu,P c_i,mu (mu nu|P) U_PQ, the matrix is K = sum_i,Q Y Y^T.
#include <algorithm>

#include "dft/terms/exchange_layout.hpp"
#include "dft/terms/term.hpp"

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

class ExactExchange final : public EnergyTerm {
 public:
  using EnergyTerm::EnergyTerm;

  [[nodiscard]] std::int64_t pool_bytes() const override { return std::int64_t{48} << 30; }

  std::any place(const MoleculePlan& plan, const System& system, std::int64_t spare_bytes, Layout& layout) override {
    const auto direct = [&] {
      return ExchangeMemory::direct(plan,
                                    spare_bytes + 2 * ExchangeMemory::direct(plan, 0).buffer_size * kElementBytes);
    };
    return Exchange(plan, tables(), spare_bytes == kUnlimited ? ExchangeMemory::ample(plan) : direct(),
                    system.fit.aux.primitives, layout);
  }

  /// Without a stored tensor, a build costs as much at either level.
  [[nodiscard]] CoarseLevel coarse_level(const System& system) const override {
    return state<Exchange>(system).memory.stored ? CoarseLevel::kIndifferent : CoarseLevel::kWasteful;
  }

  void complete_set_up(System& system) override {
    if (state<Exchange>(system).memory.stored) for_each_fit(system, &FitWork::store_tensor);
  }

  /// A channel's energy is tr(D half_fock), while that holds nothing else.
  void begin_fock(FockRequests requests) override {
    std::vector<System*> systems;
    std::vector<DotProduct> traces;
    for (const auto& [system, level] : requests) {
      systems.push_back(system);
      for (std::size_t n = 0; level == Level::kFull && n < system->channels.size(); ++n) {
        const Channel& channel = system->channels[n];
        traces.push_back(
            {energies(*system) + n, channel.density.data, channel.half_fock.data, channel.density.elements()});
      }
    }
    queue().enter(Stage::kExchangeTransform);
    factor_densities(queue(), systems);
    for (const System* system : systems) for_each_fit(*system, &FitWork::add_matrices);
    queue().matrices().dot(traces);
  }

  void add_gradient(GradientRequests requests) override {
    std::vector<System*> systems;
    std::vector<ElementGaussians> elements;
    for (const auto& [system, weighted] : requests) {
      const Exchange& own = state<Exchange>(*system);
      systems.push_back(system);
      elements.push_back({system->pairs, own.elements, own.element_rows, system->functions, system->gradient});
    }
    queue().enter(Stage::kExchangeGradient);
    factor_densities(queue(), systems);
    queue().exchange().place_elements(elements);
    for (const System* system : systems) for_each_fit(*system, &FitWork::add_gradient);
    queue().enter(Stage::kThreeCentreGradient);
    queue().exchange().add_element_gradient(elements);
  }

 private:
  void for_each_fit(const System& system, void (FitWork::*work)()) {
    const Exchange& own = state<Exchange>(system);
    for (const Exchange::Fit& fit : own.fits) (FitWork(queue(), system, own, fit).*work)();
  }
};

}  // namespace

std::unique_ptr<EnergyTerm> make_exchange_term(const TermContext& context) {
  return context.tables.exchange_terms().empty() ? nullptr : std::make_unique<ExactExchange>(context);
}

}  // namespace assay::dft
