// MinHash signatures, which estimate the Jaccard similarity of two documents' n-grams.
#pragma once

#include <cmath>

#include "hashing.h"

namespace signatures {

// With 256 values, a similarity of 0.6 lies six standard deviations below the default of 0.8.
constexpr size_t kValues = 256;
// A signature keeps four bits of each value. Two unrelated values then agree one time in 16.
constexpr size_t kValuesPerWord = 8;
constexpr size_t kSignatureWords = kValues / kValuesPerWord;
// Documents are compared only if they agree in all the values of one band.
constexpr size_t kBands = 8;

using Sketch = std::array<uint64_t, kValues>;

// "Fast Similarity Sketching" (Dahlgaard, Knudsen and Thorup, 2017). Each round throws every
// n-gram into one of the bins, which keeps the least value of the earliest round. That is as exact
// as a hash function for each bin, and a long document needs one round where those need 256.
inline Sketch sketch_of(std::vector<uint64_t>& grams) {
  constexpr uint64_t kEmpty = ~uint64_t{0};
  constexpr int kValueBits = 40;
  Sketch sketch;
  sketch.fill(kEmpty);
  size_t filled = 0;
  for (uint64_t round = 0; filled < kValues; ++round) {
    // A long run of one phrase would otherwise be gone through hundreds of times.
    if (round == 1 && filled < kValues / 2 && grams.size() > 2 * filled) keep_distinct(grams);
    const uint64_t salt = scrambled(round + kGoldenRatio);
    for (const uint64_t gram : grams) {
      const uint64_t hash = folded_product(gram ^ salt, kSalts[0]);
      uint64_t& bin = sketch[hash % kValues];
      filled += bin == kEmpty;
      bin = std::min(bin, round << kValueBits | hash >> (64 - kValueBits));
    }
  }
  return sketch;
}

inline void write_signature(const Sketch& sketch, uint32_t* words) {
  std::fill(words, words + kSignatureWords, 0);
  for (size_t bin = 0; bin < kValues; ++bin) {
    words[bin / kValuesPerWord] |= static_cast<uint32_t>(sketch[bin] & 15)
                                   << bin % kValuesPerWord * 4;
  }
}

inline int agreeing_values(const uint32_t* first, const uint32_t* second) {
  uint32_t differing = 0;
  for (size_t word = 0; word < kSignatureWords; ++word) {
    uint32_t bits = first[word] ^ second[word];
    bits |= bits >> 2;
    bits |= bits >> 1;
    differing += (bits & 0x11111111) * 0x11111111 >> 28;
  }
  return static_cast<int>(kValues - differing);
}

// How many values two signatures must agree in, for their documents to have this similarity.
inline int values_needed(double similarity) {
  return static_cast<int>(std::ceil(kValues * (similarity + (1 - similarity) / 16)));
}

// A band is as wide as it can be while two documents of this similarity agree in it one time in
// four. Then nine in ten such pairs share one of the bands, and nearly all closer pairs do.
inline size_t band_width(double similarity) {
  size_t width = 1;
  for (double chance = similarity * similarity; chance >= 0.25 && width < kValues / kBands;
       chance *= similarity) {
    ++width;
  }
  return width;
}

inline uint64_t band_key(const Sketch& sketch, size_t band, size_t width) {
  uint64_t key = band;
  for (size_t bin = band * width; bin < (band + 1) * width; ++bin) {
    key = scrambled(key * kGoldenRatio + sketch[bin]);
  }
  return key;
}

}  // namespace signatures
