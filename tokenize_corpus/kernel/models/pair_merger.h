// Joins neighbouring symbols for as long as a merge applies: the least rank, then leftmost.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "merge_table.h"

namespace kernel {

// A look-up in the merges usually misses the processor's cache, and the next merge depends on it.
// So several words take turns, each making one merge while the others' look-ups arrive.
class PairMerger {
 public:
  // `ids` and `lengths` must each have room for `count` values. A length is in symbols.
  struct Word {
    const uint32_t* symbols;
    size_t count;
    uint32_t *ids, *lengths;
    size_t made = 0;  // This many tokens stand for the first `done` symbols.
    size_t done = 0;
  };

  explicit PairMerger(const MergeTable& merges) : merges_(merges) {}

  void merge(Word* words, size_t count) {
    size_t longest = 0;
    for (size_t i = 0; i < count; ++i) longest = std::max(longest, words[i].count);
    if (longest >= UINT32_MAX) throw std::bad_alloc();
    if (longest <= 14) return in_turns<16>(words, words + count);
    longest <= 30 ? in_turns<32>(words, words + count) : in_turns<64>(words, words + count);
  }

 private:
  // With a guard at each end, the places of this many symbols fit in the bits of a word.
  static constexpr size_t kWindow = 62, kLanes = 8;
  static constexpr uint32_t kGuard = PieceTable::kMostIds;

  // A lane works on one window of a word. A symbol keeps its place until it is merged away.
  struct Lane {
    alignas(16) uint32_t orders[kWindow + 2];
    uint32_t row[kWindow + 2];
    uint64_t alive;
    // The orders at these two places are still to be looked up.
    uint32_t places[2];
    MergeTable::Probe probes[2];
    Word* word;
    // The window has `length` symbols, and replaces the word's last `redone` tokens.
    size_t start, length, redone;
  };

  template <size_t N>
  void in_turns(Word* next, Word* const end) {
    const auto take_word = [&](Lane& lane) {
      while (next != end) {
        lane.word = next++;
        lane.redone = 0;
        if (open_window<N>(lane)) return true;
      }
      return false;
    };
    Lane* busy[kLanes];
    size_t count = 0;
    while (count < kLanes && take_word(*(busy[count] = lanes_ + count))) ++count;
    while (count) {
      for (size_t i = 0; i < count; ++i) {
        Lane& lane = *busy[i];
        if (merge_once<N>(lane)) continue;
        close_window(lane);
        if (!open_window<N>(lane) && !take_word(lane)) busy[i] = busy[--count];
      }
    }
  }

  // Returns false if the lane's word is finished.
  template <size_t N>
  bool open_window(Lane& lane) {
    const Word& word = *lane.word;
    for (;;) {
      if (word.done == word.count) return false;
      lane.start = word.done;
      for (size_t i = 1; i <= lane.redone; ++i) lane.start -= word.lengths[word.made - i];
      // Growing with what is redone keeps the time about linear.
      const size_t wanted = std::max(kWindow, 2 * (word.done - lane.start));
      lane.length = std::min(word.count - lane.start, wanted);
      if (lane.length <= kWindow) break;
      std::vector<uint32_t> ids(lane.length), lengths(lane.length);
      const size_t made =
          by_tree(word.symbols + lane.start, lane.length, ids.data(), lengths.data());
      offer_tokens(lane, ids.data(), lengths.data(), made);
    }
    const uint32_t* const symbols = word.symbols + lane.start;
    const auto count = static_cast<uint32_t>(lane.length);
    std::fill_n(lane.orders, N, kNoOrder);
    for (uint32_t at = 1; at < count; ++at) {
      lane.row[at] = symbols[at - 1];
      lane.orders[at] = order_of(merges_.rank(symbols[at - 1], symbols[at]), at);
    }
    lane.row[count] = symbols[count - 1];
    lane.row[0] = lane.row[count + 1] = kGuard;
    lane.alive = ~uint64_t{0} >> (kWindow - count);
    lane.places[0] = lane.places[1] = 0;
    lane.probes[0] = lane.probes[1] = merges_.probe(kGuard, kGuard);
    return true;
  }

  static uint32_t place_after(uint64_t alive, uint32_t place) {
    return place + 1 + static_cast<uint32_t>(__builtin_ctzll(alive >> place >> 1));
  }

  // Returns false if no merge applies.
  template <size_t N>
  bool merge_once(Lane& lane) {
    uint32_t order = least<N>(lane.orders);
    for (size_t i = 0; i < 2; ++i) {
      const uint32_t found = order_of(merges_.rank(lane.probes[i]), lane.places[i]);
      lane.orders[lane.places[i]] = found;
      order = std::min(order, found);
    }
    const uint32_t rank = (order ^ kFloatBit) >> 6, left = order & 63;
    if (rank >= merges_.never()) return false;
    const uint64_t alive = lane.alive;
    const uint32_t right = place_after(alive, left), next = place_after(alive, right);
    const auto before = left - 1 - static_cast<uint32_t>(__builtin_clzll(alive << (64 - left)));
    const uint32_t id = lane.row[left] = merges_.result(lane.row[left], lane.row[right], rank);
    lane.alive = alive ^ uint64_t{1} << right;
    lane.orders[before] = lane.orders[left] = lane.orders[right] = kNoOrder;
    lane.places[0] = before;
    lane.places[1] = left;
    lane.probes[0] = merges_.probe(lane.row[before], id);
    lane.probes[1] = merges_.probe(id, lane.row[next]);
    return true;
  }

  static void close_window(Lane& lane) {
    uint32_t ids[kWindow], lengths[kWindow];
    size_t made = 0;
    uint32_t at = 1;
    do {
      ids[made] = lane.row[at];
      lengths[made] = place_after(lane.alive, at) - at;
    } while ((at += lengths[made++]) <= lane.length);
    offer_tokens(lane, ids, lengths, made);
  }

  // A row of tokens is the result for its text exactly if each two neighbours are the result for
  // theirs; docs/engine.md has the argument. So a window, which starts a few tokens back, is right
  // if the first of those comes out as before. Otherwise the next one starts further back.
  static void offer_tokens(Lane& lane, const uint32_t* ids, const uint32_t* lengths, size_t count) {
    Word& word = *lane.word;
    const size_t kept = word.made - lane.redone;
    if (kept && lengths[0] != word.lengths[kept]) {
      lane.redone = std::min(2 * lane.redone, word.made);
      return;
    }
    for (size_t i = 0; i < count; ++i) {
      word.ids[kept + i] = ids[i];
      word.lengths[kept + i] = lengths[i];
      asm("");  // Otherwise the compiler copies with an instruction that is slow to start.
    }
    word.made = kept + count;
    word.done = lane.start + lane.length;
    lane.redone = std::min<size_t>(2, word.made);
  }

  // An order is a rank and then a place. With this bit set it is also a normal float that sorts
  // the same way, and every processor has a vector instruction for the least of those.
  static constexpr uint32_t kFloatBit = 1 << 29, kNoOrder = 2 * kFloatBit - 1;

  static uint32_t order_of(uint32_t rank, uint32_t place) { return kFloatBit | rank << 6 | place; }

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
  Lane lanes_[kLanes];
};

}  // namespace kernel
