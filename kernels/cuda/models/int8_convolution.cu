// A convolution as a product on the INT8 tensor cores, pixels × taps by taps × outputs.
#include "kernels/api/error.hpp"
#include "kernels/cuda/models/int8_tiles.cuh"
#include "kernels/math/models/int8.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

/// The hardware expects the chunks to change places by their addresses, within 1024 bytes.
__device__ inline std::byte* stages() { return shared_bytes<1024>(); }

__device__ inline int lane() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp() { return static_cast<int>(threadIdx.x / kWarp); }

/// A warp's sums. Its band b has the 16 pixels from (b·warps + warp)·16 on.
template <int kIndex, bool kSigned>
class Sums {
  static constexpr Tiling kTiling = kTilings[kIndex];

 public:
  /// Calls meanwhile() while the tensor cores work.
  template <typename Meanwhile>
  __device__ void add(const std::byte* stage, const Meanwhile& meanwhile) {
    constexpr Tiling kOwn = kTiling;
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    const std::uint64_t pixels = describe_rows<kOwn.depth()>(stage + warp() / 4 * 64 * kOwn.depth());
    const std::uint64_t weights = describe_rows<kOwn.depth()>(stage + kOwn.pixels() * kOwn.depth());
    begin_products();
#pragma unroll
    for (int chunk = 0; chunk < kOwn.chunks; chunk += 2) {
#pragma unroll
      for (int band = 0; band < kOwn.bands; ++band)
        start_product<kSigned>(sums_[band], pixels + band * kOwn.warps * kOwn.depth() + chunk, weights + chunk);
    }
    commit_products();
    meanwhile();
    wait_for_products();
#else
    meanwhile();
#pragma unroll
    for (int chunk = 0; chunk < kOwn.chunks; chunk += 2) {
      std::uint32_t pixels[kOwn.bands][4];
#pragma unroll
      for (int band = 0; band < kOwn.bands; ++band)
        load_matrices(pixels[band],
                      stage + kOwn.place_of((band * kOwn.warps + warp()) * 16 + lane() % 16, chunk + lane() / 16));
#pragma unroll
      for (int pair = 0; pair < kOwn.outputs / 16; ++pair) {
        const int row = kOwn.pixels() + 16 * pair + lane() / 16 * 8 + lane() % 8;
        std::uint32_t weights[4];
        load_matrices(weights, stage + kOwn.place_of(row, chunk + lane() / 8 % 2));
#pragma unroll
        for (int band = 0; band < kOwn.bands; ++band) {
          multiply_add<kSigned>(sums_[band][2 * pair], pixels[band], weights[0], weights[1]);
          multiply_add<kSigned>(sums_[band][2 * pair + 1], pixels[band], weights[2], weights[3]);
        }
      }
    }
#endif
  }

  /// Pack 0 or 1 of this lane's outputs in a group, for row lane/4 of the first or second half of a band.
  __device__ Pack operator()(int half, int group, int pack) {
    return pack_of([&](int i) {
      int& sum = sums_[half / 2][8 * group + 4 * pack + i / 2][2 * (half % 2) + i % 2];
      asm volatile("" : "+r"(sum)::"memory");  // Not before the products have ended.
      return static_cast<float>(sum);
    });
  }

 private:
  int sums_[kTiling.bands][kTiling.outputs / 8][4] = {};
};

struct alignas(kByteRow) TwoPacks {
  Codes packs[2];
};

/// Turns a lane's sums into codes. What that needs is copied to shared memory while the sums are formed.
template <int kIndex>
class Finisher {
 public:
  __device__ Finisher(const Int8Convolution& op, std::int64_t first_pixel, int first_output)
      : op_(op), first_output_(first_output) {
    constexpr Tiling kOwn = kTiling;
    first_byte_ = first_pixel * op.outputs + output(0);
    last_row_ = static_cast<int>(min(op.window.out_pixels() - first_pixel, std::int64_t{kOwn.pixels()})) - 1;
    factors_ = reinterpret_cast<float*>(stages() + kOwn.factors_place(op.window));
    residuals_ = reinterpret_cast<TwoPacks*>(stages() + kOwn.residuals_place(op.window)) + threadIdx.x;
  }

  __device__ void fetch() const {
    if (const int at = 4 * static_cast<int>(threadIdx.x); at < 2 * kTiling.outputs) {
      const int output = first_output_ + at % kTiling.outputs;
      copy_through_l1(factors_ + at, (at < kTiling.outputs ? op_.weight_steps : op_.bias) + output,
                      output < op_.outputs);
    }
    if (op_.residual.data == nullptr) return;
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
#pragma unroll
      for (int group = 0; group < kGroups; ++group)
        copy_past_l1(&residual(half, group), &place(op_.residual, half, group), output(group) < op_.outputs);
    }
  }

  template <bool kResidual, bool kSign, typename Sums>
  __device__ void write(Sums& sums, const Int8Epilogue& epilogue, Int8Encoder& encode) const {
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      if (output(group) >= op_.outputs) break;
      TwoPacks codes[kHalves];
#pragma unroll
      for (int half = 0; half < kHalves && kResidual; ++half) codes[half] = residual(half, group);
#pragma unroll
      for (int pack = 0; pack < 2; ++pack) {
        const int own = (output(group) - first_output_) / kPack + pack;
        const Pack steps = epilogue.steps(load<float>(factors_, own));
        const Pack bias = load<float>(factors_ + kTiling.outputs, own);
#pragma unroll
        for (int half = 0; half < kHalves; ++half) {
          const Pack values = Int8Epilogue::values(sums(half, group, pack), steps, bias);
          Codes& own_codes = codes[half].packs[pack];
          own_codes = encode.codes<kSign>(kResidual ? epilogue.plus_residual(values, own_codes) : values);
          if (pack == 1) place(op_.out, half, group) = codes[half];
        }
      }
    }
  }

 private:
  static constexpr Tiling kTiling = kTilings[kIndex];
  static constexpr int kHalves = 2 * kTiling.bands;
  static constexpr int kGroups = kTiling.outputs / kGroup;
  static constexpr int kThreads = kTiling.threads();

  __device__ int row(int half) const {
    return min((half / 2 * kTiling.warps + warp()) * 16 + half % 2 * 8 + lane() / 4, last_row_);
  }
  __device__ int output(int group) const { return first_output_ + group * kGroup + lane() % 4 * kByteRow; }
  __device__ TwoPacks& residual(int half, int group) const { return residuals_[(half * kGroups + group) * kThreads]; }
  __device__ TwoPacks& place(const Int8Images& images, int half, int group) const {
    return *reinterpret_cast<TwoPacks*>(static_cast<std::byte*>(images.data) + first_byte_ +
                                        (row(half) * op_.outputs + group * kGroup));
  }

  const Int8Convolution& op_;
  int first_output_;
  int last_row_;
  std::int64_t first_byte_;
  float* factors_;
  TwoPacks* residuals_;
};

/// Neighbouring blocks have the same pixels, which they then find in the L2 cache.
template <int kIndex, bool kSigned>
__global__ void __launch_bounds__(kTilings[kIndex].threads(), kTilings[kIndex].resident_blocks)
    convolution_kernel(const __grid_constant__ Int8Convolution op, const unsigned across) {
  constexpr Tiling kTiling = kTilings[kIndex];
  const auto stage = [=](int step) {
    return stages() + static_cast<unsigned>(step) % kTiling.stages * kTiling.stage_bytes();
  };
  const std::int64_t first_pixel = std::int64_t{blockIdx.x / across} * kTiling.pixels();
  const int first_output = static_cast<int>(blockIdx.x % across) * kTiling.outputs;
  const int steps = kTiling.steps(op.window);
  Copier<kIndex> copier(op, first_pixel, first_output);
  const auto fetch = [&](int step) {
    if (step < steps) copier.copy_next(stage(step));
    commit_copies();
  };
  wait_for_earlier_kernels();
  let_next_kernel_start();
  Finisher<kIndex> finisher(op, first_pixel, first_output);
  finisher.fetch();
#pragma unroll 1
  for (int step = 0; step < kTiling.stages - 1; ++step) fetch(step);
  const Int8Epilogue epilogue(op);
  Int8Encoder encode(op.out.coding);
  Sums<kIndex, kSigned> sums;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<kTiling.stages - 2>();
    publish_copies();
    __syncthreads();
    sums.add(stage(step), [&] { fetch(step + kTiling.stages - 1); });
  }
  const auto write = [&](auto sign) {
    op.residual.data == nullptr ? finisher.template write<false, sign.value>(sums, epilogue, encode)
                                : finisher.template write<true, sign.value>(sums, epilogue, encode);
  };
  op.out.coding.type == DataType::kInt8 ? write(std::true_type{}) : write(std::false_type{});
  encode.maximum.record(Team<kWarp>{});
}

int most_shared_bytes() { return cuda::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

template <int kIndex, bool kSigned>
void launch_convolution(const Int8Convolution& op, Stream& stream) {
  constexpr Tiling kTiling = kTilings[kIndex];
  constexpr auto kKernel = convolution_kernel<kIndex, kSigned>;
  if (compiled_architecture<kKernel>() < 80) throw InputError("INT8 needs a build of assay for Ampere or later");
  static const cudaError_t kAllowed =
      cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes());
  cuda::check(kAllowed, "giving a model's kernel its shared memory");
  const unsigned across = blocks_for(op.outputs, kTiling.outputs);
  launch<kKernel>(
      {across * blocks_for(op.window.out_pixels(), kTiling.pixels()), kTiling.threads(), kTiling.shared_bytes(op)},
      stream, op, across);
}

template <int kIndex = 0>
void launch_tiling(const Int8Convolution& op, int tiling, Stream& stream) {
  if constexpr (kIndex + 1 < kInt8Tilings) {
    if (tiling > kIndex) return launch_tiling<kIndex + 1>(op, tiling, stream);
  }
  op.in.coding.type == DataType::kInt8 ? launch_convolution<kIndex, true>(op, stream)
                                       : launch_convolution<kIndex, false>(op, stream);
}

}  // namespace

bool fits(const Int8Convolution& convolution, int tiling) {
  return kTilings.at(tiling).shared_bytes(convolution) <= most_shared_bytes();
}

void convolve(const Int8Convolution& convolution, int tiling, Stream& stream) {
  launch_tiling(convolution, tiling, stream);
}

}  // namespace assay::kernels::models::on_gpu
