// The pairs of bytes at which a step has to look closer. All others are passed over quickly, since
// no character is decoded.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../unicode.h"
#include "../vectors.h"

namespace kernel {

// The byte after a text must be readable.
class Openings {
 public:
  static Openings none() { return {}; }

  static Openings of_all_characters() {
    Openings all;
    for (int byte = 0; byte < 256; ++byte) {
      if (!is_continuation(static_cast<uint8_t>(byte))) all.set({static_cast<char>(byte)}, true);
    }
    return all;
  }

  // Marks, or unmarks, every place at which `start` may stand.
  void set(const std::string& start, bool is_opening) {
    const uint8_t first = byte_at(start, 0);
    const bool is_one_byte = start.size() == 1;
    for (size_t any = 0; any < (is_one_byte ? 256 : 1); ++any) {
      const size_t pair = pair_at(start.c_str()) | any << 8;
      marks_[pair] = is_opening;
      if (is_opening && (first | pair >> 8) < 0x80)
        seconds_.set(static_cast<uint8_t>(pair >> 8), true);
    }
    if (first < 0x80 && (is_opening || is_one_byte)) firsts_.set(first, is_opening);
    has_others_ |= first >= 0x80;
  }

  // Unmarks the pairs with which only dull characters start. `block` comes from `block_around`.
  template <typename IsDull>
  void rule_out(const std::u32string& block, IsDull is_dull) {
    // Two bytes tell a character up to U+07FF, and then a group of 64, and then too little.
    if (block[0] > 0xFFFF) return;
    const size_t group = block[0] < 0x800 ? 1 : 64;
    for (const char32_t* first = block.data(); first != block.data() + block.size();
         first += group) {
      if (!std::all_of(first, first + group, is_dull)) continue;
      std::string start;
      append_utf8(start, *first);
      set(start, false);
    }
  }

  bool has(const char* bytes) const { return marks_[pair_at(bytes)]; }

  // Returns the first marked place from `at` on, or the end of the text.
  size_t next(std::string_view text, size_t at) const {
    if (at + kScanBytes <= text.size() && (has(text.data() + at) || skip_blocks(text, at)))
      return at;
    for (; at + 8 <= text.size(); at += 8) {
      uint32_t found = 0;
      for (size_t i = 8; i--;) found = found * 2 + marks_[pair_at(text.data() + at + i)];
      if (found) return at + static_cast<size_t>(__builtin_ctz(found));
    }
    while (at < text.size() && !has(text.data() + at)) ++at;
    return at;
  }

 private:
  static constexpr size_t kPairs = 1 << 16;

  static size_t pair_at(const char* bytes) {
    return static_cast<uint8_t>(bytes[0]) | size_t{static_cast<uint8_t>(bytes[1])} << 8;
  }

  // Moves `at` to a marked place and returns true, or else as far as whole blocks reach.
  bool skip_blocks(std::string_view text, size_t& at) const {
    return with_vectors([&](auto vectors) {
      using V = decltype(vectors);
      if constexpr (V::kIsWide) {
        for (; at + kScanBytes <= text.size(); at += kScanBytes) {
          const char* const bytes = text.data() + at;
          uint64_t likely = V::among(bytes, firsts_) &
                            (V::among(bytes + 1, seconds_) | V::template with_bit<7>(bytes + 1));
          if (has_others_) likely |= ~V::below(bytes, 0xC0);
          for (; likely; likely &= likely - 1) {
            if (!has(bytes + lowest_bit(likely))) continue;
            at += lowest_bit(likely);
            return true;
          }
        }
      }
      return false;
    });
  }

  std::vector<uint8_t> marks_ = std::vector<uint8_t>(kPairs);
  // These hold at least the bytes of the marked pairs that start with an ASCII character.
  AsciiSet firsts_, seconds_;
  bool has_others_ = false;
};

}  // namespace kernel
