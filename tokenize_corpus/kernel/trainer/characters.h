// The characters of a word, as the model spells them, are the tokens that merging starts from.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "../alphabets.h"
#include "word_table.h"

namespace kernel {

template <typename Visit>
void for_each_character(std::string_view word, Alphabet alphabet, Visit visit) {
  if (alphabet == Alphabet::kBytes) {
    for (const char byte : word) visit(kByteCharacters[static_cast<uint8_t>(byte)]);
    return;
  }
  const char32_t space = alphabet == Alphabet::kMarkedSpaces ? U'\u2581' : U' ';
  for (size_t at = 0; at < word.size();) {
    const char32_t character = decode(word, at);
    visit(character == U' ' ? space : character);
  }
}

// The keys are plain numbers, since pybind11 would take the character U+FEFF for a byte order mark.
inline std::map<uint32_t, uint64_t> count_characters(const WordTable& words, Alphabet alphabet) {
  std::vector<uint64_t> counts(0x110000);
  words.for_each([&](std::string_view word, uint64_t count) {
    for_each_character(word, alphabet, [&](char32_t character) { counts[character] += count; });
  });
  std::map<uint32_t, uint64_t> found;
  for (char32_t character = 0; character < counts.size(); ++character) {
    if (counts[character]) found[character] = counts[character];
  }
  return found;
}

// The library leaves a character that has no token out of its word, and so does this.
class CharacterIds {
 public:
  CharacterIds(const std::vector<std::string>& tokens, Alphabet alphabet) : alphabet_(alphabet) {
    for (uint32_t id = 0; id < tokens.size(); ++id) {
      size_t end = 0;
      const char32_t first = decode(tokens[id], end);
      if (end != tokens[id].size()) continue;
      if (first >= ids_.size()) ids_.resize(first + 1, kNone);
      ids_[first] = id;
    }
  }

  template <typename Visit>
  void for_each_id(std::string_view word, Visit visit) const {
    for_each_character(word, alphabet_, [&](char32_t character) {
      if (character < ids_.size() && ids_[character] != kNone) visit(ids_[character]);
    });
  }

  size_t length_of(std::string_view word) const {
    size_t length = 0;
    for_each_id(word, [&](uint32_t) { ++length; });
    return length;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  const Alphabet alphabet_;
  std::vector<uint32_t> ids_;
};

}  // namespace kernel
