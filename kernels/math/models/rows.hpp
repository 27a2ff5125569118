// The operations that need a whole row. apply_row<T>(operation, row, team) is called by every member of a team, which
// has kSize of them, gives each its `lane`, and hands all of them the sum() or max() of one value from each.
#pragma once

#include <cfloat>

#include "kernels/math/models/elements.hpp"
#include "kernels/math/scramble.hpp"

namespace assay::kernels::models {

/// Calls body(i) for this member's share of 0 ≤ i < count.
template <typename Team, typename Body>
ASSAY_INLINE void share(const Team& team, int count, Body body) {
  for (int i = team.lane; i < count; i += Team::kSize) body(i);
}

/// Σ term(i) over 0 ≤ i < count.
template <typename Team, typename Term>
ASSAY_INLINE float team_sum(const Team& team, int count, Term term) {
  float sum = 0;
  share(team, count, [&](int i) { sum += term(i); });
  return team.sum(sum);
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const Digest& op, std::int64_t row, const Team& team) {
  const std::int64_t first = row * Digest::kRowBytes;
  const int bytes = static_cast<int>(op.bytes - first < Digest::kRowBytes ? op.bytes - first : Digest::kRowBytes);
  const auto hash = [&](std::int64_t byte, std::uint64_t word) {
    return scramble(word + 0x9e3779b97f4a7c15U * (op.seed + static_cast<std::uint64_t>(byte) + 1));
  };
  constexpr int kPackBytes = sizeof(Stored<T>);
  constexpr int kElementBytes = sizeof(T);
  std::uint64_t sum = 0;
  float zero_if_finite = 0;
  share(team, bytes / kPackBytes, [&](int at) {
    const Stored<T> stored = fetch<T>(op.data, first / kPackBytes + at);
    ASSAY_UNROLL
    for (int i = 0; i < kPackBytes / 8; ++i) {
      sum += hash(first + at * kPackBytes + 8 * i, stored.words[2 * i] | std::uint64_t{stored.words[2 * i + 1]} << 32U);
    }
    zero_if_finite += sum_of([x = unpack(stored)](int i) { return 0 * x[i]; });
  });
  share(team, bytes % kPackBytes / 2, [&](int i) {
    const std::int64_t byte = first + bytes / kPackBytes * kPackBytes + 2 * i;
    sum += hash(byte, static_cast<const Half*>(op.data)[byte / 2].bits);
    zero_if_finite += 0 * get<T>(op.data, byte / kElementBytes);
  });
  add_atomically(op.sums + (row * Team::kSize + team.lane) % Digest::kSums, sum);
  if (op.of_model_type && zero_if_finite != 0) add_atomically(op.sums + Digest::kSums, std::uint64_t{1});
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const SumOfSquares& op, std::int64_t row, const Team& team) {
  const std::int64_t first = row * SumOfSquares::kRowValues;
  const std::int64_t count = op.count - first < SumOfSquares::kRowValues ? op.count - first : SumOfSquares::kRowValues;
  const float sum = team_sum(team, static_cast<int>(count / kPack), [&](int at) {
    return sum_of([x = load<float>(op.values, first / kPack + at)](int i) { return x[i] * x[i]; });
  });
  if (team.lane == 0) add_atomically(op.sums + row % SumOfSquares::kSums, sum);
}

/// A member's share of a row, whose first packs are fetched at once and stay in registers.
template <typename T, typename Team>
class HeldRow {
 public:
  static constexpr int kHeld = 4;

  ASSAY_INLINE HeldRow(const Team& team, const void* data, std::int64_t row, int packs)
      : data_(data), first_(row * packs), lane_(team.lane), packs_(packs) {
    ASSAY_UNROLL
    for (int slot = 0; slot < kHeld; ++slot) {
      if (place(slot) < packs) held_[slot] = fetch<T>(data, first_ + place(slot));
    }
  }

  /// Calls body(place in the row, own pack, the packs of `others`).
  template <typename Body, typename... Rows>
  ASSAY_INLINE void for_each(Body body, const Rows&... others) const {
    ASSAY_UNROLL
    for (int slot = 0; slot < kHeld; ++slot) {
      if (place(slot) < packs_) body(place(slot), unpack(held_[slot]), unpack(others.held_[slot])...);
    }
    ASSAY_NO_UNROLL
    for (int at = place(kHeld); at < packs_; at += Team::kSize) {
      body(at, load<T>(data_, first_ + at), load<T>(others.data_, others.first_ + at)...);
    }
  }

 private:
  [[nodiscard]] ASSAY_INLINE int place(int slot) const { return lane_ + slot * Team::kSize; }

  const void* data_;
  std::int64_t first_;
  int lane_;
  int packs_;
  Stored<T> held_[kHeld] = {};
};

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const LayerNorm& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  const HeldRow<T, Team> in(team, op.in, row, packs);
  const HeldRow<T, Team> weights(team, op.weight, 0, packs);
  const HeldRow<T, Team> biases(team, op.bias, 0, packs);
  const auto mean_of = [&](auto formula) {
    float sum = 0;
    in.for_each([&](int /*at*/, const Pack& x) { sum += sum_of([&](int i) { return formula(x[i]); }); });
    return team.sum(sum) / static_cast<float>(op.width);
  };
  const float mean = mean_of([](float x) { return x; });
  const float scale = 1 / sqrtf(mean_of([&](float x) { return (x - mean) * (x - mean); }) + op.epsilon);
  const auto write = [&](int at, const Pack& x, const Pack& weight, const Pack& bias) {
    store<T>(op.out, row * packs + at, pack_of([&](int i) { return (x[i] - mean) * scale * weight[i] + bias[i]; }));
  };
  in.for_each(write, weights, biases);
}

ASSAY_INLINE float rms_scale(float sum_of_squares, int width, float epsilon) {
  return 1 / sqrtf(sum_of_squares / static_cast<float>(width) + epsilon);
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const RmsNorm& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  const HeldRow<T, Team> in(team, op.in, row, packs);
  const HeldRow<T, Team> weights(team, op.weight, 0, packs);
  float squares = 0;
  in.for_each([&](int /*at*/, const Pack& x) { squares += sum_of([&](int i) { return x[i] * x[i]; }); });
  const float scale = rms_scale(team.sum(squares), op.width, op.epsilon);
  if (team.lane == 0 && op.scales != nullptr) op.scales[row] = scale;
  const auto write = [&](int at, const Pack& x, const Pack& weight) {
    store<T>(op.out, row * packs + at, pack_of([&](int i) { return x[i] * scale * weight[i]; }));
  };
  in.for_each(write, weights);
}

/// With g = d_out·weight: d_in = scale·g − x·scale³·mean(g·x).
template <typename T, typename Team>
ASSAY_INLINE void apply_row(const RmsNormGradient& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  const auto weighted = [&](int at) {
    const Pack d = load<T>(op.d_out, row * packs + at);
    const Pack weight = load<T>(op.weight, at);
    return pack_of([&](int i) { return d[i] * weight[i]; });
  };
  const float along = team_sum(team, packs, [&](int at) {
    const Pack x = load<T>(op.in, row * packs + at);
    const Pack g = weighted(at);
    return sum_of([&](int i) { return g[i] * x[i]; });
  });
  const float scale = op.scales[row];
  const float radial = scale * scale * scale * along / static_cast<float>(op.width);
  share(team, packs, [&](int at) {
    const Pack x = load<T>(op.in, row * packs + at);
    const Pack g = weighted(at);
    const Pack base = op.addend == nullptr ? Pack{} : load<T>(op.addend, row * packs + at);
    store<T>(op.d_in, row * packs + at, pack_of([&](int i) { return base[i] + scale * g[i] - radial * x[i]; }));
  });
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const Softmax& op, std::int64_t row, const Team& team) {
  const float* scores = op.scores + row * op.length;
  const int seen = op.causal ? static_cast<int>(row % op.length) + 1 : op.length;
  float largest = -INFINITY;
  share(team, seen, [&](int i) { largest = fmaxf(largest, scores[i]); });
  largest = team.max(largest);
  const float scale = 1 / team_sum(team, seen, [&](int i) { return exponential(scores[i] - largest); });
  share(team, op.length, [&](int i) {
    put<T>(op.weights, row * op.length + i, i < seen ? exponential(scores[i] - largest) * scale : 0);
  });
}

/// d_score = w·(d_w − Σ w·d_w).
template <typename T, typename Team>
ASSAY_INLINE void apply_row(const SoftmaxGradient& op, std::int64_t row, const Team& team) {
  const std::int64_t first = row * op.length;
  const float* d = op.d_weights + first;
  const float mean = team_sum(team, op.length, [&](int i) { return get<T>(op.weights, first + i) * d[i]; });
  share(team, op.length, [&](int i) { put<T>(op.weights, first + i, get<T>(op.weights, first + i) * (d[i] - mean)); });
}

/// A pack of logits, in which padding is −∞.
template <typename T>
ASSAY_INLINE Pack load_logits(const void* logits, std::int64_t first, int at, int classes) {
  const Pack x = load<T>(logits, first + at);
  if ((at + 1) * kPack <= classes) return x;
  return pack_of([&](int i) { return at * kPack + i < classes ? x[i] : -INFINITY; });
}

/// The maximum and the sum of exponentials come from one pass (Milakov and Gimelshein, 2018).
template <typename T, typename Team>
ASSAY_INLINE void apply_row(const CrossEntropy& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  const int target = op.targets[row];
  const float right = get<T>(op.logits, row * op.width + target);
  float own_largest = right;
  float own_sum = 0;
  share(team, packs, [&](int at) {
    const Pack x = load_logits<T>(op.logits, row * packs, at, op.classes);
    const float before = own_largest;
    ASSAY_UNROLL
    for (const float value : x.values) own_largest = fmaxf(own_largest, value);
    own_sum =
        own_sum * exponential(before - own_largest) + sum_of([&](int i) { return exponential(x[i] - own_largest); });
  });
  const float largest = team.max(own_largest);
  const float log_sum = largest + logf(team.sum(own_sum * exponential(own_largest - largest)));
  if (team.lane == 0) op.losses[row] = log_sum - right;
  share(team, packs, [&](int from_end) {
    const int at = packs - 1 - from_end;  // The end of the row is still in the cache.
    const Pack x = load_logits<T>(op.logits, row * packs, at, op.classes);
    store<T>(op.logits, row * packs + at, pack_of([&](int i) {
               return op.scale * (exponential(x[i] - log_sum) - (at * kPack + i == target ? 1 : 0));
             }));
  });
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const LogSumPart& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  float largest = -FLT_MAX;
  share(team, packs, [&](int at) {
    const Pack x = load_logits<T>(op.logits, row * packs, at, op.held.count);
    ASSAY_UNROLL
    for (const float value : x.values) largest = fmaxf(largest, value);
  });
  largest = team.max(largest);
  const float sum = team_sum(team, packs, [&](int at) {
    const Pack x = load_logits<T>(op.logits, row * packs, at, op.held.count);
    return sum_of([&](int i) { return exponential(x[i] - largest); });
  });
  if (team.lane != 0) return;
  const int target = op.targets[row];
  op.sums[2 * row] = largest + logf(sum);
  op.sums[2 * row + 1] = op.held.contains(target) ? get<T>(op.logits, row * op.width + target - op.held.first) : 0;
}

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const CrossEntropyPart& op, std::int64_t row, const Team& team) {
  const auto of_part = [&](int part) { return op.sums + 2 * (part * op.rows + row); };
  float largest = -FLT_MAX;
  for (int part = 0; part < op.parts; ++part) largest = fmaxf(largest, of_part(part)[0]);
  float sum = 0;
  float right = 0;
  for (int part = 0; part < op.parts; ++part) {
    sum += exponential(of_part(part)[0] - largest);
    right += of_part(part)[1];
  }
  const float log_sum = largest + logf(sum);
  if (team.lane == 0) op.losses[row] = log_sum - right;
  const int packs = op.width / kPack;
  const int target = op.held.contains(op.targets[row]) ? op.targets[row] - op.held.first : -1;
  share(team, packs, [&](int at) {
    const Pack x = load_logits<T>(op.logits, row * packs, at, op.held.count);
    store<T>(op.logits, row * packs + at, pack_of([&](int i) {
               return op.scale * (exponential(x[i] - log_sum) - (at * kPack + i == target ? 1 : 0));
             }));
  });
}

/// Ties go to the lowest token. A float holds every token number exactly.
template <typename T, typename Team>
ASSAY_INLINE void apply_row(const PickToken& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  float best = -INFINITY;
  int token = 0;
  // A member first finds its best pack, which takes few instructions, and only then looks into that.
  int best_pack = 0;
  constexpr int kAtOnce = 5;
  const int last = (op.classes - 1) / kPack;
  const auto see = [&](int at, const Pack& x) {
    float largest = -INFINITY;
    ASSAY_UNROLL
    for (int i = 0; i < kPack; ++i) largest = fmaxf(largest, x[i]);
    best_pack = largest > best ? at : best_pack;
    best = fmaxf(best, largest);
  };
  for (int first = team.lane; first < last; first += kAtOnce * Team::kSize) {
    ASSAY_UNROLL
    for (int j = 0; j < kAtOnce; ++j) {
      // The last whole pack stands in for those beyond it, so that no load waits for a branch.
      const int at = first + j * Team::kSize < last ? first + j * Team::kSize : last - 1;
      see(at, load<T>(op.logits, row * packs + at));
    }
  }
  see(last, load_logits<T>(op.logits, row * packs, last, op.classes));
  const Pack x = load_logits<T>(op.logits, row * packs, best_pack, op.classes);
  ASSAY_UNROLL
  for (int i = kPack - 1; i >= 0; --i) token = x[i] == best ? best_pack * kPack + i : token;
  const bool wins = best == team.max(best);
  token = static_cast<int>(-team.max(wins ? static_cast<float>(-token) : -INFINITY));
  if (team.lane != 0) return;
  op.tokens[row] = token;
  op.history[row * op.history_length + ++op.positions[row] - op.first_position] = token;
}

/// With p_j = ⟨d_out, in_j⟩: d_in_j = w_j·d_out, and d_logit_j = w_j·(p_j − Σ w·p).
template <typename T, typename Team>
ASSAY_INLINE void apply_row(const CombineGradient& op, std::int64_t row, const Team& team) {
  const int packs = op.width / kPack;
  const float* weights = op.weights + row * op.chosen;
  float by_weight[CombineGradient::kMostChosen];
  float mean = 0;
  for (int j = 0; j < op.chosen; ++j) {
    const std::int64_t first = std::int64_t{op.slots[row * op.chosen + j]} * packs;
    by_weight[j] = team_sum(team, packs, [&](int at) {
      const Pack d = load<T>(op.d_out, row * packs + at);
      const Pack in = load<T>(op.in, first + at);
      store<T>(op.in, first + at, pack_of([&](int i) { return weights[j] * d[i]; }));
      return sum_of([&](int i) { return d[i] * in[i]; });
    });
    mean += weights[j] * by_weight[j];
  }
  share(team, op.experts, [&](int expert) {
    float gradient = 0;
    for (int j = 0; j < op.chosen; ++j) {
      if (op.choices[row * op.chosen + j] == expert) gradient = weights[j] * (by_weight[j] - mean);
    }
    put<T>(op.d_logits, row * op.experts + expert, gradient);
  });
}

}  // namespace assay::kernels::models
