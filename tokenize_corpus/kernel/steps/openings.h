// The pairs of bytes at which a step has to look closer. Passing over all others takes about one
// cycle a byte, since no character is decoded.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../unicode.h"

namespace kernel {

// The byte after a text must be readable.
class Openings {
 public:
  static Openings none() { return {}; }

  static Openings of_all_characters() {
    Openings all;
    for (size_t pair = 0; pair < kPairs; ++pair) {
      all.marks_[pair] = !is_continuation(static_cast<uint8_t>(pair));
    }
    return all;
  }

  // Marks, or unmarks, every place at which `start` may stand.
  void set(const std::string& start, bool is_opening) {
    for (size_t second = 0; second < (start.size() == 1 ? 256 : 1); ++second) {
      marks_[pair_at(start.c_str()) | second << 8] = is_opening;
    }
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

  std::vector<uint8_t> marks_ = std::vector<uint8_t>(kPairs);
};

}  // namespace kernel
