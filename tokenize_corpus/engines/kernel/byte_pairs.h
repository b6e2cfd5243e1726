// Byte-level BPE for one word: GPT-2's pattern cuts it, and each part is merged on its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "buffers.h"
#include "pair_merger.h"
#include "unicode.h"

namespace kernel {

// The kinds of 128 characters, from this one on. The library knows, and no table of ours could
// follow its version of Unicode.
using CharacterKinds = std::function<std::string(uint32_t)>;

// The fields of BytePairRules, in word_rules.py.
struct BytePairRules {
  std::vector<uint32_t> byte_ids, merges;
  size_t digits_together;  // 0 if digits are not cut off first.
  CharacterKinds kinds;
};

class BytePairEncoder {
 public:
  BytePairEncoder(const BytePairRules& rules, size_t vocabulary_size)
      : byte_ids_(rules.byte_ids),
        digits_together_(rules.digits_together),
        ask_kinds_(rules.kinds),
        merger_(rules.merges, vocabulary_size) {
    const auto fits = [&](uint32_t id) { return id < vocabulary_size || id == kNoId; };
    if (byte_ids_.size() != 256 || !std::all_of(byte_ids_.begin(), byte_ids_.end(), fits)) {
      throw Unsupported("its vocabulary is inconsistent");
    }
  }

  // Appends the ids of a valid word, unless one of its bytes has none.
  bool encode(std::string_view word, Appender<uint32_t>& ids) {
    for (const char byte : word) {
      if (byte_ids_[static_cast<uint8_t>(byte)] == kNoId) return false;
    }
    size_t start = 0;
    for (size_t at = 0, next = 0, digits = 0; digits_together_ && at < word.size(); at = next) {
      const bool is_digit = kind_at(word, next) & kDigit;
      if (is_digit != (digits > 0) || digits == digits_together_) {
        encode_stretch(word.substr(start, at - start), ids);
        start = at;
        digits = 0;
      }
      digits += is_digit;
    }
    encode_stretch(word.substr(start), ids);
    return true;
  }

 private:
  // As in word_rules.py. 0 is a character that has not been asked about.
  enum : uint8_t { kOther = 1, kLetter = 2, kNumber = 3, kSpace = 4, kClass = 7, kDigit = 8 };
  static constexpr uint32_t kAskedAtOnce = 128;

  void encode_stretch(std::string_view text, Appender<uint32_t>& ids) {
    for (size_t at = 0, end; at < text.size(); at = end) {
      end = end_of_match(text, at);
      uint32_t* symbols = ids.room(end - at);
      for (size_t i = at; i < end; ++i) symbols[i - at] = byte_ids_[byte_at(text, i)];
      ids.keep(merger_.merge(symbols, end - at));
    }
  }

  // 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
  size_t end_of_match(std::string_view text, size_t start) {
    if (text[start] == '\'') {
      for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
        if (text.substr(start + 1, ending.size()) == ending) return start + 1 + ending.size();
      }
    }
    size_t end = start + (text[start] == ' ' && start + 1 < text.size()), last = end;
    const uint8_t kind = kind_at(text, end) & kClass;
    for (size_t next = end; end < text.size() && (kind_at(text, next) & kClass) == kind;) {
      last = end;
      end = next;
    }
    // Of several spaces, the last is left to what follows.
    return kind == kSpace && end < text.size() && last > start ? last : end;
  }

  uint8_t kind_at(std::string_view text, size_t& position) {
    const char32_t character = decode(text, position);
    if (!kinds_[character]) {
      const uint32_t first = character / kAskedAtOnce * kAskedAtOnce;
      ask_kinds_(first).copy(reinterpret_cast<char*>(&kinds_[first]), kAskedAtOnce);
    }
    return kinds_[character];
  }

  const std::vector<uint32_t> byte_ids_;
  const size_t digits_together_;
  const CharacterKinds ask_kinds_;
  PairMerger merger_;
  std::vector<uint8_t> kinds_ = std::vector<uint8_t>(0x110000);
};

}  // namespace kernel
