// A batch of words on their way through the cache. Their keys are made as they come, which sends
// for their cache lines. When the batch is full those have arrived, and the ids are gathered.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "steps/step.h"
#include "vectors.h"
#include "word_cache.h"

namespace kernel {

class Lookups {
 public:
  static constexpr size_t kMost = 256;
  using Lookup = WordCache::Lookup;

  explicit Lookups(const WordCache& cache) : cache_(cache) {}

  size_t size() const { return size_; }
  void clear() { size_ = 0; }
  Lookup operator[](size_t i) const { return {keys_[i], starts_[i], buckets_[i]}; }

  void add(const Lookup& lookup) { set(size_++, lookup); }

  // There must be room for all of them.
  void add(const Parts& words) {
    with_vectors([&](auto vectors) { add_words(vectors, words); });
    size_ += words.count;
  }

  // Gathers the ids of the words that are whole in their cache lines. It takes no branch, since the
  // processor could not predict one. Returns the number of other items.
  template <bool kWithLimits>
  size_t gather() {
    return with_vectors([this](auto vectors) { return gather_with<kWithLimits>(vectors); });
  }

  // These tell what `gather` found. The ids of an item end where those of the next start.
  size_t other(size_t number) const { return others_[number]; }
  const uint32_t* ids(size_t i) const { return ids_ + places_[i]; }
  uint16_t limit(size_t i) const { return limits_[i]; }

 private:
  void set(size_t i, const Lookup& lookup) {
    keys_[i].head = lookup.key.head;
    keys_[i].tail = lookup.key.tail;
    starts_[i] = lookup.start;
    buckets_[i] = lookup.bucket;
  }

  template <bool kWithLimits, typename V>
  size_t gather_with(V vectors) {
    const size_t count = size_;
    const WordCache::Bucket* const buckets = cache_.buckets();
    size_t place = 0, others = 0;
    // Two short loops let the processor work on more words at once than a single one would.
    WordCache::Value values[kMost];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i)
      copy_value(vectors, buckets[buckets_[i]], keys_[i], values[i]);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      // The count and the limit are copied too, and the next ids overwrite them.
      const size_t ids = values[i].count;
      std::memcpy(ids_ + place, values + i, sizeof *values);
      if (kWithLimits) limits_[i] = values[i].limit;
      counts_[i] = static_cast<char>(ids);
      places_[i] = static_cast<uint16_t>(place);
      place += ids;
    }
    places_[count] = static_cast<uint16_t>(place);
    for (uint32_t at = 0; at < count; at += kScanBytes) {
      others += V::list(V::equal(counts_ + at, 0) & first_bits(count - at), at, others_ + others);
    }
    return others;
  }

  void add_words(Portable, const Parts& words) {
    for (size_t i = 0; i < words.count; ++i) set(size_ + i, cache_.prepare(words[i]));
  }

  // The value is all zeros if the bucket lacks the key.
  static void copy_value(Portable, const WordCache::Bucket& bucket, const WordCache::Key& key,
                         WordCache::Value& value) {
    value = bucket.value_of(key);
  }

#ifdef __x86_64__
  // This is WordCache::prepare for eight words at a time.
  [[KERNEL_AVX2]] void add_words(Avx2, const Parts words) {
    const __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i bytes = both_halves(_mm_set_epi64x(0x0F0E0D0C0B0A0908, 0x0706050403020100));
    const __m256i last_byte = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(15));
    const __m256i factors = both_halves(load(WordCache::kFactors));
    const __m256i text = _mm256_set1_epi64x(reinterpret_cast<intptr_t>(words.text));
    const __m128i shift = _mm_cvtsi32_si128(cache_.hash_shift());
    const WordCache::Bucket* const buckets = cache_.buckets();
    const size_t first = size_;
    alignas(32) uint32_t all_lengths[kMost];
    for (size_t done = 0; done < words.count; done += 8) {
      // Past the last word, an empty one at the start of the text stands in.
      const __m256i is_word =
          _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(words.count - done)), places);
      // A masked load would spare the padding, but is very slow on some of AMD's processors.
      const __m256i starts = _mm256_and_si256(load_eight(words.starts + done), is_word);
      const __m256i ends = _mm256_and_si256(load_eight(words.ends + done), is_word);
      store(all_lengths + done, _mm256_sub_epi32(ends, starts));
      const size_t at = first + done;
      store(starts_ + at, _mm256_add_epi64(text, _mm256_cvtepu32_epi64(half<0>(starts))));
      store(starts_ + at + 4, _mm256_add_epi64(text, _mm256_cvtepu32_epi64(half<1>(starts))));
    }
    char long_words[kMost / 8] = {};
    size_t fetched = first;
    for (size_t done = 0; done < words.count; done += 8) {
      const size_t at = first + done;
      const __m256i lengths = load_eight(all_lengths + done);
      __m256i products[4];
      for (size_t i = 0; i < 4; ++i) {  // The halves of a vector have the words i and i + 4.
        const __m256i length =
            _mm256_shuffle_epi8(lengths, _mm256_set1_epi8(static_cast<char>(4 * i)));
        const __m256i raw = _mm256_set_m128i(load(starts_[at + i + 4]), load(starts_[at + i]));
        const __m256i key = _mm256_or_si256(_mm256_and_si256(raw, _mm256_cmpgt_epi8(length, bytes)),
                                            _mm256_and_si256(length, last_byte));
        store(keys_ + at + i, half<0>(key));
        store(keys_ + at + i + 4, half<1>(key));
        products[i] = _mm256_mullo_epi32(key, factors);
      }
      const __m256i hashes = _mm256_hadd_epi32(_mm256_hadd_epi32(products[0], products[1]),
                                               _mm256_hadd_epi32(products[2], products[3]));
      const __m256i is_short =
          _mm256_cmpeq_epi32(_mm256_srli_epi32(lengths, 4), _mm256_setzero_si256());
      long_words[done / 8] = static_cast<char>(~_mm256_movemask_ps(_mm256_castsi256_ps(is_short)));
      store(buckets_ + at, _mm256_and_si256(_mm256_srl_epi32(hashes, shift), is_short));
      // The prefetches lag behind, so that they need not wait for the hashes.
      if (done < 24) continue;
      for (size_t i = 0; i < 8; ++i) __builtin_prefetch(buckets + buckets_[fetched++]);
    }
    while (fetched < first + words.count) __builtin_prefetch(buckets + buckets_[fetched++]);
    for (size_t done = 0; done < words.count; done += 64) {
      for (uint64_t bits = load8(long_words + done / 8); bits; bits &= bits - 1) {
        const size_t i = done + lowest_bit(bits);
        set(first + i, cache_.prepare(words[i]));
      }
    }
  }

  [[KERNEL_AVX2]] static void copy_value(Avx2, const WordCache::Bucket& bucket,
                                         const WordCache::Key& key, WordCache::Value& value) {
    const auto* const line = reinterpret_cast<const __m256i*>(&bucket);
    const __m256i halves = _mm256_cmpeq_epi64(line[0], both_halves(load(&key)));
    const __m256i is_same = _mm256_and_si256(halves, _mm256_shuffle_epi32(halves, 0x4E));
    const __m256i values = _mm256_and_si256(is_same, line[1]);
    store(&value, _mm_or_si128(half<0>(values), half<1>(values)));
  }

  [[KERNEL_AVX2]] static __m128i load(const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i*>(from));
  }
  [[KERNEL_AVX2]] static __m256i load_eight(const uint32_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  [[KERNEL_AVX2]] static void store(void* to, __m128i value) {
    _mm_storeu_si128(static_cast<__m128i*>(to), value);
  }
  [[KERNEL_AVX2]] static void store(void* to, __m256i value) {
    _mm256_storeu_si256(static_cast<__m256i*>(to), value);
  }
  [[KERNEL_AVX2]] static __m256i both_halves(__m128i value) {
    return _mm256_broadcastsi128_si256(value);
  }
  template <int kHalf>
  [[KERNEL_AVX2]] static __m128i half(__m256i value) {
    return kHalf ? _mm256_extracti128_si256(value, 1) : _mm256_castsi256_si128(value);
  }
#endif

  const WordCache& cache_;
  size_t size_ = 0;
  // Vectors write up to seven items too many.
  alignas(64) WordCache::Key keys_[kMost + 8];
  const char* starts_[kMost + 8];
  uint32_t buckets_[kMost + 8];

  uint32_t ids_[kMost * WordCache::kInlineIds + kPadding<uint32_t>], others_[kMost];
  uint16_t places_[kMost + 1], limits_[kMost];
  char counts_[kMost] = {};
};

}  // namespace kernel
