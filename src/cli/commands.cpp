#include <algorithm>
#include <array>

#include "cli/baseline.hpp"
#include "cli/command.hpp"

namespace assay::cli {

std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_burn_command();
std::unique_ptr<Command> make_nccl_command();
std::unique_ptr<Command> make_hpl_command();
std::unique_ptr<Command> make_dft_command();
std::unique_ptr<Command> make_optimize_command();
std::unique_ptr<Command> make_score_command();
std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_infer_command();
std::unique_ptr<Command> make_train_command();
std::unique_ptr<Command> make_report_command();

std::span<const CommandEntry> commands() {
  static constexpr auto kCommands = std::to_array<CommandEntry>({
      {"run", "[PLAN.ini]", "Run a plan's steps, or else info, hpl, nccl and dft, and leave one result",
       make_run_command, true},
      {"info", "", "Show the ranks, their devices and how they are connected", make_info_command, true},
      {"check", "", "Test every GPU and node, and say which is bad and why", make_check_command, true},
      {"burn", "", "Load all GPUs for hours or days, and watch their results and sensors", make_burn_command, true},
      {"nccl",
       "[all_reduce|all_gather|reduce_scatter|broadcast|reduce|alltoall|gather|scatter|sendrecv|alltoallv|all]...",
       "Sweep collectives as nccl-tests does, or find the slow node, GPU or link",
       [] { return with_baseline(make_nccl_command(), "nccl"); }, true},
      {"hpl", "", "Solve HPL's linear system across all ranks, in FP64, mixed or emulated precision",
       [] { return with_baseline(make_hpl_command(), "hpl"); }, true},
#ifdef ASSAY_WITH_DFT
      {"dft", "INPUT... -o OUT.h5", "Compute the energies and forces of a molecule set", make_dft_command, true, true},
      {"optimize", "INPUT... -o OUT.h5",
       "Find the minima or transition states of a molecule set, scans and frequencies", make_optimize_command, true,
       true},
      {"score", "--dir_path DIR", "Score predicted Hamiltonians against true ones and a fresh SCF", make_score_command,
       true, true},
#endif
      {"convert", "INPUT... -o OUT", "Write molecule sets and results as .h5, .xyz or .csv", make_convert_command,
       false},
      {"infer", "resnet50|bert|llm", "Measure a model's inference latency and throughput on every rank",
       [] { return with_baseline(make_infer_command(), "infer"); }, true},
      {"train", "qwen2.5-0.5b|llama3.1-8b|llama3.1-70b|mixtral-8x7b|CONFIG.json",
       "Time a language model's training step across all ranks",
       [] { return with_baseline(make_train_command(), "train"); }, true},
      {"report", "RESULT... [-o FILE]", "Draw results, or the trends in a folder of them, as a page; or export them",
       make_report_command, false},
  });
  return kCommands;
}

const CommandEntry* find_command(const std::string& name) {
  const auto all = commands();
  const auto found = std::ranges::find(all, name == "optimise" ? "optimize" : name, &CommandEntry::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace assay::cli
