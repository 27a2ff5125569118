// The tests of `assay check` and the loads of `assay burn`.
#include <algorithm>
#include <array>
#include <cmath>

#include "device/specification.hpp"
#include "health/inspections.hpp"
#include "health/loads/factories.hpp"
#include "health/rules.hpp"

namespace assay::health {
namespace {

using device::Specification;
using kernels::Arithmetic;

const Specification* model_of(const RankFacts& facts) {
  return device::find_specification(facts.placement.device.name);
}

Target share_of(double specification, double share) {
  return specification > 0 ? Target{specification, share * specification} : Target{};
}

/// The shares of the specification are those that an H100 SXM reaches, in a burst and sustained.
template <double Specification::* kRate, int kBurstPercent, int kSustainedPercent>
Target arithmetic_target(const RankFacts& facts, int /*ranks*/, bool sustained) {
  constexpr double kIfPowerLimited = 0.75;
  const Specification* model = model_of(facts);
  if (model == nullptr) return {};
  return share_of(model->*kRate, (sustained ? kSustainedPercent : kBurstPercent) / 100.0 *
                                     (model->power_limited ? kIfPowerLimited : 1));
}

Target memory_target(const RankFacts& facts, int /*ranks*/, bool /*sustained*/) {
  return model_of(facts) == nullptr ? Target{} : share_of(model_of(facts)->memory_gbs, 0.9);
}

/// A GB200 copies at about 330 GB/s beside its own CPU, and at 115 across the sockets.
Target host_target(const RankFacts& facts, int /*ranks*/, bool /*sustained*/) {
  const Specification* model = model_of(facts);
  if (model == nullptr) return {};
  return model->c2c_gbs > 0 ? share_of(model->c2c_gbs, 0.4) : share_of(facts.pcie_gbs, 0.67);
}

/// Only behind a switch does every pair have all of a GPU's links.
Target nvlink_target(const RankFacts& facts, int /*ranks*/, bool /*sustained*/) {
  return model_of(facts) == nullptr || !facts.on_nvswitch ? Target{} : share_of(model_of(facts)->nvlink_gbs, 0.65);
}

/// One GPU's part of its node's active ports, as far as its PCIe link carries it.
double port_gbs_per_gpu(const RankFacts& facts) {
  const double gbs = facts.all_ports_gbits / 8 / std::max({facts.gpus_on_bus, facts.gpus_listed, facts.ranks_in_node});
  return facts.pcie_gbs > 0 ? std::min(gbs, facts.pcie_gbs) : gbs;
}

Target adapter_target(const RankFacts& facts, int /*ranks*/, bool /*sustained*/) {
  return share_of(port_gbs_per_gpu(facts), 0.5);
}

/// With NVLink within the nodes, NCCL uses the ports of all their ranks at once. Without, all data passes through each
/// GPU's PCIe link. Half of that rate is expected, and a latency for each level of the tree, up and down:
///   time = 2 bytes / (rate / 2) + 2 log2(nodes) latency.
Target fabric_target(const RankFacts& facts, int /*ranks*/, bool /*sustained*/) {
  constexpr double kLatencySeconds = 50e-6;
  constexpr double kLeastGbsOfALink = 25;
  const Specification* model = model_of(facts);
  double nvlink_gbs = facts.on_nvswitch ? kLeastGbsOfALink * facts.nvlinks_active : 0;
  if (model != nullptr && facts.nvlinks_active > 0) nvlink_gbs = model->nvlink_gbs;
  double gbs = std::min(facts.fastest_port_gbits / 8, facts.pcie_gbs > 0 ? facts.pcie_gbs : kUnknown);
  if (nvlink_gbs > 0) gbs = std::min(facts.ranks_in_node * port_gbs_per_gpu(facts), nvlink_gbs);
  if (gbs == 0) return {};
  const double gigabytes = 2e-9 * kAllReduceBytes;
  return {gbs, gigabytes / (gigabytes / (gbs / 2) + 2 * std::log2(facts.nodes) * kLatencySeconds)};
}

/// A short LU is bound by its panels. Over several GPUs it is bound by latencies that no data sheet gives.
Target lu_target(const RankFacts& facts, int ranks, bool sustained) {
  const Target product = arithmetic_target<&Specification::fp64, 45, 65>(facts, ranks, sustained);
  return ranks == 1 ? product : Target{.specification = ranks * product.specification};
}

template <Arithmetic kArithmetic>
std::unique_ptr<Load> make_product(LoadContext& context) {
  return make_product_load(context, kArithmetic);
}

struct InspectionParts {
  decltype(Test::read) read = nullptr;
  decltype(Test::compare) compare = nullptr;
  decltype(Test::run) run = inspect_each_gpu;
  bool judges_whole_run = false;
};

constexpr Test inspection(const char* name, const char* summary, Scope scope, const InspectionParts& parts) {
  return {.name = name,
          .summary = summary,
          .scope = scope,
          .quick_seconds = kInstant,
          .deep_seconds = kInstant,
          .burn_share = kInstant,
          .in_network_mode = true,
          .run = parts.run,
          .judges_whole_run = parts.judges_whole_run,
          .read = parts.read,
          .compare = parts.compare,
          .in_passive_mode = true};
}

/// A load without an expected value, whose rate also depends on what else the host does.
constexpr Test host_bound(const char* name, const char* summary, const char* unit, Scope scope,
                          std::unique_ptr<Load> (*make)(LoadContext&)) {
  return {.name = name,
          .summary = summary,
          .unit = unit,
          .scope = scope,
          .deep_seconds = 3,
          .make = make,
          .tolerance_factor = 3,
          .shares_bus = scope == Scope::kGpu,
          .is_optional_in_baseline = true};
}

constexpr Test cpu_bound(const char* name, const char* summary, const char* unit, Scope scope,
                         std::unique_ptr<Load> (*make)(LoadContext&)) {
  Test test = host_bound(name, summary, unit, scope, make);
  test.only_warns_among_peers = true;
  return test;
}

/// The nodes may share the folder, so their rates say little about each other.
template <bool kTimesReading>
constexpr Test storage(const char* name, const char* summary) {
  return {.name = name,
          .summary = summary,
          .unit = "GB/s",
          .scope = Scope::kNode,
          .quick_seconds = 0.1,
          .deep_seconds = 15,
          .make = [](LoadContext& context) { return make_storage_load(context, kTimesReading); },
          .tolerance_factor = 0,
          .needs_folder = true};
}

template <Arithmetic kArithmetic, double Specification::* kRate, int kBurstPercent, int kSustainedPercent>
constexpr Test product(const char* name, const char* summary, double burn_share) {
  return {.name = name,
          .summary = summary,
          .unit = "TFLOPS",
          .quick_seconds = 0.2,
          .deep_seconds = 40,
          .burn_share = burn_share,
          .make = make_product<kArithmetic>,
          .target = arithmetic_target<kRate, kBurstPercent, kSustainedPercent>};
}

constexpr Test host_transfer(const char* name, const char* summary, std::unique_ptr<Load> (*make)(LoadContext&)) {
  return {.name = name,
          .summary = summary,
          .unit = "GB/s",
          .quick_seconds = 0.1,
          .deep_seconds = 10,
          .burn_share = 0.05,
          .make = make,
          .target = host_target,
          .tolerance_factor = 2.5,
          .shares_bus = true};
}

constexpr Test model(const char* name, const char* summary, const char* unit,
                     std::unique_ptr<Load> (*make)(LoadContext&), double burn_share, Scope scope = Scope::kGpu) {
  return {.name = name,
          .summary = summary,
          .unit = unit,
          .scope = scope,
          .deep_seconds = 10,
          .burn_share = burn_share,
          .burn_every = 6,
          .make = make,
          .tolerance_factor = 1.5};
}

// Loads that draw little power alternate with those that draw much, and have a small share of a burn-in.
constexpr auto kTests = std::to_array<Test>({
    inspection("gpus", "each node has all its GPUs, and a rank for each", Scope::kNode,
               {.compare = compare_listed_gpus, .run = inspect_gpu_counts}),
    inspection("state", "ECC, row remapping, NVLinks, network ports, power limit, other processes", Scope::kGpu,
               {.read = read_state, .compare = judge_wiring}),
    inspection("kernel-log", "Xid and SXid errors from before the run", Scope::kGpu, {.read = read_logged_errors}),
    inspection("drift", "the driver, firmware and settings are those of the peers", Scope::kGpu,
               {.compare = judge_settings}),
    {.name = "bandwidth",
     .summary = "copies within the device's memory, read plus write",
     .unit = "GB/s",
     .quick_seconds = 0.1,
     .deep_seconds = 20,
     .burn_share = 0.3,
     .make = make_bandwidth_load,
     .target = memory_target},
    product<Arithmetic::kFp16, &Specification::fp16, 76, 66>("gemm-fp16", "matrix products in FP16", 5),
    host_transfer("host-to-device", "copies from pinned host memory", make_upload_load),
    product<Arithmetic::kBf16, &Specification::fp16, 78, 68>("gemm-bf16", "matrix products in BF16", 5),
    host_transfer("device-to-host", "copies to pinned host memory", make_download_load),
    product<Arithmetic::kFp8, &Specification::fp8, 70, 62>("gemm-fp8", "matrix products in FP8", 3),
    {.name = "memory",
     .summary = "patterns and their complements over most of the memory",
     .unit = "GB/s",
     .quick_seconds = 0.4,
     .deep_seconds = 90,
     .burn_share = 0.6,
     .make = make_pattern_load,
     .tolerance_factor = 0},
    product<Arithmetic::kTf32, &Specification::tf32, 80, 68>("gemm-tf32", "matrix products in TF32", 3),
    product<Arithmetic::kFp32, &Specification::fp32, 76, 74>("gemm-fp32", "matrix products in FP32", 2),
    product<Arithmetic::kFp64, &Specification::fp64, 86, 80>("gemm-fp64", "matrix products in FP64", 2),
    {.name = "gemm-int8",
     .summary = "matrix products in INT8",
     .unit = "TOPS",
     .deep_seconds = 20,
     .burn_share = 2,
     .make = make_product<Arithmetic::kInt8>,
     .is_optional_in_baseline = true},
    {.name = "corruption",
     .summary = "seeded work in all units gives the same bits on every repeat and every peer",
     .unit = "rounds/s",
     .quick_seconds = 0.3,
     .deep_seconds = 90,
     .burn_share = 1,
     .make = make_corruption_load,
     .tolerance_factor = 0},
    {.name = "dft",
     .summary = "a DFT calculation against its known energy",
     .unit = "molecules/s",
     .quick_seconds = 0.05,
     .deep_seconds = 15,
     .burn_share = 0.1,
     .make = make_dft_load,
     .tolerance_factor = 0},
    model("resnet50", "ResNet-50 inference on random weights", "images/s", make_resnet_load, 0.25),
    model("bert", "BERT-base inference on random weights", "sequences/s", make_bert_load, 0.25),
    model("llm", "text generation in the shape of Qwen2.5-0.5B", "tokens/s", make_language_load, 0.05),
    model("train-node", "training steps of that model within each node", "tokens/s", make_training_load, 0.4,
          Scope::kNode),
    {.name = "power-pulse",
     .summary = "a node's GPUs go from idle to full load and back, all at the same moment",
     .unit = "TFLOPS",
     .scope = Scope::kNode,
     .deep_seconds = 30,
     .burn_share = 0.3,
     .make = make_pulse_load,
     .tolerance_factor = 0},
    host_bound("kernel-to-host", "a kernel writes to pinned host memory", "GB/s", Scope::kGpu,
               [](LoadContext& context) { return make_kernel_transfer_load(context, false); }),
    host_bound("kernel-from-host", "a kernel reads pinned host memory", "GB/s", Scope::kGpu,
               [](LoadContext& context) { return make_kernel_transfer_load(context, true); }),
    host_bound("node-to-host", "all of a node's GPUs copy to the host at once", "GB/s", Scope::kNode,
               make_node_download_load),
    cpu_bound("cpu-memory", "copies within the host's memory, read plus write", "GB/s", Scope::kNode,
              make_host_memory_load),
    storage<false>("storage-write", "all of a node's ranks write to --folder"),
    storage<true>("storage-read", "all of a node's ranks read from --folder"),
    cpu_bound("latency-launch", "starting a small kernel and waiting for it", "calls/ms", Scope::kGpu,
              make_round_trip_load),
    cpu_bound("latency-node", "all-reduce of 16 bytes within each node", "calls/ms", Scope::kNode,
              make_collective_latency_load),
    cpu_bound("latency-all", "all-reduce of 16 bytes across all nodes", "calls/ms", Scope::kCluster,
              make_collective_latency_load),
    {.name = "overlap",
     .summary = "matrix products while the node's GPUs run all-gathers",
     .unit = "TFLOPS",
     .scope = Scope::kNode,
     .deep_seconds = 10,
     .make = make_overlap_load,
     .tolerance_factor = 1.5,
     .is_optional_in_baseline = true},
    {.name = "peer",
     .summary = "copies between each pair of a node's GPUs, both ways at once",
     .unit = "GB/s",
     .quick_seconds = kInstant,
     .deep_seconds = kInstant,
     .burn_share = kInstant,
     .target = nvlink_target,
     .tolerance_factor = 2,
     .run = inspect_peer_copies},
    {.name = "all-reduce-node",
     .summary = "all-reduce within each node, as bus bandwidth",
     .unit = "GB/s",
     .scope = Scope::kNode,
     .quick_seconds = 0.1,
     .deep_seconds = 15,
     .burn_share = 0.2,
     .make = make_all_reduce_load,
     .target = nvlink_target},
    {.name = "lu-node",
     .summary = "HPL's LU within each node",
     .unit = "TFLOPS",
     .scope = Scope::kNode,
     .quick_seconds = 0.1,
     .deep_seconds = 30,
     .burn_share = 0.5,
     .make = make_lu_load,
     .target = lu_target,
     .tolerance_factor = 1.5},
    {.name = "lu-emulated",
     .summary = "the LU within each node, with its update emulated in INT8; no TOP500 result",
     .unit = "TFLOPS",
     .scope = Scope::kNode,
     .deep_seconds = 20,
     .burn_share = 0.5,
     .make = make_emulated_lu_load,
     .tolerance_factor = 1.5,
     .is_optional_in_baseline = true},
    {.name = "all-reduce-all",
     .summary = "all-reduce across all nodes, as bus bandwidth",
     .unit = "GB/s",
     .scope = Scope::kCluster,
     .quick_seconds = 0.1,
     .deep_seconds = 15,
     .burn_share = 0.2,
     .make = make_all_reduce_load,
     .target = fabric_target,
     .tolerance_factor = 1.5},
    {.name = "lu-all",
     .summary = "HPL's LU across all nodes",
     .unit = "TFLOPS",
     .scope = Scope::kCluster,
     .quick_seconds = 0.1,
     .deep_seconds = 30,
     .burn_share = 0.5,
     .make = make_lu_load,
     .tolerance_factor = 1.5},
    model("train-all", "training steps across all nodes", "tokens/s", make_training_load, 0.4, Scope::kCluster),
    {.name = "pairs",
     .summary = "NCCL between pairs of ranks, to name a slow node, GPU or link",
     .unit = "GB/s",
     .deep_seconds = kInstant,
     .tolerance_factor = 0,
     .run = inspect_pairs},
    {.name = "network",
     .summary = "each network adapter with its GPU: NCCL between a node's GPUs, forced over the network",
     .unit = "GB/s",
     .in_network_mode = true,
     .target = adapter_target,
     .tolerance_factor = 2.5,
     .run = inspect_network},
    inspection("pcie", "the link's width and generation under load, ACS and the IOMMU", Scope::kGpu,
               {.read = read_pcie, .judges_whole_run = true}),
    inspection("counters", "PCIe replays and NVLink errors, and their growth during the run", Scope::kGpu,
               {.read = read_counters, .judges_whole_run = true}),
    inspection("sensors", "throttling, temperature, new ECC errors, Xid events and link losses during the run",
               Scope::kGpu, {.read = read_sensors, .run = inspect_sensors, .judges_whole_run = true}),
});

}  // namespace

#ifndef ASSAY_WITH_DFT
std::unique_ptr<Load> make_dft_load(LoadContext& /*context*/) { throw Unavailable("this build leaves DFT out"); }
#endif

std::span<const Test> all_tests() { return kTests; }

}  // namespace assay::health
