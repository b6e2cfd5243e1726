// Joins neighbouring symbols for as long as a merge applies: the earliest merge, then leftmost.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "buffers.h"
#include "vocabulary.h"

namespace kernel {

class PairMerger {
 public:
  // Three ids for each merge: left, right, and what they make.
  PairMerger(const std::vector<uint32_t>& merges, size_t vocabulary_size)
      : bits_(64 - __builtin_clzll(merges.size() + 1)), slots_(size_t{1} << bits_) {
    const auto fits = [&](uint32_t id) { return id < vocabulary_size; };
    if (merges.size() % 3 || !std::all_of(merges.begin(), merges.end(), fits)) {
      throw Unsupported("its merges are inconsistent");
    }
    for (size_t i = 0; i < merges.size(); i += 3) {
      const uint64_t pair = pair_of(merges[i], merges[i + 1]);
      slot_for(pair) = {pair, static_cast<uint32_t>(made_.size())};
      made_.push_back(merges[i + 2]);
    }
  }

  // In place. Returns how many symbols are left.
  size_t merge(uint32_t* symbols, size_t count) {
    return count <= kShort ? by_scanning(symbols, count) : by_tree(symbols, count);
  }

 private:
  static constexpr size_t kShort = 64;
  static constexpr uint32_t kNever = UINT32_MAX;

  struct Slot {
    uint64_t pair = UINT64_MAX;
    uint32_t rank = kNever;
  };

  static uint64_t pair_of(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

  // The pair's own, or an empty one. At most a third are taken.
  Slot& slot_for(uint64_t pair) {
    size_t at = pair * 0x9E3779B97F4A7C15 >> (64 - bits_);
    while (slots_[at].pair != pair && slots_[at].rank != kNever)
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  // The rank of the merge at `place`, and then that place, so that the least comes first.
  uint64_t order_of(uint32_t left, uint32_t right, size_t place) {
    return uint64_t{slot_for(pair_of(left, right)).rank} << 32 | place;
  }

  // A symbol keeps its place, and one that is taken into its left neighbour becomes kNoId.
  template <typename Next, typename Offer>
  size_t merge_all(uint32_t* symbols, size_t count, uint32_t* after, uint32_t* before, Next next,
                   Offer offer) {
    const auto look_at = [&](size_t at) {
      offer(at, after[at] < count ? order_of(symbols[at], symbols[after[at]], at) : UINT64_MAX);
    };
    for (uint32_t at = 0; at < count; ++at) {
      after[at] = at + 1;
      before[at] = at - 1;
      look_at(at);
    }
    for (uint64_t order; (order = next()) >> 32 != kNever;) {
      const uint32_t left = static_cast<uint32_t>(order), right = after[left];
      symbols[left] = made_[order >> 32];
      symbols[right] = kNoId;
      offer(right, UINT64_MAX);
      if ((after[left] = after[right]) < count) before[after[left]] = left;
      look_at(left);
      if (left) look_at(before[left]);
    }
    return static_cast<size_t>(std::remove(symbols, symbols + count, kNoId) - symbols);
  }

  size_t by_scanning(uint32_t* symbols, size_t count) {
    uint32_t after[kShort], before[kShort];
    uint64_t orders[kShort];
    const auto least = [&] {
      uint64_t found = UINT64_MAX;
      for (size_t i = 0; i < count; ++i) found = std::min(found, orders[i]);
      return found;
    };
    return merge_all(symbols, count, after, before, least,
                     [&](size_t at, uint64_t order) { orders[at] = order; });
  }

  // A tree of least orders, with a leaf for each place.
  size_t by_tree(uint32_t* symbols, size_t count) {
    if (count >= kNever) throw std::bad_alloc();
    std::vector<uint32_t> after(count), before(count);
    std::vector<uint64_t> tree(2 * count, UINT64_MAX);
    const auto offer = [&](size_t at, uint64_t order) {
      for (at += count; at && tree[at] != order; at /= 2) {
        tree[at] = order;
        order = std::min(order, tree[at ^ 1]);
      }
    };
    return merge_all(symbols, count, after.data(), before.data(), [&] { return tree[1]; }, offer);
  }

  const int bits_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> made_;  // By rank.
};

}  // namespace kernel
