// One character map, applied as each library applies it. Words must be valid UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "../unicode.h"
#include "character_map.h"
#include "literals.h"

namespace kernel {

using LibraryNormalizer = std::function<std::string(std::string_view)>;

// The longest rule at each position; user-defined symbols are copied as they are.
inline void normalize_as_sentencepiece(const CharacterMap& map, const Literals& verbatim,
                                       std::string_view word, std::string& normalized) {
  normalized.clear();
  size_t copied = 0;
  for (size_t at = 0; at < word.size();) {
    if (const size_t symbol = verbatim.at(word, at).length) {
      at += symbol;
    } else if (const auto rule = map.longest(word.substr(at)); rule.length) {
      normalized.append(word, copied, at - copied).append(rule.replacement);
      copied = at += rule.length;
    } else {
      at += char_length(byte_at(word, at));
    }
  }
  normalized.append(word, copied);
}

// What it takes to normalise a word as tokenizers does.
enum class Needs { kNothing, kLibraryForWord, kLibraryForRecord };

// tokenizers replaces a whole grapheme cluster of under 6 bytes if a rule matches its start, and
// otherwise goes character by character. Only the latter is done here.
inline Needs normalize_as_tokenizers(const CharacterMap& map, std::string_view word,
                                     std::string& normalized) {
  constexpr size_t kLongestCluster = 5;
  Needs needs = Needs::kNothing;
  normalized.clear();
  size_t copied = 0;
  for (size_t at = 0; at < word.size(); at += char_length(byte_at(word, at))) {
    const auto rule = map.shortest(word.substr(at, kLongestCluster));
    if (!rule.length) continue;
    size_t end = at;
    const char32_t character = decode(word, end);
    // Its cluster may take in the space after the word.
    if (may_prepend(character)) return Needs::kLibraryForRecord;
    if (size_t next_end = end; end < word.size()) {
      const char32_t next = decode(word, next_end);
      const bool may_join = may_extend_cluster(next) || (character == '\r' && next == '\n');
      if (may_join && next_end - at <= kLongestCluster) {
        // Its cluster may start with the space before the word.
        if (at == 0 && may_extend_cluster(character)) return Needs::kLibraryForRecord;
        needs = Needs::kLibraryForWord;
      }
    }
    if (rule.length == end - at) {
      normalized.append(word, copied, at - copied).append(rule.replacement);
      copied = end;
    }
  }
  normalized.append(word, copied);
  return needs;
}

}  // namespace kernel
