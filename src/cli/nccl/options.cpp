#include "cli/nccl/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <span>

#include "base/text.hpp"
#include "kernels/api/error.hpp"
#include "sweep/split.hpp"

namespace assay::cli {
namespace {

constexpr int kMostRepeats = 1'000'000'000;

/// In lower case and without separators, so that all_reduce, all-reduce and AllReduce are one name.
std::string plain(const std::string& name) {
  std::string text = lower_case(name);
  std::erase_if(text, [](char c) { return c == '_' || c == '-'; });
  return text;
}

std::string list_of(std::span<const char* const> names) {
  std::string text;
  for (const char* name : names) text += std::string(name) + ", ";
  return text + "or all";
}

template <typename Enum>
std::vector<Enum> choose(const std::string& word, std::span<const char* const> names) {
  std::vector<Enum> chosen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (plain(word) == "all" || plain(word) == plain(names[i])) chosen.push_back(static_cast<Enum>(i));
  }
  if (chosen.empty()) throw InputError(fmt::format("{} is not {}", excerpt(word), list_of(names)));
  return chosen;
}

/// Adds the options of `group`, each of which leaves its name in `given` when it is used.
void add_noting_use(Options& options, const Options& group, std::string& given) {
  for (Option option : group.all()) {
    option.read = [read = option.read, name = option.names.substr(0, option.names.find(',')),
                   &given](const std::string& text) {
      read(text);
      given = "--" + name;
    };
    options.add(std::move(option));
  }
}

/// Options of nccl-tests that are accepted only with their default value.
void declare_unsupported(Options& options) {
  const auto only = [&](const char* names, const char* harmless, const char* advice = "") {
    options.add({names, "N", "", "", [=](const std::string& text) {
                   if (text != harmless) throw InputError(fmt::format("{} is not supported{}", excerpt(text), advice));
                 }});
  };
  only("ngpus,g", "1", ": each rank drives one GPU, so start a rank for each, as in `mpirun -np 8 ... -g 1`");
  only("nthreads,t", "1", ": each rank drives one GPU from one thread");
  only("output_file,J", "", ": use --json");
  for (const char* names : {"parallel_init,p", "stream_null,y", "report_cputime,C", "report_timestamps,S",
                            "cta_policy,x", "device_implementation,D", "memory_report,M"}) {
    only(names, "0");
  }
}

/// Rank 0's value, since mpirun passes a variable on to other nodes only when told to.
std::string shared_variable(cluster::World& world, const char* name) {
  const char* value = std::getenv(name);
  std::string text = value == nullptr ? "" : value;
  world.broadcast(text);
  return text;
}

bool has_float8(const cluster::RankInfo& rank) {
  const bool old_nccl = rank.nccl_version.starts_with("2.") && std::stoi(rank.nccl_version.substr(2)) < 24;
  return rank.device.backend == device::Backend::kCpu || (rank.device.compute_capability >= 90 && !old_nccl);
}

}  // namespace

void NcclOptions::declare(Options& options) {
  options.positional("collective", words_);
  declare_shared(options);
  Options for_sweep;
  declare_sweep(for_sweep);
  add_noting_use(options, for_sweep, given_sweep_option_);
  options.flag("pairs", pairs, "measure all pairs of ranks at the size -e, and name the slow node, GPU or link");
  Options for_pairs;
  declare_pairs(for_pairs);
  add_noting_use(options, for_pairs, given_pair_option_);
  declare_unsupported(options);
}

void NcclOptions::declare_shared(Options& options) {
  options.size("maxbytes,e", max_bytes_, "the last size (default 32M)");
  options.integer("iters,n", sweep.loop.iterations, 1, kMostRepeats, "timed iterations");
  options.integer("warmup_iters,w", sweep.loop.warmups, 0, kMostRepeats, "untimed iterations before them");
  options.integer("check,c", sweep.loop.checks, 0, kMostRepeats, "iterations whose results are verified");
}

void NcclOptions::declare_sweep(Options& options) {
  options.size("minbytes,b", min_bytes_, "the first size (default 32M)");
  Options steps;
  steps.size("stepbytes,i", step_bytes, "the increment from one size to the next");
  steps.integer("stepfactor,f", step_factor, 1, 4096, "the factor from one size to the next; above 1 it replaces -i");
  add_noting_use(options, steps, given_step_option_);
  options.add({"datatype,d", "TYPE", list_of(sweep::kTypeNames), "float",
               [this](const std::string& text) { sweep.types = choose<sweep::DataType>(text, sweep::kTypeNames); }});
  options.add({"op,o", "OP", list_of(sweep::kOpNames), "sum",
               [this](const std::string& text) { sweep.ops = choose<sweep::ReduceOp>(text, sweep::kOpNames); }});
  options.add({"root,r", "RANK", "the root of broadcast, reduce, gather and scatter, or all", "0",
               [this](const std::string& text) {
                 root_ = plain(text) == "all" ? -1 : static_cast<int>(integer_in_range(text, -1, kMostRepeats));
               }});
  options.integer("agg_iters,m", sweep.loop.aggregated, 1, 10000, "operations grouped into each iteration");
  options.integer("run_cycles,N", cycles, 0, kMostRepeats,
                  "run each sweep N times; 0 repeats the first until a signal");
  options.add(
      {"average,a", "N", "the time shown: 0 rank 0's, 1 the ranks' mean, 2 the least, 3 the greatest", "1",
       [this](const std::string& text) { sweep.average = static_cast<sweep::Average>(integer_in_range(text, 0, 3)); }});
  options.add({"blocking,z", "0|1", "wait for each iteration before queueing the next", "0",
               [this](const std::string& text) { sweep.loop.blocking = integer_in_range(text, 0, 1) == 1; }});
  options.integer("cudagraph,G", sweep.loop.graph_launches, 0, kMostRepeats,
                  "capture the iterations as a CUDA graph and launch it N times");
  options.add({"local_register,R", "0|1", "register the buffers with NCCL", "0",
               [this](const std::string& text) { sweep.registered = integer_in_range(text, 0, 1) == 1; }});
}

void NcclOptions::declare_pairs(Options& options) {
  options.integer("rounds", pair.most_rounds, 1, 1'000'000,
                  "with --pairs: give each rank at most N partners inside its node and N in other nodes (default all)");
  options.real("tolerance", pair.blame.tolerance, 0.01, 0.99,
               "with --pairs: a pair may be this fraction slower than its peers");
  options.real("floor-in-node", pair.blame.floor_in_node, 1e-6, 1e6,
               "with --pairs: the least GB/s of a pair inside a node");
  options.real("floor-between-nodes", pair.blame.floor_between_nodes, 1e-6, 1e6,
               "with --pairs: the least GB/s of a pair between nodes");
}

void NcclOptions::resolve(Context& context) {
  if (pairs) {
    resolve_pairs(context.world);
  } else {
    resolve_sweep(context);
  }
}

void NcclOptions::resolve_pairs(cluster::World& world) {
  const std::string unused = words_.empty() ? given_sweep_option_ : excerpt(words_.front());
  if (!unused.empty()) throw InputError(unused + " does not go with --pairs, which exchanges messages of the size -e");
  if (world.size() < 2) throw InputError("--pairs needs at least two ranks: start it with mpirun or srun");
  if (sweep.loop.iterations > sweep::kMostSampledIterations) {
    throw InputError(fmt::format("--pairs takes at most {} iterations", sweep::kMostSampledIterations));
  }
  pair.loop = sweep.loop;
  pair.bytes = max_bytes_ < 0 ? kDefaultBytes : max_bytes_;
  if (const std::int64_t room = sweep::largest_size(world); pair.bytes < 4 || pair.bytes > room) {
    throw InputError("with --pairs, -e must be from 4 bytes to the " + report::format_bytes(room) +
                     " that fit in memory");
  }
}

void NcclOptions::resolve_sweep(Context& context) {
  if (!given_pair_option_.empty()) throw InputError(given_pair_option_ + " needs --pairs");
  if (words_.empty()) words_ = {"all_reduce", "all_gather", "reduce_scatter"};
  for (const std::string& word : words_) {
    std::ranges::copy(choose<sweep::Collective>(word, sweep::kCollectiveNames), std::back_inserter(collectives));
  }
  const bool uses_graph = sweep.loop.graph_launches > 0;
  if (uses_graph && sweep.loop.blocking)
    throw InputError("-G and -z exclude each other: a graph cannot wait for the host");
  if ((uses_graph || sweep.registered) && context.world.device().backend() == device::Backend::kCpu) {
    throw InputError(fmt::format("{} needs a GPU", uses_graph ? "--cudagraph (-G)" : "--local_register (-R)"));
  }
  resolve_sizes(context);
  resolve_types(context.world);
  resolve_groups(context.world);
  try {
    const std::string least = shared_variable(context.world, "NCCL_TESTS_MIN_BW");
    if (!least.empty()) least_busbw = real_in_range(least, 0, 1e9);
  } catch (const InputError& error) {
    throw InputError(std::string("NCCL_TESTS_MIN_BW: ") + error.what());
  }
}

void NcclOptions::resolve_sizes(Context& context) {
  if (max_bytes_ < 0) max_bytes_ = std::max(min_bytes_, default_sizes.last);
  if (min_bytes_ < 0) min_bytes_ = std::min(max_bytes_, default_sizes.first);
  if (given_step_option_.empty()) step_factor = default_sizes.factor;
  if (min_bytes_ > max_bytes_)
    throw InputError(fmt::format("-b ({} bytes) is above -e ({} bytes)", min_bytes_, max_bytes_));
  sweep.sizes = sweep::sweep_sizes(min_bytes_, max_bytes_, step_bytes, step_factor);
  const std::int64_t room = sweep::largest_size(context.world);
  if (sweep.sizes.back() <= room) return;
  const std::string reason = fmt::format("sizes above {} do not fit in memory", report::format_bytes(room));
  if (min_bytes_ > room) throw InputError("-b is too large: " + reason);
  std::erase_if(sweep.sizes, [&](std::int64_t size) { return size > room; });
  context.warn(reason + ", and are left out");
}

void NcclOptions::resolve_types(const cluster::World& world) {
  if (std::ranges::all_of(world.ranks(), has_float8)) return;
  std::erase_if(sweep.types, [](sweep::DataType type) { return type >= sweep::DataType::kFloat8E4M3; });
  if (sweep.types.empty()) throw InputError("8-bit floats need compute capability 9.0 and NCCL 2.24");
}

void NcclOptions::resolve_groups(cluster::World& world) {
  const std::string mask = shared_variable(world, "NCCL_TESTS_SPLIT_MASK");
  sweep.colors =
      sweep::split_colors(mask.empty() ? shared_variable(world, "NCCL_TESTS_SPLIT") : "&" + mask, world.size());
  std::map<int, int> group_sizes;
  for (const int color : sweep.colors) ++group_sizes[color];
  const int smallest =
      std::ranges::min_element(group_sizes, {}, [](const auto& group) { return group.second; })->second;
  if (root_ >= smallest)
    throw InputError(fmt::format("--root (-r) is {}, but the last rank is {}", root_, smallest - 1));
  sweep.roots.resize(root_ < 0 ? smallest : 1);
  std::iota(sweep.roots.begin(), sweep.roots.end(), std::max(root_, 0));
}

}  // namespace assay::cli
