// Hashes of documents and of their n-grams. They decide which documents a mix removes, so they
// must stay the same in every release.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace signatures {

// The ids of a document, without its BOS and EOS.
struct Document {
  const uint32_t* ids;
  size_t size;
};

constexpr size_t kGramTokens = 8;

// The fractional parts of the square roots of 3, 7, 17 and 23, and of the golden ratio. Ids lie
// below 2^31 and each of these has a top bit set in one half, so no ids can make a factor zero.
constexpr uint64_t kSalts[] = {0xBB67AE8584CAA73B, 0xA54FF53A5F1D36F1, 0x1F83D9ABFB41BD6B,
                               0xCBBB9D5DC1059ED8};
constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

inline uint64_t folded_product(uint64_t a, uint64_t b) {
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// The finalizer of SplitMix64. No two values give the same result.
inline uint64_t scrambled(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

inline uint64_t two_ids(const uint32_t* ids) { return ids[0] | uint64_t{ids[1]} << 32; }

struct ContentHash {
  uint64_t high, low;

  bool operator==(const ContentHash& other) const { return high == other.high && low == other.low; }
};

// The two halves are separate chains, each of which takes in every id.
inline ContentHash content_hash(Document document) {
  ContentHash hash{scrambled(document.size + kSalts[0]), scrambled(document.size + kSalts[1])};
  const auto add = [&hash](const uint32_t* four) {
    const uint64_t first = two_ids(four), second = two_ids(four + 2);
    hash.high += folded_product(first ^ kSalts[0], second ^ hash.high);
    hash.low += folded_product(second ^ kSalts[1], first ^ hash.low);
  };
  size_t done = 0;
  for (; done + 4 <= document.size; done += 4) add(document.ids + done);
  uint32_t rest[4] = {};
  std::copy(document.ids + done, document.ids + document.size, rest);
  add(rest);
  return {scrambled(hash.high), scrambled(hash.low)};
}

// Replaces `grams` by the hash of each n-gram. A document with too few ids has none.
inline void hash_grams(Document document, std::vector<uint64_t>& grams) {
  grams.resize(document.size < kGramTokens ? 0 : document.size - kGramTokens + 1);
  const uint32_t* ids = document.ids;
  for (uint64_t& gram : grams) {
    const uint64_t head = folded_product(two_ids(ids) ^ kSalts[0], two_ids(ids + 2) ^ kSalts[1]);
    const uint64_t tail =
        folded_product(two_ids(ids + 4) ^ kSalts[2], two_ids(ids + 6) ^ kSalts[3]);
    gram = folded_product(head ^ tail, kGoldenRatio);
    ++ids;
  }
}

template <typename T>
void keep_distinct(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace signatures
