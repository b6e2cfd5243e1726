// Joins neighbouring symbols for as long as a merge applies: the least rank, then leftmost.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "../buffers.h"
#include "merge_table.h"

namespace kernel {

class PairMerger {
 public:
  explicit PairMerger(const MergeTable& merges) : merges_(merges) {}

  // Appends the ids that the symbols become.
  void merge(const uint32_t* symbols, size_t count, Appender<uint32_t>& ids) {
    if (count > kShort) return in_windows(symbols, count, ids);
    uint32_t lengths[kShort];
    ids.keep(merge_window(symbols, count, ids.room(count), lengths));
  }

 private:
  // With a guard at each end, the places of this many symbols fit in the bits of a word.
  static constexpr size_t kShort = 62;
  static constexpr uint32_t kGuard = PieceTable::kMostIds;

  // A row of tokens is the result for its text exactly if each two neighbours are the result for
  // theirs; docs/engine.md has the argument. So a long word is merged a window at a time. Each
  // window starts a few tokens back, and is right if the first of these comes out as before.
  void in_windows(const uint32_t* symbols, size_t count, Appender<uint32_t>& ids) {
    if (count >= UINT32_MAX) throw std::bad_alloc();
    const size_t first = ids.size();
    lengths_.truncate(0);
    for (size_t done = 0, redone = 2; done < count;) {
      const size_t kept = lengths_.size() - std::min(redone, lengths_.size());
      size_t start = done;
      for (size_t i = kept; i < lengths_.size(); ++i) start -= lengths_[i];
      const size_t length = std::min(count - start, std::max(kShort, 2 * (done - start)));
      uint32_t *const new_ids = window_.room(2 * length), *const new_lengths = new_ids + length;
      const size_t made = merge_window(symbols + start, length, new_ids, new_lengths);
      if (kept && new_lengths[0] != lengths_[kept]) {
        redone *= 2;
        continue;
      }
      ids.truncate(first + kept);
      ids.append(new_ids, made);
      lengths_.truncate(kept);
      lengths_.append(new_lengths, made);
      done = start + length;
      redone = 2;
    }
    if (count > kMostScratchKept) {
      lengths_.release();
      window_.release();
    }
  }

  // Writes each token's id and its length in symbols, and returns how many there are.
  size_t merge_window(const uint32_t* symbols, size_t count, uint32_t* ids, uint32_t* lengths) {
    if (count <= 14) return by_scanning<16>(symbols, count, ids, lengths);
    if (count <= 30) return by_scanning<32>(symbols, count, ids, lengths);
    if (count <= kShort) return by_scanning<64>(symbols, count, ids, lengths);
    return by_tree(symbols, count, ids, lengths);
  }

  // An order is a rank and then a place. With this bit set it is also a normal float that sorts
  // the same way, and every processor has a vector instruction for the least of those.
  static constexpr uint32_t kFloatBit = 1 << 29, kNoOrder = 2 * kFloatBit - 1;

  template <size_t N>
  static uint32_t least(const uint32_t* orders) {
    using Four = float __attribute__((vector_size(16)));
    Four groups[N / 4];
    std::memcpy(groups, orders, sizeof groups);
#pragma GCC unroll 4
    for (size_t half = N / 8; half; half /= 2) {
#pragma GCC unroll 8
      for (size_t i = 0; i < half; ++i) {
        groups[i] = groups[i] < groups[i + half] ? groups[i] : groups[i + half];
      }
    }
    uint32_t four[4];
    std::memcpy(four, groups, sizeof four);
    return std::min(std::min(four[0], four[1]), std::min(four[2], four[3]));
  }

  template <size_t N>
  size_t by_scanning(const uint32_t* symbols, size_t count, uint32_t* ids, uint32_t* lengths) {
    uint32_t row[N];
    alignas(16) uint32_t orders[N];
    const auto order_at = [&](uint32_t place, uint32_t left, uint32_t right) {
      const uint32_t rank = merges_.rank(left, right);
      merges_.prefetch_result(rank);
      return kFloatBit | rank << 6 | place;
    };
    std::fill_n(orders, N, kNoOrder);
    row[0] = row[count + 1] = kGuard;
    for (uint32_t at = 1; at < count; ++at) {
      row[at] = symbols[at - 1];
      orders[at] = order_at(at, symbols[at - 1], symbols[at]);
    }
    if (count) row[count] = symbols[count - 1];
    uint64_t alive = ~uint64_t{0} >> (kShort - count);
    const auto after = [&](uint32_t place) {
      return place + 1 + static_cast<uint32_t>(__builtin_ctzll(alive >> place >> 1));
    };
    const uint32_t never = kFloatBit | merges_.never() << 6;
    for (uint32_t order = least<N>(orders); order < never;) {
      const uint32_t left = order & 63, right = after(left), next = after(right);
      const auto before = left - 1 - static_cast<uint32_t>(__builtin_clzll(alive << (64 - left)));
      const uint32_t id = merges_.result(row[left], row[right], (order ^ kFloatBit) >> 6);
      row[left] = id;
      alive ^= uint64_t{1} << right;
      // The scan of the other orders does not wait for the two look-ups.
      orders[before] = orders[left] = orders[right] = kNoOrder;
      const uint32_t others = least<N>(orders);
      orders[before] = order_at(before, row[before], id);
      orders[left] = order_at(left, id, row[next]);
      order = std::min(others, std::min(orders[before], orders[left]));
    }
    size_t made = 0;
    for (uint32_t at = 1; at <= count; at += lengths[made++]) {
      ids[made] = row[at];
      lengths[made] = after(at) - at;
    }
    return made;
  }

  // This keeps a tree of least orders, with a leaf for each place.
  size_t by_tree(const uint32_t* symbols, size_t count, uint32_t* ids, uint32_t* lengths) {
    std::vector<uint32_t> before(count);
    std::vector<uint64_t> tree(2 * count, UINT64_MAX);
    const auto offer = [&](size_t at, uint64_t order) {
      for (at += count; at && tree[at] != order; at /= 2) {
        tree[at] = order;
        order = std::min(order, tree[at ^ 1]);
      }
    };
    const auto look_at = [&](size_t at) {
      const size_t next = at + lengths[at];
      offer(at, next < count ? uint64_t{merges_.rank(ids[at], ids[next])} << 32 | at : UINT64_MAX);
    };
    std::copy_n(symbols, count, ids);
    std::fill_n(lengths, count, 1);
    for (uint32_t at = 0; at < count; ++at) {
      before[at] = at - 1;
      look_at(at);
    }
    while (tree[1] >> 32 < merges_.never()) {
      const uint32_t left = static_cast<uint32_t>(tree[1]), right = left + lengths[left];
      ids[left] = merges_.result(ids[left], ids[right], static_cast<uint32_t>(tree[1] >> 32));
      lengths[left] += lengths[right];
      offer(right, UINT64_MAX);
      if (left + lengths[left] < count) before[left + lengths[left]] = left;
      look_at(left);
      if (left) look_at(before[left]);
    }
    size_t made = 0;
    for (size_t at = 0; at < count; at += lengths[made++]) {
      ids[made] = ids[at];
      lengths[made] = lengths[at];
    }
    return made;
  }

  const MergeTable& merges_;
  Appender<uint32_t> lengths_, window_;
};

}  // namespace kernel
