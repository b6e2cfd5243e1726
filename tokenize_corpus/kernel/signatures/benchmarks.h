// Finds the benchmark item, if any, of which a document holds at least half the n-grams.
#pragma once

#include <optional>
#include <tuple>

#include "hashing.h"

namespace signatures {

// In the middle of a document, an item's first and last tokens may differ, which spoils two of its
// n-grams. A shorter item than this could then be missed, or be met by chance.
constexpr size_t kShortestItem = 13;

// It does not change once it is built, so forked workers share its memory.
class Benchmarks {
 public:
  // What one search needs to write to.
  struct Scratch {
    std::vector<uint32_t> found, hit_items, hits;
  };

  explicit Benchmarks(const std::vector<Document>& items) : gram_counts_(items.size()) {
    size_t most_grams = 0;
    for (const Document& item : items) most_grams += item.size;
    postings_.reserve(most_grams);
    std::vector<uint64_t> grams;
    for (uint32_t item = 0; item < items.size(); ++item) {
      if (items[item].size < kShortestItem) continue;
      hash_grams(items[item], grams);
      keep_distinct(grams);
      gram_counts_[item] = static_cast<uint32_t>(grams.size());
      for (const uint64_t gram : grams) postings_.push_back({gram, item});
    }
    std::sort(postings_.begin(), postings_.end(),
              [](const Posting& a, const Posting& b) { return a.gram < b.gram; });
    index_postings();
  }

  // Of several items, it returns the first.
  std::optional<uint32_t> item_in(const std::vector<uint64_t>& grams, Scratch& scratch) const {
    auto& [found, hit_items, hits] = scratch;
    found.clear();
    for (const uint64_t gram : grams) {
      const uint64_t bits = filter_bits(gram);
      if ((filter_[slot_of(gram)] & bits) != bits) continue;
      const Posting* end = postings_.data() + starts_[slot_of(gram) + 1];
      const Posting* first =
          std::partition_point(postings_.data() + starts_[slot_of(gram)], end,
                               [gram](const Posting& posting) { return posting.gram < gram; });
      if (first != end && first->gram == gram)
        found.push_back(static_cast<uint32_t>(first - postings_.data()));
    }
    keep_distinct(found);
    hits.resize(gram_counts_.size());
    hit_items.clear();
    for (const uint32_t first : found) {
      const uint64_t gram = postings_[first].gram;
      for (size_t at = first; at < postings_.size() && postings_[at].gram == gram; ++at) {
        const uint32_t item = postings_[at].item;
        if (hits[item]++ == 0) hit_items.push_back(item);
      }
    }
    std::optional<uint32_t> held;
    for (const uint32_t item : hit_items) {
      if (2 * hits[item] >= gram_counts_[item] && (!held || item < *held)) held = item;
      hits[item] = 0;
    }
    return held;
  }

 private:
  struct __attribute__((packed)) Posting {
    uint64_t gram;
    uint32_t item;
  };

  // A slot stands for the n-grams with the same first bits: two to four of them, on average.
  size_t slot_of(uint64_t gram) const { return gram >> (64 - slot_bits_); }

  static uint64_t filter_bits(uint64_t gram) {
    return uint64_t{1} << gram % 64 | uint64_t{1} << (gram >> 6) % 64 |
           uint64_t{1} << (gram >> 12) % 64;
  }

  void index_postings() {
    while (size_t{4} << slot_bits_ < postings_.size()) ++slot_bits_;
    filter_.resize(size_t{1} << slot_bits_);
    starts_.resize(filter_.size() + 1);
    for (const Posting& posting : postings_) {
      filter_[slot_of(posting.gram)] |= filter_bits(posting.gram);
      ++starts_[slot_of(posting.gram) + 1];
    }
    for (size_t slot = 0; slot < filter_.size(); ++slot) starts_[slot + 1] += starts_[slot];
  }

  // The number of distinct n-grams in each item.
  std::vector<uint32_t> gram_counts_;
  // Sorted by n-gram.
  std::vector<Posting> postings_;
  int slot_bits_ = 1;
  // For each slot: a Bloom filter, which turns away 99% of absent n-grams, and its first posting.
  std::vector<uint64_t> filter_;
  std::vector<uint32_t> starts_;
};

}  // namespace signatures
