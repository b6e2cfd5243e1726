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

// Returns the word with `changed` in place of its first `copied` bytes.
inline std::string_view with_rest(std::string& changed, std::string_view word, size_t copied) {
  return copied ? changed.append(word, copied) : word;
}

// The longest rule at each position; user-defined symbols are copied as they are. The result is
// the word itself, or lies in `scratch`.
inline std::string_view normalize_as_sentencepiece(const CharacterMap& map,
                                                   const Literals& verbatim, std::string_view word,
                                                   std::string& scratch) {
  scratch.clear();
  size_t copied = 0;
  for (size_t at = 0, candidate = map.next_candidate(word, 0); candidate < word.size();) {
    if (verbatim.empty()) at = candidate;
    if (const size_t symbol = verbatim.at(word, at).length) {
      at += symbol;
    } else if (const auto rule =
                   at < candidate ? CharacterMap::Match{} : map.longest(word.substr(at));
               rule.length) {
      scratch.append(word, copied, at - copied).append(rule.replacement);
      copied = at += rule.length;
    } else {
      at += char_length(byte_at(word, at));
    }
    if (at > candidate) candidate = map.next_candidate(word, at);
  }
  return with_rest(scratch, word, copied);
}

// What it takes to normalise a word as tokenizers does.
enum class Needs { kNothing, kLibraryForWord, kLibraryForRecord };

struct Normalized {
  std::string_view text;  // This is the word itself, or lies in the scratch memory.
  Needs needs;
};

// tokenizers replaces a whole grapheme cluster of under 6 bytes if a rule matches its start, and
// otherwise goes character by character. Only the latter is done here.
inline Normalized normalize_as_tokenizers(const CharacterMap& map, std::string_view word,
                                          std::string& scratch) {
  constexpr size_t kLongestCluster = 5;
  Needs needs = Needs::kNothing;
  scratch.clear();
  size_t copied = 0;
  for (size_t at = 0; (at = map.next_candidate(word, at)) < word.size();
       at += char_length(byte_at(word, at))) {
    const auto rule = map.shortest(word.substr(at, kLongestCluster));
    if (!rule.length) continue;
    size_t end = at;
    const char32_t character = decode(word, end);
    // Its cluster may take in the space after the word.
    if (may_prepend(character)) return {word, Needs::kLibraryForRecord};
    if (size_t next_end = end; end < word.size()) {
      const char32_t next = decode(word, next_end);
      const bool may_join = may_extend_cluster(next) || (character == '\r' && next == '\n');
      if (may_join && next_end - at <= kLongestCluster) {
        // Its cluster may start with the space before the word.
        if (at == 0 && may_extend_cluster(character)) return {word, Needs::kLibraryForRecord};
        needs = Needs::kLibraryForWord;
      }
    }
    if (rule.length == end - at) {
      scratch.append(word, copied, at - copied).append(rule.replacement);
      copied = end;
    }
  }
  return {with_rest(scratch, word, copied), needs};
}

}  // namespace kernel
