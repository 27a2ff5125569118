// The cost of everything round the DFT engine: reading a set, dealing it out, journalling, and writing the result file.
// Then what saving Fock matrices costs an engine that keeps its host core busy; `taskset -c 0` makes that the only one.
// Usage: [mpirun -np RANKS] bench_dft_workload [MOLECULES [SAVED_MOLECULES]]. Files go to the current folder.
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <utility>

#include "dataset/formats/writer.hpp"
#include "drivers/single_point.hpp"
#include "labelling/workload.hpp"

namespace assay {
namespace {

constexpr int kAspirinAtoms = 21;
constexpr int kAspirinFunctions = 222;  // In def2-SVP.
constexpr double kAspirinSeconds = 1.0 / 170;
constexpr const char* kFolder = "bench_dft_workload.tmp";

struct Load {
  std::int64_t molecules = 0;
  double core_seconds = 0;  ///< For each molecule.
  bool fock = false;
};

double resident_megabytes() {
  double size = 0;
  double pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) * 1e-6;
}

double peak_megabytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024e-6;
}

double thread_seconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

/// Finishes all it holds in each step, and notes the process's memory now and then.
class StandIn final : public labelling::Evaluator {
 public:
  StandIn(const Load& load, std::vector<double>& megabytes) : load_(load), megabytes_(&megabytes) {}

  [[nodiscard]] int wanted() const override { return kSlots - static_cast<int>(finished_.size()); }
  [[nodiscard]] bool idle() const override { return finished_.empty(); }
  [[nodiscard]] dft::Resident oldest() const override { return {}; }
  [[nodiscard]] labelling::NamedSeconds stage_seconds() const override { return {}; }
  [[nodiscard]] dataset::MatrixShape matrix_shape(const chem::Molecule& /*molecule*/) const override {
    return {.nao = kAspirinFunctions};
  }

  void submit(dft::Job job) override {
    chem::MoleculeResult result;
    result.status = chem::Status::kConverged;
    result.nao = kAspirinFunctions;
    result.forces = std::move(job.molecule.positions_bohr);
    result.mulliken_charges.resize(kAspirinAtoms);
    if (load_.fock)
      result.matrices[chem::Matrix::kFock].assign(std::size_t{kAspirinFunctions} * kAspirinFunctions, 0.1);
    finished_.push_back({job.index, std::move(result)});
    if (submitted_++ % ((load_.molecules / kMemorySamples) + 1) == 0) megabytes_->push_back(resident_megabytes());
  }

  std::vector<dft::Finished> step() override {
    const double end = thread_seconds() + (load_.core_seconds * static_cast<double>(finished_.size()));
    while (thread_seconds() < end) {
    }
    return std::exchange(finished_, {});
  }

 private:
  static constexpr int kSlots = 32;
  static constexpr int kMemorySamples = 100;
  Load load_;
  std::vector<double>* megabytes_;
  std::vector<dft::Finished> finished_;
  std::int64_t submitted_ = 0;
};

void write_chains(const std::filesystem::path& path, std::int64_t molecules) {
  dataset::Entry entry;
  entry.numbers.assign(kAspirinAtoms, 6);
  for (int atom = 0; atom < kAspirinAtoms; ++atom) entry.positions_angstrom.push_back({1.4 * atom, 0, 0});
  std::filesystem::create_directory(path.parent_path());
  const auto writer = dataset::make_hdf5_writer(path, std::nullopt);
  for (std::int64_t i = 0; i < molecules; ++i) writer->write(entry);
  writer->close();
  File(path, File::Mode::kRead).sync();  // Or reading would compete with writing this out.
}

/// Returns the seconds that the run took.
double measure(cluster::World& world, const char* title, const Load& load) {
  const std::filesystem::path folder = kFolder;
  world.on_root([&] { write_chains(folder / "in.h5", load.molecules); });
  labelling::WorkloadOptions options;
  options.store.inputs = {folder / "in.h5"};
  options.store.output = folder / "out.h5";
  options.store.overwrite = true;
  options.store.method[dataset::kSave] = load.fock ? "fock" : "none";
  std::vector<double> megabytes;
  const labelling::WorkloadResult result =
      labelling::Workload(world, options)
          .run([&] { return std::make_unique<StandIn>(load, megabytes); }, drivers::single_points({}));
  const double peak = world.max(peak_megabytes());
  if (!world.is_root()) return 0;
  std::filesystem::remove_all(folder);
  fmt::print("{}, {} molecules, {} ranks: read {:.2f} s, deal and journal {:.2f} s, write {:.2f} s; peak {:.0f} MB\n",
             title, result.summary.counts[chem::Status::kConverged], world.size(), result.read_seconds,
             result.compute_seconds, result.write_seconds, peak);
  if (!megabytes.empty()) {
    fmt::print("  rank 0 holds {:.0f} MB after a tenth of its work, {:.0f} MB after half, {:.0f} MB at the end\n",
               megabytes[megabytes.size() / 10], megabytes[megabytes.size() / 2], megabytes.back());
  }
  return result.read_seconds + result.compute_seconds + result.write_seconds;
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::int64_t molecules = arguments.empty() ? 100'000 : std::stoll(arguments[0]);
  const std::int64_t saved = arguments.size() < 2 ? 1000 : std::stoll(arguments[1]);
  assay::cluster::World world;
  if (molecules > 0) assay::measure(world, "No engine", {.molecules = molecules});
  if (saved == 0) return 0;
  const double without = assay::measure(world, "Busy core", {saved, assay::kAspirinSeconds, false});
  const double with = assay::measure(world, "Busy core, Fock saved", {saved, assay::kAspirinSeconds, true});
  if (world.is_root()) fmt::print("Saving costs {:.1f}% of the rate\n", 100 * (1 - (without / with)));
}
