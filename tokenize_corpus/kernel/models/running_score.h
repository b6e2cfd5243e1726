// SentencePiece sums a whole record in float32, so rounding can make a word's pieces depend on
// what came before it. This decides when it cannot; docs/engine.md has the argument.
//
// The score is summed only when a word is close. Until then a count of tokens bounds it, so
// scores are measured here in tokens: multiples of ScoreSteps::bound.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "../buffers.h"
#include "viterbi.h"

namespace kernel {

struct ScoreSteps {
  // No token moves the running score by more, rounding included.
  double bound = 1;
  // This is what each id adds to the score. It is empty for a model that has none.
  std::vector<float> by_id;
};

class RunningScore {
 public:
  // A limit that no score reaches; only for models that have no running score.
  static constexpr uint16_t kNoLimit = UINT16_MAX;

  explicit RunningScore(const ScoreSteps& steps) : steps_(steps) {}

  // A word of `characters` keeps its best path while the running score is under this limit.
  uint16_t limit_for(const Viterbi<double, true>& best, size_t characters) const {
    // Each sum, on this path or on a rival, is off by at most 2^-24 of the largest score.
    const double most_steps = static_cast<double>(characters);
    const double sums = static_cast<double>(best.end() - best.begin()) + most_steps + 1;
    const double top = std::min<double>(best.margin() * 0x1p24 / sums, kScoreReset);
    const double limit = top / steps_.bound - most_steps;
    return static_cast<uint16_t>(std::clamp(limit, 0.0, kNoLimit - 1.0));
  }

  // The score after the first `position` entries is `score`.
  void set(float score, size_t position) {
    score_ = score;
    position_ = position;
    size_in_tokens_ = static_cast<size_t>(std::abs(score) / steps_.bound) + 1;
  }

  bool is_surely_under(uint16_t limit, size_t position) const {
    return size_in_tokens_ + (position - position_) < limit || limit == kNoLimit;
  }

  // Entries since the last `set` must all be plain ids.
  float catch_up(const Appender<uint32_t>& entries) {
    float score = score_;
    for (size_t i = position_; i < entries.size(); ++i) score += steps_.by_id[entries[i]];
    set(score, entries.size());
    return score;
  }

 private:
  const ScoreSteps& steps_;
  float score_ = 0;
  size_t position_ = 0;
  size_t size_in_tokens_ = 0;
};

}  // namespace kernel
