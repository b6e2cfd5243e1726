// Finds spaces and record ends, 64 bytes at a time.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "buffers.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace kernel {

constexpr size_t kScanBytes = 64;

// A copy of a chunk with room after it, since scanning and keys read whole blocks.
class PaddedText {
 public:
  // In `records`, every record is followed by `terminator`.
  std::string_view hold(std::string_view records, char terminator) {
    if (terminator == ' ' || (!records.empty() && records.back() != terminator)) {
      throw std::invalid_argument("the last record has no terminator");
    }
    copy_.reserve(records.size() + kScanBytes);
    return {copy_.assign(records).append(kScanBytes, '\0').data(), records.size()};
  }

  void release_if_large() {
    if (copy_.size() > kMostScratchKept) std::string().swap(copy_);
  }

 private:
  std::string copy_;
};

// Bit i says whether byte i is a space or `terminator`.
inline uint64_t portable_separators(const char* bytes, char terminator) {
  constexpr uint64_t kOnes = 0x0101010101010101, kLow7 = 0x7F * kOnes;
  const auto zero_bytes = [](uint64_t x) { return ~(((x & kLow7) + kLow7) | x | kLow7); };
  uint64_t mask = 0;
  for (size_t i = 0; i < kScanBytes; i += 8) {
    uint64_t eight;
    std::memcpy(&eight, bytes + i, sizeof eight);
    const uint64_t hits = zero_bytes(eight ^ ' ' * kOnes) |
                          zero_bytes(eight ^ static_cast<uint8_t>(terminator) * kOnes);
    // The product gathers the eight flags in its top byte.
    mask |= (hits >> 7) * 0x0102040810204080 >> 56 << i;
  }
  return mask;
}

// SSE2 is part of x86-64, so there is nothing to detect.
inline uint64_t vector_separators(const char* bytes, char terminator) {
#ifdef __SSE2__
  uint64_t mask = 0;
  for (size_t i = 0; i < kScanBytes; i += 16) {
    const __m128i block = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    const __m128i hits = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8(' ')),
                                      _mm_cmpeq_epi8(block, _mm_set1_epi8(terminator)));
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(hits)) << i;
  }
  return mask;
#else
  return portable_separators(bytes, terminator);
#endif
}

}  // namespace kernel
