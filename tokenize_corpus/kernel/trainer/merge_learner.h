// Learns the merges of BPE as the BpeTrainer of tokenizers does: the commonest pair is merged next,
// and of equally common ones that with the lowest left id, and then the lowest right id.
//
// All distinct words lie in one array, with a cell for each character and a gap after each word.
// A token's id stands in its first and last cell, so both its neighbours are one step away, and a
// merge costs only the places of its pair, however long the words are.
//
// Every occurrence of a pair comes about in the one merge that makes its newer token. From then on
// its count can only fall. So pairs under a floor, which are most of them, are not kept at all. If
// the pairs above the floor run out, the floor is lowered and the array is counted anew.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

#include "characters.h"
#include "pair_table.h"

namespace kernel {

struct Learned {
  // These are in the order of their ids. At first they are the special tokens and the alphabet.
  std::vector<std::string> tokens;
  std::vector<std::pair<uint32_t, uint32_t>> merges;
};

// This gets the number of merges so far, many times a second. It may throw, to stop the work.
using Report = std::function<void(size_t)>;

// `Cell` is an unsigned type whose largest value is above every id.
template <typename Cell>
class MergeLearner {
 public:
  MergeLearner(Learned& learned, size_t vocabulary_size, Report report)
      : learned_(learned),
        wanted_(vocabulary_size),
        report_(std::move(report)),
        lengths_(learned.tokens.size(), 1) {
    for (uint32_t id = 0; id < learned.tokens.size(); ++id) first_ids_[learned.tokens[id]] = id;
  }

  // Words with one count lie together, so that a cell's place tells its weight.
  void lay_out(const WordTable& words, const CharacterIds& characters) {
    std::unordered_map<uint64_t, size_t> places;
    words.for_each([&](std::string_view word, uint64_t count) {
      places[count] += characters.length_of(word) + 1;
      spend(word.size());
    });
    size_t end = 1;
    for (auto& [count, place] : places) {
      total_ += static_cast<double>(count) * static_cast<double>(place);
      end += std::exchange(place, end);
      if (end > UINT32_MAX) throw TooManyWords();
      groups_.push_back({static_cast<uint32_t>(end), count});
    }
    cells_ = Pages<Cell>(end);
    cells_[0] = kGap;
    words.for_each([&](std::string_view word, uint64_t count) {
      size_t& place = places[count];
      Cell* cell = &cells_[place];
      characters.for_each_id(word, [&](uint32_t id) { *cell++ = static_cast<Cell>(id); });
      *cell++ = kGap;
      place = cell - cells_.data();
      spend(word.size());
    });
  }

  void learn(uint64_t least_count) {
    least_count = std::max<uint64_t>(least_count, 1);
    auto floor = static_cast<uint64_t>(total_ / static_cast<double>(wanted_) / kFirstFloorDivisor);
    while (learned_.tokens.size() < wanted_ && floor_ != least_count) {
      floor_ = std::max(floor, least_count);
      count_pairs();
      while (learned_.tokens.size() < wanted_ && !heap_.empty()) take_commonest();
      floor /= kFloorStep;
    }
  }

 private:
  static constexpr Cell kGap = std::numeric_limits<Cell>::max();
  // On real text, the last merge's count is above the text's length for each entry divided by this.
  static constexpr double kFirstFloorDivisor = 256;
  static constexpr uint64_t kFloorStep = 8;
  static constexpr size_t kPlacesAhead = 12, kWorkBetweenReports = 1 << 21;

  struct Group {
    uint32_t end;
    uint64_t weight;
  };

  struct Candidate {
    uint64_t count, key;
    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count : key > other.key;
    }
  };

  struct Replacement {
    uint32_t place;
    Cell before, after;
  };

  // The tokens on one side of a merge's places, and how often each stood there.
  struct Side {
    struct Neighbour {
      uint64_t count;
      uint32_t places;
      uint32_t* next_place;  // This is null unless the new pair is kept.
    };

    void add(Cell token, uint64_t weight) {
      if (token == kGap) return;
      if (!of[token].places++) seen.push_back(token);
      of[token].count += weight;
    }
    void list(Cell token, uint32_t place) {
      if (token != kGap && of[token].next_place) *of[token].next_place++ = place;
    }
    void clear() {
      for (const Cell token : seen) of[token] = {};
      seen.clear();
    }

    std::vector<Neighbour> of;
    std::vector<Cell> seen;
  };

  void spend(size_t work) {
    if ((work_ += work) < kWorkBetweenReports) return;
    work_ = 0;
    report_(learned_.merges.size());
  }

  template <typename Visit>
  void for_each_pair(Visit visit) {
    uint32_t place = 1;
    for (const auto [end, weight] : groups_) {
      for (; place < end; ++place) {
        const uint32_t first = place;
        for (Cell left = cells_[place]; left != kGap;) {
          const uint32_t start = std::exchange(place, place + lengths_[left]);
          const Cell right = cells_[place];
          if (right != kGap) visit(pair_key(left, right), start, weight);
          left = right;
        }
        spend(place - first);
      }
    }
  }

  void count_pairs() {
    pairs_ = {};
    PairTable all;
    for_each_pair([&](uint64_t key, uint32_t, uint64_t weight) {
      Pair& pair = all.find_or_add(key);
      pair.count += weight;
      ++pair.size;
    });
    all.for_each([&](Pair& pair) {
      if (pair.count >= floor_) pair.places.reset(new uint32_t[std::exchange(pair.size, 0)]);
    });
    for_each_pair([&](uint64_t key, uint32_t place, uint64_t) {
      Pair& pair = *all.find(key);
      if (pair.places) pair.places[pair.size++] = place;
    });
    pairs_ = std::move(all);
    pairs_.for_each([&](const Pair& pair) {
      if (pair.places) heap_.push({pair.count, pair.key});
    });
  }

  // The heap is not told when a count falls, so its top may have to go back in further down.
  void take_commonest() {
    const Candidate top = heap_.top();
    heap_.pop();
    Pair& pair = *pairs_.find(top.key);
    if (pair.count == top.count) {
      const auto places = std::move(pair.places);
      merge(static_cast<Cell>(top.key >> 32), static_cast<Cell>(top.key), places.get(), pair.size);
    } else if (pair.count >= floor_) {
      heap_.push({pair.count, top.key});
    }
  }

  void merge(Cell left, Cell right, const uint32_t* places, size_t size) {
    const Cell merged = add_token(left, right);
    replace(left, right, merged, places, size);
    for (const Cell token : before_.seen) pairs_.prefetch(pair_key(token, left));
    for (const Cell token : after_.seen) pairs_.prefetch(pair_key(right, token));
    for (const Cell token : before_.seen) lower(pair_key(token, left), before_.of[token].count);
    for (const Cell token : after_.seen) lower(pair_key(right, token), after_.of[token].count);
    // Where two places touch, the first one's neighbour has been merged too.
    after_.of[left].count -= before_.of[merged].count;
    for (const Cell token : before_.seen) keep(pair_key(token, merged), before_.of[token]);
    for (const Cell token : after_.seen) keep(pair_key(merged, token), after_.of[token]);
    for (const auto [place, before, after] : replacements_) {
      if (before != kGap) before_.list(before, place - lengths_[before]);
      after_.list(after, place);
    }
    before_.clear();
    after_.clear();
  }

  // A merge that spells a special token gets that token's id.
  Cell add_token(Cell left, Cell right) {
    std::vector<std::string>& tokens = learned_.tokens;
    std::string token = tokens[left] + tokens[right];
    spend(token.size());
    const auto known = first_ids_.find(token);
    const size_t id = known == first_ids_.end() ? tokens.size() : known->second;
    if (id == tokens.size()) tokens.push_back(std::move(token));
    learned_.merges.emplace_back(left, right);
    lengths_.resize(tokens.size());
    before_.of.resize(tokens.size());
    after_.of.resize(tokens.size());
    lengths_[id] = lengths_[left] + lengths_[right];
    return static_cast<Cell>(id);
  }

  // Going from left to right, as the library does, decides how a run of one token is paired.
  void replace(Cell left, Cell right, Cell merged, const uint32_t* places, size_t size) {
    const uint32_t middle = lengths_[left], length = lengths_[merged];
    auto group = groups_.begin();
    replacements_.clear();
    for (size_t i = 0; i < size; ++i) {
      __builtin_prefetch(&cells_[places[std::min(i + kPlacesAhead, size - 1)]]);
      const uint32_t place = places[i];
      Cell* const cell = &cells_[place];
      if (cell[0] != left || cell[middle] != right) continue;
      if (place >= group->end) {
        group = std::partition_point(group, groups_.end(), [&](Group g) { return g.end <= place; });
      }
      cell[0] = cell[middle] = cell[length - 1] = merged;
      before_.add(cell[-1], group->weight);
      after_.add(cell[length], group->weight);
      replacements_.push_back({place, cell[-1], cell[length]});
    }
    spend(size + kWorkBetweenReports / 1000);
  }

  void lower(uint64_t key, uint64_t count) {
    Pair* const pair = pairs_.find(key);
    if (pair && (pair->count -= count) < floor_) pair->places.reset();
  }

  void keep(uint64_t key, typename Side::Neighbour& neighbour) {
    if (neighbour.count < floor_) return;
    Pair& pair = pairs_.find_or_add(key);
    pair.count = neighbour.count;
    pair.size = neighbour.places;
    pair.places.reset(neighbour.next_place = new uint32_t[pair.size]);
    heap_.push({pair.count, key});
  }

  Learned& learned_;
  const size_t wanted_;
  const Report report_;
  std::unordered_map<std::string, uint32_t> first_ids_;
  std::vector<uint32_t> lengths_;  // Of each token, in cells.

  Pages<Cell> cells_{1};
  std::vector<Group> groups_;
  double total_ = 0;  // The length of the whole text, in cells.

  uint64_t floor_ = 0;
  PairTable pairs_;
  std::priority_queue<Candidate> heap_;

  Side before_, after_;
  std::vector<Replacement> replacements_;
  size_t work_ = 0;
};

}  // namespace kernel
