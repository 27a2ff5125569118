#include "dft/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <utility>

#include "dft/properties/given_hamiltonians.hpp"
#include "dft/properties/initial_fock.hpp"
#include "dft/properties/properties.hpp"
#include "dft/properties/stability.hpp"
#include "dft/scf_state.hpp"
#include "dft/setup/set_up.hpp"
#include "dft/slot.hpp"
#include "kernels/api/error.hpp"

namespace assay::dft {

/// How much work fills a device. More would only delay the first results and lengthen the run's tail.
struct PoolLimits {
  int slots;
  std::int64_t bytes;
};

/// A molecule whose needs are known.
struct Planned {
  MoleculePlan plan;
  SlotSize size;
  std::int64_t eigensolver_bytes;
};

namespace {

PoolLimits limits_of(const device::Device& device, const EnergyTerms& terms) {
  if (device.backend() != device::Backend::kCuda) return {4, std::int64_t{32} << 20};
  PoolLimits limits = {384, 0};
  for (const auto& term : terms) limits.bytes = std::max(limits.bytes, term->pool_bytes());
  return limits;
}

/// What CUDA takes counts against the limit, as far as it allows.
std::int64_t room_for_slots(const device::Device& device, std::int64_t memory_bytes) {
  return memory_bytes -
         (device.backend() == device::Backend::kCuda ? std::min(kCudaRuntimeBytes, memory_bytes / 2) : 0);
}

double gibibytes(std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

std::optional<std::string> why_refused(const Job& job, const ElementTables& tables) {
  if (auto why = why_unavailable(job.outputs.properties, tables.functional())) return why;
  return tables.why_unsupported(job.molecule);
}

std::optional<std::string> why_mismatched(const Job& job, const MoleculePlan& plan, const Arena& states) {
  const std::size_t size = plan.occupied.size() * plan.functions * plan.functions;
  const auto fits = [&](const Hamiltonian& hamiltonian) { return hamiltonian.size() == size; };
  if (!std::ranges::all_of(job.given, fits) || !(job.start_hamiltonian.empty() || fits(job.start_hamiltonian)))
    return "a Hamiltonian has another size than the basis";
  if (!job.start_hamiltonian.empty() && job.outputs.matrices.contains(chem::Matrix::kInitialFock))
    return "an SCF that starts from a Hamiltonian builds no initial Fock matrix";
  if (!job.start_state) return std::nullopt;
  if (!job.start_hamiltonian.empty()) return "the SCF cannot start from both a Hamiltonian and a state";
  if (!job.start_state->suits(states, plan)) return "the state is that of other atoms, electrons or another engine";
  return std::nullopt;
}

}  // namespace

class Engine::Pool {
 public:
  Pool(device::Device& device, const Method& method, std::int64_t memory_bytes, std::int64_t state_bytes)
      : queue_(device, chem::find_functional(method.xc)),
        tables_(device, queue_.stream(), method),
        terms_(make_terms(device, queue_, tables_)),
        limits_(limits_of(device, terms_)),
        arena_(device, std::max<std::int64_t>(room_for_slots(device, memory_bytes) - state_bytes, 0)),
        states_(std::make_shared<Arena>(device, state_bytes)),
        slots_(limits_.slots),
        device_scalars_(device, limits_.slots),
        scalars_(limits_.slots) {}

  std::vector<Finished> step() {
    queue_given(queue_, terms_, slots_in(Slot::Phase::kGiven));
    queue_properties(queue_, terms_, slots_in(Slot::Phase::kProperties));
    save_initial_focks(queue_, terms_, tables_.basis(), slots_in(Slot::Phase::kScf));
    start_from_hamiltonians(queue_, slots_in(Slot::Phase::kScf));
    start_from_states(queue_, slots_in(Slot::Phase::kScf));
    Polarisability::queue_next_axes(queue_, awaiting_an_axis());
    run_solvers();
    admit();  // The host plans new molecules while the device works on the others.
    set_up(queue_, terms_, tasks_of(slots_in(Slot::Phase::kSetUp), [](Slot& slot) { return &slot.system; }));
    read_scalars();
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (!slots_[index]) continue;
      Slot& slot = *slots_[index];
      if (slot.phase == Slot::Phase::kGiven) {
        retire(slots_[index], take_given_results(terms_, slot));
      } else if (auto result = advance(slot, scalars_[index])) {
        retire(slots_[index], {slot.index, std::move(*result)});
      }
    }
    return std::exchange(finished_, {});
  }

  void submit(Job job) { waiting_.push_back(std::move(job)); }
  [[nodiscard]] bool idle() const { return resident_ == 0 && waiting_.empty(); }
  [[nodiscard]] std::int64_t kept_bytes() const { return states_->taken_bytes(); }
  [[nodiscard]] const BuildCounts& builds() const { return builds_; }
  [[nodiscard]] const DeviceQueue& queue() const { return queue_; }

  [[nodiscard]] Resident oldest() const {
    Resident found;
    for (const auto& slot : slots_) {
      if (!slot || slot->age.seconds() <= found.seconds) continue;
      found = {slot->system.atom_count, slot->scf.policy.cycles(), slot->phase > Slot::Phase::kScf,
               slot->age.seconds()};
    }
    return found;
  }

  /// The coming molecules are taken to be as large as the recent ones; before any is known, a few are asked for.
  [[nodiscard]] int wanted() const {
    const auto room = static_cast<double>(std::min(limits_.bytes, arena_.limit_bytes()) - arena_.taken_bytes());
    const double fitting = usual_bytes_ > 0 ? std::max(room / usual_bytes_, resident_ == 0 ? 1.0 : 0.0) : 4;
    const auto free_slots = static_cast<int>(std::min<double>(fitting, limits_.slots - resident_));
    return std::max(0, free_slots - static_cast<int>(waiting_.size()));
  }

 private:
  [[nodiscard]] std::vector<Slot*> slots_in(Slot::Phase phase) const {
    std::vector<Slot*> found;
    for (const auto& slot : slots_) {
      if (slot && slot->phase == phase) found.push_back(slot.get());
    }
    return found;
  }

  [[nodiscard]] std::vector<Polarisability*> awaiting_an_axis() const {
    std::vector<Polarisability*> found;
    for (Slot* slot : slots_in(Slot::Phase::kResponse)) {
      if (!slot->scf.second_order.busy()) found.push_back(slot->polarisability.get());
    }
    return found;
  }

  /// A molecule whose Newton step is found takes it at once.
  void run_solvers() {
    std::vector<SecondOrder*> solvers;
    for (const auto& slot : slots_) {
      if (slot && slot->scf.second_order.busy()) solvers.push_back(&slot->scf.second_order);
    }
    for (const FockRequest& build : SecondOrder::run_step(queue_, terms_, solvers)) count_build(build.level);
    std::vector<Scf*> cycling = tasks_of(slots_in(Slot::Phase::kScf), [](Slot& slot) { return &slot.scf; });
    std::erase_if(cycling, [](const Scf* scf) { return scf->second_order.busy(); });
    for (const Scf* scf : cycling) count_build(scf->policy.next_level());
    run_scf_step(queue_, terms_, cycling);
  }

  void count_build(Level level) { ++(level == Level::kFull ? builds_.full : builds_.coarse); }

  /// One step admits a part of the pool at most: planning then hides under the device's work, and the molecules do
  /// not all reach the same stage together.
  [[nodiscard]] bool has_room(int resident_before, std::int64_t bytes_before) const {
    constexpr int kParts = 8;
    return resident_ < std::min(limits_.slots, resident_before + std::max(limits_.slots / kParts, 4)) &&
           arena_.taken_bytes() < std::min(limits_.bytes, bytes_before + limits_.bytes / kParts);
  }

  /// In order of arrival: a molecule that must wait for memory holds back the later ones, so that it gets it.
  void admit() {
    queue_.enter(Stage::kAdmission);
    const int resident_before = resident_;
    const std::int64_t bytes_before = arena_.taken_bytes();
    for (; !waiting_.empty() && has_room(resident_before, bytes_before); waiting_.pop_front()) {
      Job& job = waiting_.front();
      if (const auto why = why_refused(job, tables_)) {
        finished_.push_back({job.index, failure(chem::Status::kInvalid, *why)});
      } else if (!place(job)) {
        return;
      }
    }
  }

  /// False if the molecule must wait until others have left.
  bool place(Job& job) {
    if (!next_) {
      MoleculePlan plan(job.molecule, tables_, job.outputs.forces, job.state_rule == StateRule::kTestSpinSymmetry,
                        job.spin_placement);
      const std::int64_t solver_bytes = eigensolver_bytes(plan);
      const SlotSize size =
          size_slot(plan, job, tables_, terms_, device_scalars_.data(), arena_.limit_bytes() - solver_bytes);
      next_ = Planned{std::move(plan), size, solver_bytes};
    }
    const auto& [plan, size, solver_bytes] = *next_;
    if (const auto why = why_mismatched(job, plan, *states_))
      return refuse(job, failure(chem::Status::kInvalid, *why), 0);
    std::shared_ptr<const ScfState> state;
    if (job.outputs.state && job.runs_scf) {
      const std::int64_t state_bytes = ScfState::bytes_for(plan);
      std::byte* kept = states_->take(state_bytes);
      if (kept == nullptr && resident_ > 0 && state_bytes <= states_->limit_bytes()) return false;
      if (kept == nullptr)
        return refuse(job, failure(chem::Status::kFailed, why_no_state(state_bytes)), plan.functions);
      state = std::make_shared<ScfState>(states_, kept, plan);
    }
    const auto place = std::find(slots_.begin(), slots_.end(), nullptr);
    SlotScalars* scalars = device_scalars_.data() + (place - slots_.begin());
    const std::int64_t bytes = size.measured.bytes() + solver_bytes;
    std::int64_t unused_bytes = solver_bytes;
    for (const auto& slot : slots_) unused_bytes = std::max(unused_bytes, slot ? slot->eigensolver_bytes : 0);
    std::byte* range = arena_.take(size.measured.bytes(), unused_bytes);
    if (range == nullptr && resident_ > 0 && bytes <= arena_.limit_bytes()) return false;
    if (range == nullptr) return refuse(job, failure(chem::Status::kFailed, why_no_room(bytes)), plan.functions);
    Layout layout(range, size.measured);
    *place = std::make_unique<Slot>(plan, job, tables_, terms_, size.spare, scalars, layout);
    (*place)->state = std::move(state);
    (*place)->eigensolver_bytes = solver_bytes;
    occupy(*place, job, range, layout);
    next_.reset();
    return true;
  }

  /// Ends the first job that waits. True, as the answer of place().
  bool refuse(const Job& job, chem::MoleculeResult result, int nao) {
    result.nao = nao;
    finished_.push_back({job.index, std::move(result)});
    next_.reset();
    return true;
  }

  void occupy(std::unique_ptr<Slot>& slot, Job& job, std::byte* range, const Layout& layout) {
    slot->index = job.index;
    slot->runs_scf = job.runs_scf;
    slot->start_hamiltonian = std::move(job.start_hamiltonian);
    slot->start_state = std::move(job.start_state);
    for (std::size_t n = 0; n < job.given.size(); ++n) slot->given[n].hamiltonian = std::move(job.given[n]);
    slot->range = range;
    slot->bytes = layout.bytes();
    queue_.upload(range, layout.image());
    queue_.stream().zero(range + layout.image().size(), layout.initialised_bytes() - std::ssize(layout.image()));
    queue_.stream().zero(slot->scalars, sizeof(SlotScalars));
    ++resident_;
    usual_bytes_ += (static_cast<double>(slot->bytes) - usual_bytes_) / (usual_bytes_ > 0 ? 16 : 1);
    try {
      for (const auto& term : terms_) term->prepare(slot->system);
    } catch (const RunError& error) {
      retire(slot, {job.index, failure(chem::Status::kInvalid, error.what())});
    }
  }

  [[nodiscard]] std::string why_no_room(std::int64_t bytes) const {
    const std::string need = fmt::format("out of memory: the molecule needs {:.3g} GiB", gibibytes(bytes));
    if (bytes <= arena_.limit_bytes()) return need + ", which the device refused";
    return need + fmt::format(", and {:.3g} GiB are left for it (see `memory_bytes`)", gibibytes(arena_.limit_bytes()));
  }

  [[nodiscard]] std::string why_no_state(std::int64_t bytes) const {
    return fmt::format(
        "out of memory: the state needs {:.3g} GiB, and {:.3g} of {:.3g} GiB are taken (see `state_bytes`)",
        gibibytes(bytes), gibibytes(states_->taken_bytes()), gibibytes(states_->limit_bytes()));
  }

  void read_scalars() {
    const auto last = std::find_if(slots_.rbegin(), slots_.rend(), [](const auto& slot) { return slot != nullptr; });
    queue_.download(std::as_writable_bytes(std::span(scalars_).first(slots_.rend() - last)), device_scalars_.data());
    queue_.finish();
  }

  /// Moves a slot on after a step; a result ends its stay.
  std::optional<chem::MoleculeResult> advance(Slot& slot, const SlotScalars& scalars) {
    if (slot.scf.second_order.busy()) {
      slot.scf.second_order.advance(scalars.scf.hessian);
      return std::nullopt;
    }
    if (slot.phase == Slot::Phase::kProperties) return accept_or_test(slot, scalars);
    if (slot.phase == Slot::Phase::kStability) return accept_or_resume(slot);
    if (slot.phase == Slot::Phase::kResponse) return accept_response(slot);
    if (slot.phase == Slot::Phase::kSetUp) {
      slot.phase = slot.runs_scf ? Slot::Phase::kScf : Slot::Phase::kGiven;
      if (!complete_set_up(queue_, terms_, slot.system, scalars.system))
        return failure(chem::Status::kFailed,
                       "the overlap or the metric could not be factored, or found no memory for that");
      if (slot.system.rank >= slot.system.channels.front().occupied) return std::nullopt;
      return failure(chem::Status::kInvalid,
                     fmt::format("the basis has {} independent orbitals for {} electrons of one spin", slot.system.rank,
                                 slot.system.channels.front().occupied));
    }
    slot.scf.advance(scalars.scf, electronic_energy(terms_, scalars.system));
    if (slot.scf.policy.next() == Action::kGiveUp) return not_converged(slot.scf);
    if (slot.scf.policy.next() == Action::kFinish) slot.phase = Slot::Phase::kProperties;
    return std::nullopt;
  }

  std::optional<chem::MoleculeResult> accept_or_test(Slot& slot, const SlotScalars& scalars) {
    chem::MoleculeResult result = take_converged_result(terms_, slot, scalars);
    slot.inversion = orbital_inversion(slot.system, scalars);
    if (result.status != chem::Status::kConverged || !needs_stability_test(tables_.method(), slot))
      return finish_or_go_on(slot, std::move(result));
    slot.result = std::move(result);
    slot.phase = Slot::Phase::kStability;
    slot.scf.test_stability();
    return std::nullopt;
  }

  std::optional<chem::MoleculeResult> accept_or_resume(Slot& slot) {
    if (auto result = judge_stability(slot)) return finish_or_go_on(slot, std::move(*result));
    slot.phase = Slot::Phase::kScf;
    chem::MoleculeResult unstable = std::exchange(slot.result, {});  // Only its initial Fock matrix holds further.
    slot.result.matrices[chem::Matrix::kInitialFock] = std::move(unstable.matrices[chem::Matrix::kInitialFock]);
    queue_.stream().zero(slot.system.gradient,
                         slot.system.centre_count() * static_cast<std::int64_t>(sizeof(chem::Vector3)));
    queue_.stream().zero(&slot.scalars->first_moment, sizeof(SlotScalars::first_moment));
    return std::nullopt;
  }

  static std::optional<chem::MoleculeResult> accept_response(Slot& slot) {
    if (!slot.polarisability->is_done()) return std::nullopt;
    std::exchange(slot.polarisability, nullptr)->report(slot.result);
    return finish_or_go_on(slot, std::move(slot.result));
  }

  /// The state is final. Its response and the given Hamiltonians follow, if the job has asked for them.
  static std::optional<chem::MoleculeResult> finish_or_go_on(Slot& slot, chem::MoleculeResult result) {
    if ((slot.given.empty() && !slot.polarisability) || result.status != chem::Status::kConverged) return result;
    slot.result = std::move(result);
    slot.phase = slot.polarisability ? Slot::Phase::kResponse : Slot::Phase::kGiven;
    return std::nullopt;
  }

  [[nodiscard]] chem::MoleculeResult not_converged(const Scf& scf) const {
    if (scf.eigensolver_failed) return eigensolver_failure();
    if (!std::isfinite(scf.gradient_norm)) {
      const char* or_solvent =
          tables_.method().environment.solvent.empty() ? "" : ", or the solvent's charges did not converge";
      return failure(chem::Status::kFailed, fmt::format("the Fock matrix is not finite{}", or_solvent));
    }
    return failure(chem::Status::kNotConverged,
                   fmt::format("not converged in {} cycles (see `max_cycles`): the orbital gradient is {:.1e}",
                               scf.policy.cycles(), scf.gradient_norm));
  }

  void retire(std::unique_ptr<Slot>& slot, Finished finished) {
    chem::MoleculeResult& result = finished.result;
    result.cycles = slot->scf.policy.cycles();
    result.nao = slot->system.functions;
    result.spin_channels = static_cast<int>(slot->system.channels.size());
    result.scf_method = slot->scf.policy.method();
    if (result.status == chem::Status::kConverged) finished.state = std::move(slot->state);
    finished_.push_back(std::move(finished));
    arena_.give_back(slot->range, slot->bytes);
    slot.reset();
    --resident_;
  }

  DeviceQueue queue_;
  ElementTables tables_;
  EnergyTerms terms_;
  PoolLimits limits_;
  Arena arena_;
  std::shared_ptr<Arena> states_;
  std::deque<Job> waiting_;
  std::optional<Planned> next_;  ///< The first that waits.
  std::vector<std::unique_ptr<Slot>> slots_;
  device::Buffer<SlotScalars> device_scalars_;
  std::vector<SlotScalars> scalars_;
  std::vector<Finished> finished_;
  BuildCounts builds_;
  int resident_ = 0;
  double usual_bytes_ = 0;
};

Engine::Engine(device::Device& device, const Method& method, std::int64_t memory_bytes, std::int64_t state_bytes)
    : pool_(std::make_unique<Pool>(device, method, memory_bytes, state_bytes)) {}

Engine::~Engine() = default;

int Engine::wanted() const { return pool_->wanted(); }
void Engine::submit(Job job) { pool_->submit(std::move(job)); }
std::vector<Finished> Engine::step() { return pool_->step(); }
Resident Engine::oldest() const { return pool_->oldest(); }
std::int64_t Engine::kept_bytes() const { return pool_->kept_bytes(); }
BuildCounts Engine::builds() const { return pool_->builds(); }
bool Engine::idle() const { return pool_->idle(); }
std::vector<std::pair<std::string, double>> Engine::stage_seconds() const { return pool_->queue().stage_seconds(); }

}  // namespace assay::dft
