// The merges of a BPE model, by the pair that they join.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "../buffers.h"
#include "piece_table.h"

namespace kernel {

// The merge with the least rank is made first. Several may share a rank.
struct Merge {
  uint32_t left, right, result, rank;
};

// This is a cuckoo hash table, in which a look-up is two loads and no branch.
class MergeTable {
 public:
  static constexpr uint32_t kRankBits = 64 - 2 * PieceTable::kIdBits;

  // Of two merges for one pair the later stands, as in tokenizers.
  explicit MergeTable(const std::vector<Merge>& merges) : slots_(0) {
    for (const Merge& merge : merges) never_ = std::max(never_, merge.rank + 1);
    if (never_ >= (1 << kRankBits) - 1) throw Unsupported("it has too many merges");
    const auto is_ranked_by_id = [](const Merge& merge) { return merge.rank == merge.result; };
    if (!std::all_of(merges.begin(), merges.end(), is_ranked_by_id)) note_results(merges);
    for (size_t size = merges.size() * 5 / 2 + 16; !fill(merges, size);) size += size / 7;
  }

  // This is the rank of a pair that has no merge, and is greater than any other.
  uint32_t never() const { return never_; }

  // A probe is a look-up whose cache lines are on their way.
  struct Probe {
    uint64_t key;
    const uint64_t *first, *second;
  };

  Probe probe(uint32_t left, uint32_t right) const {
    const Probe started = locate(left, right);
    __builtin_prefetch(started.first);
    __builtin_prefetch(started.second);
    return started;
  }

  uint32_t rank(const Probe& probe) const {
    const uint64_t found = std::min(*probe.first ^ probe.key, *probe.second ^ probe.key);
    return static_cast<uint32_t>(std::min<uint64_t>(found, never_));
  }

  uint32_t rank(uint32_t left, uint32_t right) const { return rank(locate(left, right)); }

  uint32_t result(uint32_t left, uint32_t right, uint32_t rank) const {
    if (results_.empty()) return rank;
    const uint32_t id = results_[rank];
    return id == kDependsOnPair ? tied_results_.at(key_of(left, right)) : id;
  }

  // Calls visit(left, right, rank) for each merge.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (size_t at = 0; at < slots_.size(); ++at) {
      if (slots_[at] == kEmpty) continue;
      const uint64_t pair = slots_[at] >> kRankBits;
      visit(static_cast<uint32_t>(pair >> PieceTable::kIdBits),
            static_cast<uint32_t>(pair & PieceTable::kMostIds),
            static_cast<uint32_t>(slots_[at] % (1 << kRankBits)));
    }
  }

 private:
  static constexpr uint32_t kDependsOnPair = kNoId - 1;
  static constexpr uint64_t kEmpty = UINT64_MAX;

  // A slot holds a key, with the rank in its low bits.
  static uint64_t key_of(uint32_t left, uint32_t right) {
    return (uint64_t{left} << PieceTable::kIdBits | right) << kRankBits;
  }

  size_t place(uint64_t key, size_t choice) const {
    const uint64_t hash = (key >> kRankBits) * 0x9E3779B97F4A7C15;
    return ((choice ? hash * 0xC2B2AE3D27D4EB4F : hash) >> 32) * slots_.size() >> 32;
  }

  Probe locate(uint32_t left, uint32_t right) const {
    const uint64_t key = key_of(left, right);
    return {key, &slots_[place(key, 0)], &slots_[place(key, 1)]};
  }

  void note_results(const std::vector<Merge>& merges) {
    results_.assign(never_, kNoId);
    for (const Merge& merge : merges) {
      uint32_t& result = results_[merge.rank];
      result = result == kNoId || result == merge.result ? merge.result : kDependsOnPair;
    }
    for (const Merge& merge : merges) {
      if (results_[merge.rank] != kDependsOnPair) continue;
      tied_results_[key_of(merge.left, merge.right)] = merge.result;
    }
  }

  bool fill(const std::vector<Merge>& merges, size_t size) {
    slots_ = Pages<uint64_t>(size);
    std::fill_n(slots_.data(), size, kEmpty);
    return std::all_of(merges.begin(), merges.end(), [&](const Merge& m) { return insert(m); });
  }

  bool insert(const Merge& merge) {
    constexpr int kMostMoves = 500;
    uint64_t key = key_of(merge.left, merge.right), entry = key | merge.rank;
    size_t at = place(key, (slots_[place(key, 1)] ^ key) >> kRankBits == 0);
    for (int moves = 0; moves < kMostMoves; ++moves) {
      std::swap(entry, slots_[at]);
      if (entry == kEmpty || (entry ^ key) >> kRankBits == 0) return true;
      key = entry >> kRankBits << kRankBits;
      at = place(key, place(key, 0) == at);
    }
    return false;
  }

  Pages<uint64_t> slots_;
  std::vector<uint32_t> results_;  // This is indexed by rank, and empty if each rank is its id.
  std::unordered_map<uint64_t, uint32_t> tied_results_;
  uint32_t never_ = 0;
};

}  // namespace kernel
