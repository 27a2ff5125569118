#include "kernels/cuda/models/own_kernels.hpp"
#include "models/train/arithmetic_check.hpp"
#include "tests/support/eight_bit_cases.hpp"
#include "tests/support/quantisation_cases.hpp"

namespace assay::models {
namespace {

template <DataType kType>
class GpuWith : public testing::Test {
 protected:
  void SetUp() override {
    if (!supports(test::gpu(), kType)) GTEST_SKIP() << "this GPU has no " << precision_name(kType);
  }
};
using GpuInt8 = GpuWith<DataType::kInt8>;
using GpuFp8 = GpuWith<kFp8>;

TEST_F(GpuFp8, QuantisationRoundsToTheNearestFp8AndTransposes) { test::expect_quantisation_to_round(test::gpu()); }

TEST_F(GpuFp8, ProductsInFp8UseBothScales) { test::expect_fp8_products(test::gpu()); }

TEST_F(GpuInt8, EveryTilingOfAConvolutionGivesTheCpusBytes) {
  for (const test::Int8Case& each : test::int8_cases()) {
    const auto wanted = each.run(test::cpu());
    for (int tiling = 0; tiling < ops::on_gpu::kInt8Tilings; ++tiling)
      EXPECT_TRUE(each.run(test::gpu(), tiling) == wanted) << tiling;
  }
}

/// Only the classifier, in FP16, may round otherwise.
TEST_F(GpuInt8, ResNet50GivesTheCpusLogits) {
  const Model model{ResNetConfig{}, {}, DataType::kHalf, {2, 224}, true};
  EXPECT_LT(test::relative_error(test::last_output(test::gpu(), model), test::last_output(test::cpu(), model)), 1e-3);
}

TEST_F(GpuInt8, InferenceFollowsFp32) { test::expect_inference_in_int8(test::gpu()); }

TEST_F(GpuFp8, InferenceFollowsFp32) { test::expect_inference_in_fp8(test::gpu()); }

TEST_F(GpuFp8, GradientsFollowThoseOfFp32) {
  for (const auto family : {test::Family::kTiedWithBias, test::Family::kMixture})
    test::expect_fp8_gradients(test::smooth_job(family, 3));
}

TEST_F(GpuFp8, SoDoThoseOfEveryLayoutThroughNccl) {
  if (test::ran_on_ranks({.ranks = 4})) return;
  test::expect_fp8_gradients_from_four();
}

TEST_F(GpuFp8, TheLossFollowsThatOfBf16For200Steps) {
  TrainingJob job{.config = find_decoder("qwen2.5-0.5b"), .batch = 2, .length = 1024};
  test::expect_fp8_to_follow_bf16(test::gpu(), job, 4);
}

TEST_F(GpuFp8, TheArithmeticCheckRepeatsItsBits) {
  const TrainingJob job = test::in_fp8({.config = find_decoder("llama3.1-8b"), .length = 2048});
  ArithmeticCheck one(test::gpu(), job);
  ArithmeticCheck another(test::gpu(), job);
  const std::uint64_t first = one.run();
  for (int repeat = 0; repeat < 5; ++repeat) EXPECT_EQ(another.run(), first);
}

}  // namespace
}  // namespace assay::models
