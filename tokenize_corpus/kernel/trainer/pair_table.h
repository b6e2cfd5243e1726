// The pairs of neighbouring tokens that may still be merged: how often each occurs, and where.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "word_table.h"

namespace kernel {

// Keys compare as the pairs of ids do.
inline uint64_t pair_key(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

struct Pair {
  static constexpr uint64_t kFree = UINT64_MAX;

  uint64_t key = kFree, count = 0;
  // The cells at which the pair starts, in rising order. Later merges leave some of them stale.
  std::unique_ptr<uint32_t[]> places;
  uint32_t size = 0;
};

class PairTable {
 public:
  Pair* find(uint64_t key) {
    Pair& slot = slot_for(key);
    return slot.key == key ? &slot : nullptr;
  }

  // Adding a pair may move the others.
  Pair& find_or_add(uint64_t key) {
    Pair& slot = slot_for(key);
    return slot.key == key ? slot : add(key);
  }

  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[place_of(key, slots_.size())]); }

  template <typename Visit>
  void for_each(Visit visit) {
    for (Pair& slot : slots_) {
      if (slot.key != Pair::kFree) visit(slot);
    }
  }

 private:
  Pair& slot_for(uint64_t key) {
    size_t place = place_of(key, slots_.size());
    while (slots_[place].key != key && slots_[place].key != Pair::kFree) {
      place = (place + 1) & (slots_.size() - 1);
    }
    return slots_[place];
  }

  [[gnu::noinline]] Pair& add(uint64_t key) {
    if (++size_ * 3 > slots_.size() * 2) {
      for (Pair& old : std::exchange(slots_, std::vector<Pair>(slots_.size() * 2))) {
        if (old.key != Pair::kFree) slot_for(old.key) = std::move(old);
      }
    }
    Pair& slot = slot_for(key);
    slot.key = key;
    return slot;
  }

  std::vector<Pair> slots_ = std::vector<Pair>(1 << 10);
  size_t size_ = 0;
};

}  // namespace kernel
