// Finds spaces, 64 bytes at a time.
#pragma once

#include <cstdint>

#include "../unicode.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace kernel {

constexpr size_t kScanBytes = 64;

// Bit i says whether byte i is a space.
inline uint64_t portable_spaces(const char* bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101, kLow7 = 0x7F * kOnes;
  uint64_t mask = 0;
  for (size_t i = 0; i < kScanBytes; i += 8) {
    const uint64_t others = load8(bytes + i) ^ ' ' * kOnes;
    const uint64_t hits = ~(((others & kLow7) + kLow7) | others | kLow7);
    // The product gathers the eight flags in its top byte.
    mask |= (hits >> 7) * 0x0102040810204080 >> 56 << i;
  }
  return mask;
}

// SSE2 is part of x86-64, so there is nothing to detect.
inline uint64_t vector_spaces(const char* bytes) {
#ifdef __SSE2__
  uint64_t mask = 0;
  for (size_t i = 0; i < kScanBytes; i += 16) {
    const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_set1_epi8(' '))))
            << i;
  }
  return mask;
#else
  return portable_spaces(bytes);
#endif
}

}  // namespace kernel
