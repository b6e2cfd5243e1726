// Questions about 64 bytes at a time, answered with the widest instructions that the processor has.
// Bit i of an answer is for byte i. A loop is written once, and `with_vectors` compiles it for each
// instruction set, so one build runs everywhere.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "unicode.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace kernel {

constexpr size_t kScanBytes = 64;

// The bits for the first `count` bytes of a block.
inline uint64_t first_bits(size_t count) {
  return count < kScanBytes ? (uint64_t{1} << count) - 1 : ~uint64_t{0};
}

inline uint32_t lowest_bit(uint64_t bits) { return static_cast<uint32_t>(__builtin_ctzll(bits)); }

// The low half of a character picks a row, and its high half a bit of that row.
struct AsciiSet {
  uint8_t rows[16] = {};

  void set(uint8_t character, bool is_member) {
    const unsigned bit = 1u << (character >> 4), row = rows[character & 15];
    rows[character & 15] = static_cast<uint8_t>(is_member ? row | bit : row & ~bit);
  }
};

// Plain integer code, 8 bytes at a time.
struct Portable {
  static constexpr bool kIsWide = false;

  template <int kBit>
  static uint64_t with_bit(const char* bytes) {
    return gathered(bytes, [](uint64_t eight) { return eight << (7 - kBit); });
  }

  static uint64_t equal(const char* bytes, uint8_t value) {
    return gathered(bytes, [=](uint64_t eight) { return each_below(eight ^ value * kOnes, 1); });
  }

  // `limit` is at most 128 here.
  static uint64_t below(const char* bytes, uint8_t limit) {
    return gathered(bytes, [=](uint64_t eight) { return each_below(eight, limit); });
  }

  // Writes `base` plus the place of each bit, and returns their number. There must be room for 64.
  static size_t list(uint64_t bits, uint32_t base, uint32_t* places) {
    size_t count = 0;
    for (; bits; bits &= bits - 1) places[count++] = base + lowest_bit(bits);
    return count;
  }

 private:
  static constexpr uint64_t kOnes = 0x0101010101010101, kTops = 0x80 * kOnes;

  static uint64_t each_below(uint64_t eight, uint8_t limit) {
    return ~(((eight | kTops) - limit * kOnes) | eight);
  }

  // `test` answers in the top bit of each byte. The product gathers those in its top byte.
  template <typename Test>
  static uint64_t gathered(const char* bytes, Test test) {
    uint64_t bits = 0;
    for (size_t i = 0; i < kScanBytes; i += 8) {
      bits |= (test(load8(bytes + i)) & kTops) * 0x0002040810204081 >> 56 << i;
    }
    return bits;
  }
};

enum class Vectors { kPortable, kAvx2, kAvx512 };

#ifdef __x86_64__
#define KERNEL_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define KERNEL_AVX512 gnu::target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512vbmi2")

struct Avx2 {
  static constexpr bool kIsWide = true;

  template <int kBit>
  [[KERNEL_AVX2]] static uint64_t with_bit(const char* bytes) {
    return tops(_mm256_slli_epi16(load(bytes), 7 - kBit),
                _mm256_slli_epi16(load(bytes + 32), 7 - kBit));
  }

  [[KERNEL_AVX2]] static uint64_t equal(const char* bytes, uint8_t value) {
    const __m256i all = _mm256_set1_epi8(static_cast<char>(value));
    return tops(_mm256_cmpeq_epi8(load(bytes), all), _mm256_cmpeq_epi8(load(bytes + 32), all));
  }

  [[KERNEL_AVX2]] static uint64_t below(const char* bytes, uint8_t limit) {
    const __m256i all = _mm256_set1_epi8(static_cast<char>(limit));
    return nonzero(_mm256_subs_epu8(all, load(bytes)), _mm256_subs_epu8(all, load(bytes + 32)));
  }

  [[KERNEL_AVX2]] static uint64_t among(const char* bytes, const AsciiSet& set) {
    return nonzero(looked_up(load(bytes), set), looked_up(load(bytes + 32), set));
  }

  // A table has the places for each byte of bits. Eight are written, and the next byte's overwrite
  // those that are too many.
  [[KERNEL_AVX2]] static size_t list(uint64_t bits, uint32_t base, uint32_t* places) {
    static constexpr std::array<uint64_t, 256> kPlaces = [] {
      std::array<uint64_t, 256> all{};
      for (unsigned byte = 0; byte < all.size(); ++byte) {
        for (unsigned bit = 8; bit--;) {
          if (byte >> bit & 1) all[byte] = all[byte] << 8 | bit;
        }
      }
      return all;
    }();
    if (!bits) return 0;
    __m256i bases = _mm256_set1_epi32(static_cast<int>(base));
    size_t count = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i, bits >>= 8) {
      const __m128i own = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(&kPlaces[bits & 255]));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(places + count),
                          _mm256_add_epi32(_mm256_cvtepu8_epi32(own), bases));
      bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
      count += static_cast<size_t>(_mm_popcnt_u64(bits & 255));
    }
    return count;
  }

 private:
  [[KERNEL_AVX2]] static __m256i load(const char* bytes) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
  }

  [[KERNEL_AVX2]] static uint64_t tops(__m256i low, __m256i high) {
    return static_cast<uint32_t>(_mm256_movemask_epi8(low)) |
           uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(high))} << 32;
  }

  [[KERNEL_AVX2]] static uint64_t nonzero(__m256i low, __m256i high) {
    const __m256i zero = _mm256_setzero_si256();
    return ~tops(_mm256_cmpeq_epi8(low, zero), _mm256_cmpeq_epi8(high, zero));
  }

  [[KERNEL_AVX2]] static __m256i looked_up(__m256i bytes, const AsciiSet& set) {
    const __m256i rows =
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(set.rows)));
    const __m256i bits = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
    const __m256i high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7));
    return _mm256_and_si256(_mm256_shuffle_epi8(rows, bytes), _mm256_shuffle_epi8(bits, high));
  }
};

struct Avx512 : Avx2 {
  template <int kBit>
  [[KERNEL_AVX512]] static uint64_t with_bit(const char* bytes) {
    const __m512i bit = _mm512_set1_epi8(static_cast<char>(1 << kBit));
    return _mm512_test_epi8_mask(_mm512_loadu_si512(bytes), bit);
  }

  [[KERNEL_AVX512]] static uint64_t equal(const char* bytes, uint8_t value) {
    const __m512i all = _mm512_set1_epi8(static_cast<char>(value));
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), all);
  }

  [[KERNEL_AVX512]] static uint64_t below(const char* bytes, uint8_t limit) {
    const __m512i all = _mm512_set1_epi8(static_cast<char>(limit));
    return _mm512_cmplt_epu8_mask(_mm512_loadu_si512(bytes), all);
  }

  [[KERNEL_AVX512]] static size_t list(uint64_t bits, uint32_t base, uint32_t* places) {
    static constexpr std::array<uint8_t, kScanBytes> kPlaces = [] {
      std::array<uint8_t, kScanBytes> all{};
      for (uint8_t i = 0; i < kScanBytes; ++i) all[i] = i;
      return all;
    }();
    __m128i packed[4];
    _mm512_storeu_si512(packed, _mm512_maskz_compress_epi8(bits, _mm512_loadu_si512(&kPlaces)));
    const auto count = static_cast<size_t>(_mm_popcnt_u64(bits));
    const __m512i bases = _mm512_set1_epi32(static_cast<int>(base));
    for (size_t i = 0; i < 2 || 16 * i < count; ++i) {
      const __m512i widened = _mm512_maskz_cvtepu8_epi32(0xFFFF, packed[i]);
      _mm512_storeu_si512(places + 16 * i, _mm512_add_epi32(widened, bases));
    }
    return count;
  }
};

// `flatten` inlines the work, which is thereby compiled for these instructions.
template <typename Work>
[[KERNEL_AVX2, gnu::flatten]] auto with_avx2(const Work& work) {
  return work(Avx2());
}

template <typename Work>
[[KERNEL_AVX512, gnu::flatten]] auto with_avx512(const Work& work) {
  return work(Avx512());
}
#endif

inline Vectors widest_vectors() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
    // The earlier processors with AVX-512, which lack VBMI2, slow their clock to run it.
    const bool is_recent =
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2");
    return is_recent ? Vectors::kAvx512 : Vectors::kAvx2;
  }
#endif
  return Vectors::kPortable;
}

// Tests and benchmarks choose narrower ones.
inline std::atomic<Vectors> chosen_vectors{widest_vectors()};

// Calls work(Portable()), work(Avx2()) or work(Avx512()).
template <typename Work>
auto with_vectors(const Work& work) {
#ifdef __x86_64__
  const Vectors chosen = chosen_vectors.load(std::memory_order_relaxed);
  if (chosen == Vectors::kAvx512) return with_avx512(work);
  if (chosen == Vectors::kAvx2) return with_avx2(work);
#endif
  return work(Portable());
}

// This is `is_valid_utf8` for a text with kScanBytes readable bytes after it.
inline bool is_valid_padded_utf8(std::string_view text) {
  return with_vectors([text](auto vectors) {
    using V = decltype(vectors);
    if constexpr (!V::kIsWide) return is_valid_utf8(text);
    uint64_t wrong = 0, due = 0;  // Continuation bytes are due at these places of the next block.
    for (size_t at = 0; at < text.size(); at += kScanBytes) {
      const char* const bytes = text.data() + at;
      const uint64_t high = V::template with_bit<7>(bytes) & first_bits(text.size() - at);
      if (!(high | due)) continue;
      // These are the first bytes of characters of at least 2, 3 and 4 bytes.
      const uint64_t two = high & ~V::below(bytes, 0xC0), three = high & ~V::below(bytes, 0xE0),
                     four = high & ~V::below(bytes, 0xF0);
      wrong |= (high ^ two) ^ (due | two << 1 | three << 2 | four << 3);
      due = two >> 63 | three >> 62 | four >> 61;
      // Overlong forms, surrogates and values past U+10FFFF show in the first two bytes.
      const uint64_t under_90 = V::below(bytes + 1, 0x90), under_a0 = V::below(bytes + 1, 0xA0);
      wrong |= two & (V::below(bytes, 0xC2) | ~V::below(bytes, 0xF5) |
                      (V::equal(bytes, 0xE0) & under_a0) | (V::equal(bytes, 0xED) & ~under_a0) |
                      (V::equal(bytes, 0xF0) & under_90) | (V::equal(bytes, 0xF4) & ~under_90));
    }
    return !(wrong | due);
  });
}

}  // namespace kernel
