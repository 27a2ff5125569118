#include "models/layers.hpp"
#include "models/train/arithmetic_check.hpp"
#include "tests/support/layout_cases.hpp"
#include "tests/support/model_cases.hpp"
#include "tests/support/quantisation_cases.hpp"

namespace assay::models {
namespace {

using test::kPrecisions;

TEST(GpuModels, EncodersGivePyTorchsOutputs) {
  for (const char* name : {"resnet", "bert"}) test::expect_pytorchs_outputs(test::gpu(), name);
}

TEST(GpuModels, PaddingChangesNothingInBert) { test::expect_padding_to_change_nothing(test::gpu()); }

TEST(GpuModels, DecodersWritePyTorchsTextWithEveryKernel) {
  for (const DataType type : kPrecisions) {
    for (const int batch : {4, 80})
      test::expect_pytorchs_text(test::gpu(), batch == 4 ? "llama" : "qwen2", type, batch);
  }
  for (const DataType type : {DataType::kFloat, DataType::kBfloat16})
    test::expect_pytorchs_text(test::gpu(), "qwen2", type, 1);
}

/// Rows that several warps share, in more than one turn, and more cache entries than the threads fetch ahead.
TEST(GpuModels, AWideDecoderWithALongPromptMatchesTheCpu) {
  const DecoderConfig config{.vocabulary = 1001,
                             .hidden = 1160,
                             .intermediate = 8712,
                             .layers = 1,
                             .heads = {6, 2, 96},
                             .positions = 512,
                             .rope_theta = 1e4,
                             .epsilon = 1e-5F,
                             .tied = false,
                             .qkv_bias = true};
  for (const int batch : {1, 3}) {
    std::vector<std::vector<float>> logits;
    for (device::Device* device : {&test::cpu(), &test::gpu()}) {
      Server server(*device, {config, {}, DataType::kFloat, {batch, 150, 3}});
      server.warm_up();
      const Tensor output = server.network().outputs().back();
      logits.push_back(server.runtime().download(output.data, output.type, element_count(output.shape)));
    }
    EXPECT_LT(test::relative_error(logits[1], logits[0]), test::tolerance(DataType::kFloat));
  }
}

std::vector<float> one_projected_row(device::Device& device, int inputs, int outputs, bool gated) {
  test::Workbench bench(device, DataType::kBfloat16);
  const ops::Projection op{.in = bench.random(inputs),
                           .norm_weight = gated ? bench.random(inputs) : nullptr,
                           .epsilon = 1e-5F,
                           .weight = bench.random(std::int64_t{inputs} * outputs),
                           .bias = bench.random(outputs),
                           .residual = gated ? nullptr : bench.random(outputs),
                           .out = bench.random(outputs),
                           .gated = gated ? bench.random(outputs) : nullptr,
                           .rows = 1,
                           .inputs = inputs,
                           .outputs = outputs};
  project(bench.runtime, op, {.values = bench.random(inputs)});
  return bench.runtime.download(gated ? op.gated : op.out, DataType::kBfloat16, gated ? outputs / 2 : outputs);
}

/// On Hopper, those of a narrow model wait in shared memory, with one, two and four warps to a row.
TEST(GpuModels, EachOutputOfOneRowInBf16MatchesTheCpu) {
  for (const auto& [inputs, outputs] :
       {std::pair{8, 16}, {896, 9728}, {1160, 1008}, {2056, 1008}, {4864, 896}, {576, 24016}, {5128, 400}}) {
    for (const bool gated : {false, true}) {
      const std::vector<float> wanted = one_projected_row(test::cpu(), inputs, outputs, gated);
      const std::vector<float> got = one_projected_row(test::gpu(), inputs, outputs, gated);
      const double usual = gated ? 2 * inputs : std::sqrt(inputs);
      for (std::size_t n = 0; n < wanted.size(); ++n)
        ASSERT_NEAR(got[n], wanted[n], 0.02 * (usual + std::fabs(wanted[n])))
            << inputs << " x " << outputs << " at " << n;
    }
  }
}

TEST(GpuModels, FourRanksWriteTheTextOfOneThroughNccl) {
  if (test::ran_on_ranks({.ranks = 4})) return;
  test::expect_one_ranks_text_from_all();
}

TEST(GpuModels, TheDigestIsTheCpusAndSeesANan) {
  for (const DataType type : kPrecisions) {
    std::vector<std::uint64_t> values;
    for (device::Device* device : {&test::cpu(), &test::gpu()}) {
      Storage storage(type, *device);
      Runtime runtime(*device, type);
      const Tensor tensor{"", type, {100003}, storage.take(100003)};
      runtime.run(ops::Randomise{tensor.data, 100003, 1, {0, 1}});
      Digest digest(*device);
      for (const float value : {1.0F, NAN}) {
        runtime.upload(runtime.at(tensor.data, 77777), &value, DataType::kFloat, 1);
        digest.queue(runtime, {tensor});
        runtime.stream().synchronize();
        EXPECT_EQ(digest.finite(), value == 1);
        if (value == 1) values.push_back(digest.value());
      }
    }
    EXPECT_EQ(values[0], values[1]);
  }
}

TEST(GpuTraining, DenseAndExpertModelsHavePyTorchsLossesAndGradients) {
  for (const char* name : {"qwen2", "mixtral"}) test::expect_pytorchs_training_on_one_rank(name);
}

/// Large enough for the kernels of real models, and for two batches of logits.
TEST(GpuTraining, Bf16GradientsFollowThoseOfFp32AtARealSize) {
  TrainingJob job{.config = find_decoder("qwen2.5-0.5b"), .batch = 5, .length = 2048};
  job.config.layers = 2;
  job.config.vocabulary = 20001;
  Trainer exact(test::gpu(), test::world().collectives(), job);
  job.type = DataType::kBfloat16;
  Trainer fast(test::gpu(), test::world().collectives(), job);
  fast.tune();
  EXPECT_NEAR(fast.step(0).loss_sum / exact.step(0).loss_sum, 1, 1e-3);
  for (int bucket = 0; bucket < std::ssize(exact.decoder().buckets()); ++bucket) {
    for (const Parameter& parameter : exact.decoder().buckets()[bucket].block.parameters()) {
      const auto gradient = [&](Trainer& trainer) {
        return trainer.runtime().download(trainer.gradients().of({bucket, parameter.offset}), DataType::kFloat,
                                          element_count(parameter.shape));
      };
      EXPECT_LT(test::relative_error(gradient(fast), gradient(exact)), 2 * test::tolerance(job.type)) << parameter.name;
    }
  }
}

TEST(GpuTraining, FourRanksGiveTheLossesOfOneThroughNccl) {
  if (test::ran_on_ranks({.ranks = 4})) return;
  test::expect_one_ranks_losses_from_four();
}

/// The results of the operations that only parallel layouts and clipping use.
std::vector<std::vector<float>> results_of_layout_operations(device::Device& device, DataType type) {
  constexpr int kRows = 37;
  constexpr ops::Heads kHeads{8, 2, 16};
  constexpr int kWidth = 9216;
  constexpr std::int64_t kCount = std::int64_t{kRows} * kWidth;
  constexpr ops::Range kHeld{10, 25};
  Storage storage(type, device);
  Runtime runtime(device, type);
  void* in = storage.take(kCount);
  void* out = storage.take(kCount);
  auto* floats = storage.take_as<float>(kCount);
  auto* sums = storage.take_as<float>(ops::SumOfSquares::kSums);
  auto* tokens = storage.take_as<std::int32_t>(kRows);
  std::vector<std::vector<float>> results;
  const auto keep = [&](const ops::Operation& operation, const void* data, std::int64_t count, DataType of) {
    runtime.run(operation);
    results.push_back(runtime.download(data, of, count));
  };
  runtime.run(ops::Randomise{in, kCount, 1, {0, 1}});
  runtime.run(ops::Convert{in, type, floats, DataType::kFloat, kCount});
  runtime.stream().zero(sums, ops::SumOfSquares::kSums * size_of(DataType::kFloat));
  runtime.upload_as_is(tokens, random_tokens(0, kRows, 50));
  keep(ops::GatherPart{in, tokens, out, kRows, kWidth, kHeld}, out, kCount, type);
  keep(ops::Add{in, out, kCount}, out, kCount, type);
  keep(ops::ScatterAddPart{in, tokens, floats, kRows, kWidth, kHeld}, floats, kCount, DataType::kFloat);
  keep(ops::Add{floats + kWidth, floats, kWidth, true}, floats, kWidth, DataType::kFloat);
  keep(ops::SumOfSquares{floats, kCount, sums}, sums, ops::SumOfSquares::kSums, DataType::kFloat);
  keep(ops::SplitHeads{in, out, kRows, kHeads, 4}, out, 4 * kRows * kHeads.part(4).width(), type);
  keep(ops::JoinHeads{in, out, kRows, kHeads, 4}, out, kRows * kHeads.width(), type);
  keep(ops::LogSumPart{in, tokens, sums, kRows, kWidth, {0, 20}}, sums, 2 * kRows, DataType::kFloat);
  keep(ops::LogSumPart{in, tokens, sums + 2 * kRows, kRows, kWidth, {20, 9001}}, sums, 4 * kRows, DataType::kFloat);
  keep(ops::CrossEntropyPart{in, tokens, sums, floats, kRows, kWidth, {20, 9001}, 2, 256}, in, kCount, type);
  results.push_back(runtime.download(floats, DataType::kFloat, kRows));
  return results;
}

TEST(GpuLayouts, OperationsMatchTheCpu) {
  for (const DataType type : kPrecisions) {
    const auto wanted = results_of_layout_operations(test::cpu(), type);
    const auto got = results_of_layout_operations(test::gpu(), type);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      EXPECT_LT(test::relative_error(got[i], wanted[i]), test::tolerance(type)) << i << " in " << precision_name(type);
  }
}

TEST(GpuLayouts, TheArithmeticCheckRepeatsItsBits) {
  for (const DataType type : kPrecisions) {
    const TrainingJob job{.config = find_decoder("llama3.1-8b"), .type = type, .length = 2048};
    ArithmeticCheck one(test::gpu(), job);
    ArithmeticCheck another(test::gpu(), job);
    const std::uint64_t first = one.run();
    for (int repeat = 0; repeat < 5; ++repeat) EXPECT_EQ(another.run(), first) << precision_name(type);
  }
}

TEST(GpuLayouts, FourRanksGiveTheResultsOfOneThroughNccl) {
  if (test::ran_on_ranks({.ranks = 4})) return;
  test::expect_one_ranks_results_from_four();
}

}  // namespace
}  // namespace assay::models
