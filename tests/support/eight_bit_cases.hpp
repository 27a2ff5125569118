// Whole models in FP8 and INT8 against the same in more bits, for both backends.
#pragma once

#include <fmt/core.h>

#include "tests/support/layout_cases.hpp"
#include "tests/support/model_cases.hpp"

namespace assay::test {

/// A rounding to E4M3 is off by 2.7% in the root mean square, and one to E5M2 by 5.3%. They add up in squares, over the
/// 8 products of two layers for an output, and the 16 of four layers for a gradient.
inline constexpr double kFp8OutputError = 0.1;
inline constexpr double kFp8GradientError = 0.25;

/// The last output of a model with random weights. Every query must give the same bits.
inline std::vector<float> last_output(device::Device& device, const models::Model& model) {
  models::Server server(device, model);
  server.runtime().kernels().tuning.measures = true;
  const std::uint64_t digest = server.warm_up().digest;
  server.submit();
  EXPECT_EQ(server.collect().digest, digest);
  const models::Tensor output = server.network().outputs().back();
  return server.runtime().download(output.data, output.type, models::element_count(output.shape));
}

inline double error_of_8_bits(device::Device& device, models::Model model) {
  model.in_8_bits = true;
  const std::vector<float> got = last_output(device, model);
  model.in_8_bits = false;
  const std::vector<float> in_16_bits = last_output(device, model);
  model.type = DataType::kFloat;
  const std::vector<float> wanted = last_output(device, model);
  EXPECT_GT(relative_error(got, wanted), relative_error(in_16_bits, wanted)) << "it has more than 8 bits";
  return relative_error(got, wanted);
}

inline void expect_inference_in_int8(device::Device& device) {
  const TinyModel resnet("resnet");
  for (const int side : {18, 33})
    EXPECT_LT(error_of_8_bits(device, {resnet.config, resnet.weights, DataType::kHalf, {8, side}}), 0.03) << side;
}

/// The last logits of the sequences that FP8 continues with the same tokens, which most must be.
inline void expect_decoding_in_fp8(device::Device& device, const models::DecoderConfig& config, int batch) {
  constexpr int kNewTokens = 3;
  const Generated wanted(device, {config, {}, DataType::kFloat, {batch, 5, kNewTokens}});
  const Generated got(device, {config, {}, DataType::kBfloat16, {batch, 5, kNewTokens}, true});
  int same = 0;
  for (int sequence = 0; sequence < std::ssize(wanted.logits); ++sequence) {
    const auto earlier = [&](const Generated& text) {
      return std::span(text.tokens).subspan(sequence * kNewTokens, kNewTokens - 1);
    };
    if (!std::ranges::equal(earlier(got), earlier(wanted))) continue;
    ++same;
    EXPECT_LT(relative_error(got.logits[sequence], wanted.logits[sequence]), kFp8OutputError) << "batch " << batch;
  }
  EXPECT_GE(2 * same, std::ssize(wanted.logits)) << "batch " << batch;
}

inline void expect_inference_in_fp8(device::Device& device) {
  const models::BertConfig bert{.vocabulary = 99, .hidden = 128, .layers = 2, .heads = 4, .intermediate = 272};
  EXPECT_LT(error_of_8_bits(device, {bert, {}, DataType::kHalf, {.batch = 3, .length = 21, .min_length = 4}}),
            kFp8OutputError);
  models::DecoderConfig decoder = small_job(Family::kTiedWithBias, 1).config;
  decoder.layers = 2;
  decoder.hidden = decoder.intermediate = 272;
  for (const models::Query& query : {models::Query{1, 1, 1}, {3, 1, 1}, {5, 11, 1}}) {
    EXPECT_LT(error_of_8_bits(device, {decoder, {}, DataType::kBfloat16, query}), kFp8OutputError) << query.batch;
  }
  decoder.layers = 1;
  decoder.intermediate = 8720;  // On a GPU, several warps share such a row, in more than one turn.
  for (const int batch : {1, 4, 6}) expect_decoding_in_fp8(device, decoder, batch);
}

inline models::TrainingJob in_fp8(models::TrainingJob job) {
  job.type = DataType::kBfloat16;
  job.fp8 = true;
  return job;
}

/// The step of all ranks of world().
inline models::TrainingJob on_one_rank(models::TrainingJob job) {
  job.batch = static_cast<int>(job.global_batch(world().size()));
  job.accumulate = 1;
  job.parallelism = {};
  return job;
}

/// However the ranks of world() divide the job. The second step has the scales of the first.
inline void expect_fp8_gradients(const models::TrainingJob& exact) {
  const models::TrainingJob job = in_fp8(exact);
  const models::TrainingJob whole = on_one_rank(exact);
  const auto solo = cluster::make_solo_collectives();
  models::Trainer alone(world().device(), *solo, whole);
  models::Trainer trainer(world().device(), world().collectives(), job);
  trainer.tune();
  for (int step = 0; step < 2; ++step) {
    const double loss = mean_loss({alone.step(0)}, whole);
    EXPECT_NEAR(mean_loss(step_together(world(), trainer, 0), job), loss, 1e-2 * loss) << "step " << step;
    if (step == 0) expect_gradients(trainer, whole_gradients(alone), 1, kFp8GradientError);
  }
  EXPECT_EQ(diverged_ranks(world().all_gather_value(trainer.digests()), job), std::vector<int>{});
}

/// Wide enough for the errors of a vector to average out. All experts are chosen, since a rounding could change the
/// choice among them.
inline models::TrainingJob smooth_job(Family family, int sequences) {
  models::TrainingJob job = small_job(family, sequences);
  job.config.layers = 4;
  job.config.hidden = job.config.intermediate = 128;
  job.config.chosen_experts = job.config.experts;
  return job;
}

inline std::vector<models::TrainingJob> jobs_for_four() {
  std::vector<models::TrainingJob> jobs;
  for (const auto& [family, ways] : std::initializer_list<std::pair<Family, models::Parallelism>>{
           {Family::kTiedWithBias, {.tensor = 2, .context = 2}},
           {Family::kUntied, {.pipeline = 2, .chunks = 2, .shard = true}},
           {Family::kMixture, {.tensor = 2, .experts = 2}}}) {
    models::TrainingJob& job = jobs.emplace_back(smooth_job(family, 2));
    job.parallelism = ways;
    job.accumulate = 2;
    job.recompute = ways.shard;
  }
  return jobs;
}

inline void expect_fp8_gradients_from_four() {
  for (const models::TrainingJob& job : jobs_for_four()) expect_fp8_gradients(job);
}

/// Random text has nothing to learn but itself, so the steps go round a few batches. The mean loss of each round must
/// be within 2% of the whole fall. A deep model amplifies any rounding, so that its single runs scatter by as much. It
/// takes the mean of several, on different texts.
inline void expect_fp8_to_follow_bf16(device::Device& device, models::TrainingJob job, int runs = 1) {
  constexpr int kSteps = 200;
  constexpr int kBatches = 20;
  job.type = DataType::kBfloat16;
  const auto solo = cluster::make_solo_collectives();
  const auto rounds_of = [&](const models::TrainingJob& trained) {
    std::vector<double> rounds(kSteps / kBatches);
    for (int run = 0; run < runs; ++run) {
      models::Trainer trainer(device, *solo, trained);
      for (int step = 0; step < kSteps; ++step)
        rounds[step / kBatches] +=
            mean_loss({trainer.step(run * kBatches + step % kBatches)}, trained) / (kBatches * runs);
    }
    return rounds;
  };
  const std::vector<double> wanted = rounds_of(job);
  const std::vector<double> got = rounds_of(in_fp8(job));
  EXPECT_LT(wanted.back(), wanted.front() - 1) << "there is no curve to follow";
  for (std::size_t round = 0; round < wanted.size(); ++round) {
    fmt::print("steps to {:3}: loss {:.4f} in BF16, {:.4f} in FP8\n", (round + 1) * kBatches, wanted[round],
               got[round]);
    EXPECT_NEAR(got[round], wanted[round], 0.02 * (wanted.front() - wanted.back()));
  }
}

}  // namespace assay::test
