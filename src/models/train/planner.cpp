#include "models/train/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "models/decoder.hpp"
#include "models/train/traffic.hpp"
#include "models/train/trainer.hpp"

namespace assay::models {
namespace {

/// This many micro-batches for each stage keep a pipeline's bubble below a fifth.
constexpr int kMicroBatchesPerStage = 4;
constexpr int kMostAutomaticChunks = 8;

std::vector<int> divisors(int number) {
  std::vector<int> all;
  for (int divisor = 1; divisor <= number; ++divisor) {
    if (number % divisor == 0) all.push_back(divisor);
  }
  return all;
}

/// The request's job with each micro-batch that it allows, the largest first.
std::vector<TrainingJob> batch_choices(const JobRequest& request, int ranks) {
  const TrainingJob& asked = request.job;
  const int stages = asked.parallelism.pipeline;
  const int enough = stages > 1 ? kMicroBatchesPerStage * stages : 1;
  std::vector<TrainingJob> jobs;
  const auto add = [&](std::int64_t batch, std::int64_t accumulate) {
    if (std::max(batch, accumulate) > kMostMicroBatches || batch * accumulate * asked.length > kMostReplicaTokens)
      return;
    jobs.push_back(asked);
    jobs.back().batch = static_cast<int>(batch);
    jobs.back().accumulate = static_cast<int>(accumulate);
  };
  if (request.global_batch == 0) {
    const int accumulate = asked.accumulate > 0 ? asked.accumulate : enough;
    if (asked.batch > 0) add(asked.batch, accumulate);
    for (int batch = request.preferred_batch; asked.batch == 0 && batch > 0; batch /= 2) add(batch, accumulate);
    return jobs;
  }
  const int replicas = ranks / asked.parallelism.replica_ranks();
  const std::int64_t sequences = request.global_batch / replicas;
  const auto add_if_even = [&](std::int64_t batch) {
    if (batch == 0 || request.global_batch % (batch * replicas) != 0) return;
    if (asked.accumulate == 0 || asked.accumulate * batch == sequences) add(batch, sequences / batch);
  };
  if (asked.batch > 0 || asked.accumulate > 0) {
    add_if_even(asked.batch > 0 ? asked.batch : sequences / asked.accumulate);
    return jobs;
  }
  for (std::int64_t batch = std::clamp<std::int64_t>(sequences / enough, 1, request.preferred_batch); batch > 0;
       --batch)
    add_if_even(batch);
  return jobs;
}

std::string why_uneven(const JobRequest& request, int ranks) {
  const TrainingJob& job = request.job;
  const int replicas = ranks / job.parallelism.replica_ranks();
  const std::int64_t sequences = request.global_batch / replicas;
  if (request.global_batch == 0 || sequences > kMostMicroBatches || sequences * job.length > kMostReplicaTokens) {
    return fmt::format("a replica's step may have {} tokens and {} micro-batches at most", kMostReplicaTokens,
                       kMostMicroBatches);
  }
  return fmt::format("a global batch of {} does not divide among {} replicas{}{}", request.global_batch, replicas,
                     job.accumulate > 0 ? fmt::format(" x --accumulate {}", job.accumulate) : "",
                     job.batch > 0 ? fmt::format(" x --batch {}", job.batch) : "");
}

bool fits_into(const TrainingJob& job, const Cluster& cluster) {
  for (int stage = 0; stage < job.parallelism.pipeline; ++stage) {
    if (Trainer::bytes_needed(job, job.stage_layout(cluster.ranks(), stage)) > cluster.memory) return false;
  }
  return true;
}

/// Each micro-batch reads and writes the gradients of all the weights that the rank computes with, however few its
/// tokens.
double gradient_bytes(const TrainingJob& job, const ParallelLayout& layout) {
  Storage counter(job.type);
  const Decoder decoder(job.config, job.length, counter, layout);
  double weights = 0;
  for (const Bucket& bucket : decoder.buckets()) weights += static_cast<double>(bucket.size);
  return 2 * sizeof(float) * weights * job.accumulate;
}

/// Only the order of these estimates matters, so the rates are round figures for nodes of H100s. All transfers count in
/// full, as if none were hidden.
double seconds_per_token(const TrainingJob& job, const Cluster& cluster) {
  const double flops_per_second = job.fp8 ? 7e14 : 5e14;
  constexpr double kBytesPerSecondOfMemory = 3e12;
  constexpr double kBytesPerSecondWithinNode = 3e11;
  constexpr double kBytesPerSecondBetweenNodes = 4e10;
  const ParallelLayout layout = job.stage_layout(cluster.ranks(), busiest_stage(job, cluster.ranks()));
  double seconds = static_cast<double>(job.tokens_per_replica()) / (layout.tensor * layout.context) *
                   stage_flops_per_token(job, layout) * (job.recompute ? 4.0 / 3 : 1) / flops_per_second;
  seconds += gradient_bytes(job, layout) / kBytesPerSecondOfMemory;
  for (const LinkBytes& bytes : planned_traffic(job, layout, cluster.nodes))
    seconds += bytes.within_node / kBytesPerSecondWithinNode + bytes.between_nodes / kBytesPerSecondBetweenNodes;
  return seconds / (1 - pipeline_bubble(layout, job.accumulate)) /
         static_cast<double>(job.tokens_per_step(cluster.ranks()));
}

/// Keeps the fastest of the jobs that fit.
class Contest {
 public:
  explicit Contest(const Cluster& cluster) : cluster_(cluster) {}

  /// With every number of chunks that it leaves open and that gives all chunks as many layers.
  void enter(JobRequest request) {
    Parallelism& ways = request.job.parallelism;
    if (ways.chunks > 0) return enter_batches(request);
    for (ways.chunks = 1; ways.chunks <= kMostAutomaticChunks; ++ways.chunks) {
      if (ways.chunks == 1 || request.job.config.layers % (ways.pipeline * ways.chunks) == 0) enter_batches(request);
    }
  }

  std::optional<TrainingJob> winner;

 private:
  void enter_batches(const JobRequest& request) {
    if (!request.job.why_indivisible(cluster_.ranks()).empty()) return;
    const std::vector<TrainingJob> jobs = batch_choices(request, cluster_.ranks());
    if (jobs.empty() || (winner && seconds_per_token(jobs.front(), cluster_) >= seconds_)) return;
    if (!fits_into(jobs.back(), cluster_)) return;
    const TrainingJob& job = *std::ranges::find_if(jobs, [&](const auto& each) { return fits_into(each, cluster_); });
    const double seconds = seconds_per_token(job, cluster_);
    if (winner && seconds >= seconds_) return;
    winner = job;
    seconds_ = seconds;
  }

  const Cluster& cluster_;
  double seconds_ = 0;
};

std::vector<Parallelism> all_layouts(const DecoderConfig& config, const Cluster& cluster) {
  const int ranks = cluster.ranks();
  std::vector<Parallelism> all;
  for (const int tensor : divisors(std::gcd(ranks, config.heads.keys))) {
    if (!cluster.keeps_within_nodes(tensor)) continue;
    for (const int context : divisors(std::gcd(ranks, config.heads.queries) / tensor)) {
      for (const int pipeline : divisors(ranks / (tensor * context))) {
        for (const int experts : divisors(std::gcd(ranks / pipeline, std::max(config.experts, 1)))) {
          for (const bool shard : {false, true}) all.push_back({tensor, context, pipeline, 0, experts, shard});
        }
      }
    }
  }
  return all;
}

}  // namespace

Cluster Cluster::uniform(int ranks, int ranks_per_node, std::int64_t memory) {
  Cluster cluster{std::vector<int>(ranks), memory};
  for (int rank = 0; rank < ranks; ++rank) cluster.nodes[rank] = rank / ranks_per_node;
  return cluster;
}

bool Cluster::keeps_within_nodes(int tensor) const {
  for (int rank = 0; rank < ranks(); ++rank) {
    if (nodes[rank] != nodes[rank - rank % tensor]) return false;
  }
  return true;
}

PlannedJob plan_as_requested(const JobRequest& request, const Cluster& cluster) {
  JobRequest simplest = request;
  simplest.job.parallelism.chunks = std::max(request.job.parallelism.chunks, 1);
  if (std::string why = simplest.job.why_indivisible(cluster.ranks()); !why.empty()) return {simplest.job, why};
  const std::vector<TrainingJob> jobs = batch_choices(simplest, cluster.ranks());
  if (jobs.empty()) return {simplest.job, why_uneven(request, cluster.ranks())};
  Contest contest(cluster);
  contest.enter(request);
  return {.job = contest.winner.value_or(jobs.back()), .fits = contest.winner.has_value()};
}

std::optional<TrainingJob> plan_best_layout(const JobRequest& request, const Cluster& cluster) {
  constexpr int kLeastBytesPerWeight = 16;
  if (parameter_count(request.job.config) / cluster.ranks() * kLeastBytesPerWeight > cluster.memory) return {};
  const std::vector<Parallelism> layouts = all_layouts(request.job.config, cluster);
  for (const Cluster& room : {cluster.with_reserve(), cluster}) {
    Contest contest(room);
    JobRequest candidate = request;
    for (const bool recompute : {false, true}) {
      if (request.job.recompute && !recompute) continue;
      candidate.job.recompute = recompute;
      for (const Parallelism& layout : layouts) {
        candidate.job.parallelism = layout;
        contest.enter(candidate);
      }
    }
    if (contest.winner) return contest.winner;
  }
  return {};
}

}  // namespace assay::models
