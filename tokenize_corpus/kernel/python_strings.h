// Python's strings as UTF-8. They hold 1, 2 or 4 bytes for each character. Asking Python for their
// UTF-8 would allocate a copy of each, which takes a fifth as long as tokenizing them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "unicode.h"

namespace kernel {

// Returns nothing if a character is a surrogate, which UTF-8 cannot hold.
template <typename Unit>
std::optional<size_t> utf8_size(const Unit* text, size_t length) {
  constexpr size_t kStretch = 1 << 14;  // So few that their sum fits in 16 bits, as vectors like.
  size_t size = length;
  for (size_t start = 0; start < length; start += kStretch) {
    uint16_t more = 0, surrogates = 0;
    for (size_t i = start; i < std::min(length, start + kStretch); ++i) {
      const char32_t character = text[i];
      more += static_cast<uint16_t>((character >= 0x80) + (character >= 0x800) +
                                    (character >= 0x10000));
      surrogates |= character >> 11 == 0xD800 >> 11;
    }
    if (surrogates) return {};
    size += more;
  }
  return size;
}

// Returns the end of what it wrote.
template <typename Unit>
char* write_utf8(char* __restrict out, const Unit* __restrict text, size_t length) {
  constexpr size_t kBlock = 32;
  for (; length >= kBlock; text += kBlock, length -= kBlock) {
    Unit all_bits = 0;
    for (size_t i = 0; i < kBlock; ++i) {
      all_bits |= text[i];
      out[i] = static_cast<char>(text[i]);
    }
    if (all_bits < 0x80) {
      out += kBlock;
    } else {
      for (size_t i = 0; i < kBlock; ++i) out = write_utf8(out, text[i]);
    }
  }
  for (size_t i = 0; i < length; ++i) out = write_utf8(out, text[i]);
  return out;
}

}  // namespace kernel
