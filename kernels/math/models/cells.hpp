// The operations whose cells are independent. apply<T>(operation, row, column) does one cell of the extent.
#pragma once

#include "kernels/math/models/elements.hpp"
#include "kernels/math/scramble.hpp"

namespace assay::kernels::models {

/// The sum of four uniform numbers, which is close enough to a normal one.
ASSAY_INLINE float random_value(std::uint64_t seed, std::int64_t index, Distribution distribution) {
  const std::uint64_t bits = scramble(seed + 0x9e3779b97f4a7c15U * static_cast<std::uint64_t>(index + 1));
  const auto sum =
      static_cast<int>((bits & 0xffffU) + (bits >> 16U & 0xffffU) + (bits >> 32U & 0xffffU) + (bits >> 48U));
  constexpr float kOverDeviation = 1.7320508F / 65536;
  return fmaf(static_cast<float>(sum - 2 * 65535) * kOverDeviation, distribution.deviation, distribution.mean);
}

template <typename T>
ASSAY_INLINE void apply(const Randomise& op, std::int64_t row, int /*column*/) {
  put<T>(op.out, row, random_value(op.seed, row, op.distribution));
}

template <typename T>
ASSAY_INLINE void apply(const Convert& op, std::int64_t row, int /*column*/) {
  const float value = op.in_type == DataType::kFloat  ? get<float>(op.in, row)
                      : op.in_type == DataType::kHalf ? get<Half>(op.in, row)
                                                      : get<BrainFloat>(op.in, row);
  if (op.out_type == DataType::kFloat) put<float>(op.out, row, value);
  if (op.out_type == DataType::kHalf) put<Half>(op.out, row, value);
  if (op.out_type == DataType::kBfloat16) put<BrainFloat>(op.out, row, value);
}

ASSAY_INLINE float activate(Activation activation, float x) {
  if (activation == Activation::kRelu) return x < 0 ? 0 : x;
  if (activation == Activation::kGelu) return 0.5F * x * (1 + erff(x * 0.70710678F));
  return activation == Activation::kTanh ? tanhf(x) : x;
}

template <typename T>
ASSAY_INLINE void apply(const Activate& op, std::int64_t row, int column) {
  const std::int64_t at = row * op.width + column;
  put<T>(op.data, at,
         activate(op.activation, get<T>(op.data, at) + (op.bias == nullptr ? 0 : get<T>(op.bias, column))));
}

template <typename T>
ASSAY_INLINE void apply(const Gather& op, std::int64_t row, int column) {
  const std::int64_t packs = op.width / kPack;
  Pack value = load<T>(op.table, op.indices[row] * packs + column);
  if (op.positions != nullptr) {
    const Pack position = load<T>(op.positions, row % op.length * packs + column);
    const Pack segment = load<T>(op.segment, column);
    value = pack_of([&](int i) { return value[i] + segment[i] + position[i]; });
  }
  store<T>(op.out, row * packs + column, value);
}

template <typename T>
ASSAY_INLINE void apply(const ScatterAdd& op, std::int64_t row, int column) {
  add_atomically(op.table + std::int64_t{op.indices[row]} * op.width + column, get<T>(op.in, row * op.width + column));
}

template <typename T>
ASSAY_INLINE void apply(const GatherPart& op, std::int64_t row, int column) {
  const std::int64_t packs = op.width / kPack;
  const int index = op.indices[row];
  store<T>(op.out, row * packs + column,
           op.held.contains(index) ? load<T>(op.table, (index - op.held.first) * packs + column) : Pack{});
}

template <typename T>
ASSAY_INLINE void apply(const ScatterAddPart& op, std::int64_t row, int column) {
  const int index = op.indices[row];
  if (!op.held.contains(index)) return;
  add_atomically(op.table + std::int64_t{index - op.held.first} * op.width + column,
                 get<T>(op.in, row * op.width + column));
}

template <typename T>
ASSAY_INLINE void add_pack(const Add& op, std::int64_t at) {
  const Pack term = load<T>(op.terms, at);
  const Pack sum = load<T>(op.sums, at);
  store<T>(op.sums, at, pack_of([&](int i) { return sum[i] + term[i]; }));
}

template <typename T>
ASSAY_INLINE void apply(const Add& op, std::int64_t row, int /*column*/) {
  if (op.of_floats) return add_pack<float>(op, row);
  add_pack<T>(op, row);
}

/// The head of the whole that is number `head` of a part. Both count through queries, keys and values.
ASSAY_INLINE int head_of_whole(const Heads& whole, int parts, int part, int head) {
  const Heads own = whole.part(parts);
  if (head < own.queries) return part * own.queries + head;
  const int key = head - own.queries;
  return whole.queries + key / own.keys * whole.keys + part * whole.keys / parts + key % own.keys;
}

template <typename T>
ASSAY_INLINE void apply(const SplitHeads& op, std::int64_t row, int column) {
  const int packs = op.heads.size / kPack;
  const int head = head_of_whole(op.heads, op.parts, static_cast<int>(row / op.rows), column / packs);
  store<T>(op.out, row * (op.heads.part(op.parts).width() / kPack) + column,
           load<T>(op.in, row % op.rows * (op.heads.width() / kPack) + head * packs + column % packs));
}

template <typename T>
ASSAY_INLINE void apply(const JoinHeads& op, std::int64_t row, int column) {
  const Heads own = op.heads.part(op.parts);
  const int packs = op.heads.size / kPack;
  const int head = column / packs;
  int first_part = head / own.queries;
  int own_head = head % own.queries;
  int copies = 1;
  if (head >= op.heads.queries) {
    const int key = (head - op.heads.queries) % op.heads.keys;
    copies = op.parts * own.keys / op.heads.keys;
    first_part = key / own.keys * copies;
    own_head = own.queries + (head - op.heads.queries) / op.heads.keys * own.keys + key % own.keys;
  }
  Pack sum{};
  for (int part = first_part; part < first_part + copies; ++part) {
    const Pack term =
        load<T>(op.in, (part * op.rows + row) * (own.width() / kPack) + own_head * packs + column % packs);
    sum = pack_of([&](int i) { return sum[i] + term[i]; });
  }
  store<T>(op.out, row * (op.heads.width() / kPack) + column, sum);
}

template <typename T>
ASSAY_INLINE void apply(const ColumnSums& op, std::int64_t block, int column) {
  Pack sums{};
  const std::int64_t first = block * ColumnSums::kRowsPerCell;
  const std::int64_t end = first + ColumnSums::kRowsPerCell < op.rows ? first + ColumnSums::kRowsPerCell : op.rows;
  const auto add_rows = [&](const auto& term_at) {
    constexpr int kAtOnce = 8;
    for (std::int64_t row = first; row < end; row += kAtOnce) {
      ASSAY_UNROLL
      for (int j = 0; j < kAtOnce; ++j) {
        // The last row stands in for those beyond it, so that no load waits for a branch.
        const std::int64_t read = row + j < end ? row + j : end - 1;
        const Pack term = term_at(read, read * (op.width / kPack) + column);
        sums = pack_of([&](int i) { return sums[i] + (row + j < end ? term[i] : 0); });
      }
    }
  };
  if (op.factors == nullptr) {
    add_rows([&](std::int64_t /*row*/, std::int64_t at) { return load<T>(op.in, at); });
  } else {
    add_rows([&](std::int64_t row, std::int64_t at) {
      const Pack term = load<T>(op.in, at);
      const Pack factor = load<T>(op.factors, at);
      return pack_of([&, scale = op.scales[row]](int i) { return term[i] * factor[i] * scale; });
    });
  }
  add_atomically(op.sums + column * kPack, sums);
}

ASSAY_INLINE float swiglu(float gate, float up) { return gate * sigmoid(gate) * up; }

template <typename T>
ASSAY_INLINE void apply(const Swiglu& op, std::int64_t row, int column) {
  const int packs = op.width / kPack;
  const Pack gate = load<T>(op.gate_up, 2 * row * packs + column);
  const Pack up = load<T>(op.gate_up, (2 * row + 1) * packs + column);
  store<T>(op.out, row * packs + column, pack_of([&](int i) { return swiglu(gate[i], up[i]); }));
}

struct GateAndUp {
  Pack gate;
  Pack up;
};

/// silu'(g) = σ·(1 + g·(1 − σ)).
ASSAY_INLINE GateAndUp swiglu_gradient(const Pack& gate, const Pack& up, const Pack& d) {
  const Pack sigma = pack_of([&](int i) { return sigmoid(gate[i]); });
  return {pack_of([&](int i) { return d[i] * up[i] * sigma[i] * (1 + gate[i] * (1 - sigma[i])); }),
          pack_of([&](int i) { return d[i] * gate[i] * sigma[i]; })};
}

template <typename T>
ASSAY_INLINE void apply(const SwigluGradient& op, std::int64_t row, int column) {
  const int packs = op.width / kPack;
  const std::int64_t at = 2 * row * packs + column;
  const Pack gate = load<T>(op.gate_up, at);
  const Pack up = load<T>(op.gate_up, at + packs);
  const GateAndUp d = swiglu_gradient(gate, up, load<T>(op.d_out, row * packs + column));
  store<T>(op.gate_up, at, d.gate);
  store<T>(op.gate_up, at + packs, d.up);
}

/// Pack `pack` of a head, rotated in the planes (i, i + size/2) (Su et al., 2021). `head` is the index of its first.
template <typename T>
ASSAY_INLINE Pack rotated(const void* data, std::int64_t head, int pack, int size, const float* angles, int position,
                          bool inverse = false) {
  const int half = size / (2 * kPack);
  const bool upper = pack >= half;
  const int plane = upper ? pack - half : pack;
  const Pack own = load<T>(data, head + pack);
  const Pack other = load<T>(data, head + (upper ? plane : pack + half));
  const Pack cosine = load<float>(angles, std::int64_t{position} * 2 * half + plane);
  const Pack sine = load<float>(angles, std::int64_t{position} * 2 * half + half + plane);
  const float sign = upper == inverse ? -1 : 1;
  return pack_of([&](int i) { return own[i] * cosine[i] + sign * other[i] * sine[i]; });
}

/// The index of the first pack of an entry.
ASSAY_INLINE std::int64_t cache_entry(const KeyValueCache& cache, const Heads& heads, std::int64_t sequence, int head,
                                      int position) {
  return ((sequence * heads.keys + head) * cache.capacity + position) * (heads.size / kPack);
}

template <typename T>
ASSAY_INLINE void apply(const Rotate& op, std::int64_t row, int column) {
  const int half = op.heads.size / (2 * kPack);
  const int head = column / half;
  const int pack = column % half;
  const int position = static_cast<int>(row % op.length);
  const std::int64_t first = row * (op.heads.width() / kPack) + 2 * head * half;
  const int key = head - op.heads.queries;
  const bool is_value = key >= op.heads.keys;
  const auto part = [&](int at) {
    return is_value ? load<T>(op.qkv, first + at)
                    : rotated<T>(op.qkv, first, at, op.heads.size, op.angles, position, op.inverse);
  };
  const Pack lower = part(pack);
  const Pack upper = part(pack + half);
  store<T>(op.qkv, first + pack, lower);
  store<T>(op.qkv, first + pack + half, upper);
  if (key < 0 || op.cache.keys == nullptr) return;
  void* cache = is_value ? op.cache.values : op.cache.keys;
  const std::int64_t entry = cache_entry(op.cache, op.heads, row / op.length, key % op.heads.keys, position);
  store<T>(cache, entry + pack, lower);
  store<T>(cache, entry + pack + half, upper);
}

template <typename T>
ASSAY_INLINE void apply(const Route& op, std::int64_t row, int /*column*/) {
  const float* logits = op.logits + row * op.experts;
  std::int32_t* choices = op.choices + row * op.chosen;
  float* weights = op.weights + row * op.chosen;
  float total = 0;
  for (int j = 0; j < op.chosen; ++j) {
    int best = -1;
    for (int expert = 0; expert < op.experts; ++expert) {
      bool taken = false;
      for (int earlier = 0; earlier < j; ++earlier) taken = taken || choices[earlier] == expert;
      if (!taken && (best < 0 || logits[expert] > logits[best])) best = expert;
    }
    choices[j] = best;
    weights[j] = exponential(logits[best] - logits[choices[0]]);
    total += weights[j];
  }
  for (int j = 0; j < op.chosen; ++j) weights[j] /= total;
}

template <typename T>
ASSAY_INLINE void apply(const Combine& op, std::int64_t row, int column) {
  const std::int64_t packs = op.width / kPack;
  Pack sum = op.addend == nullptr ? Pack{} : load<T>(op.addend, row * packs + column);
  for (std::int64_t j = row * op.chosen; j < (row + 1) * op.chosen; ++j) {
    const Pack term = load<T>(op.in, op.slots[j] * packs + column);
    const float weight = op.weights == nullptr ? 1 : op.weights[j];
    sum = pack_of([&](int i) { return sum[i] + weight * term[i]; });
  }
  store<T>(op.out, row * packs + column, sum);
}

template <typename T>
ASSAY_INLINE void apply(const AdamW& op, std::int64_t row, int /*column*/) {
  const Pack unscaled = load<float>(op.gradients, row);
  const Pack gradient = pack_of([&](int i) { return op.gradient_scale * unscaled[i]; });
  Pack mean = load<float>(op.means, row);
  Pack square = load<float>(op.squares, row);
  Pack master = load<float>(op.masters, row);
  mean = pack_of([&](int i) { return op.beta1 * mean[i] + (1 - op.beta1) * gradient[i]; });
  square = pack_of([&](int i) { return op.beta2 * square[i] + (1 - op.beta2) * gradient[i] * gradient[i]; });
  master = pack_of([&](int i) {
    const float step = mean[i] * op.mean_correction / (sqrtf(square[i] * op.square_correction) + op.epsilon);
    return master[i] - op.rate * (op.decay * master[i] + step);
  });
  store<float>(op.means, row, mean);
  store<float>(op.squares, row, square);
  store<float>(op.masters, row, master);
  store<T>(op.weights, row, master);
}

}  // namespace assay::kernels::models
