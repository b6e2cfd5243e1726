// How a model spells a word. The steps leave bytes and spaces as they are wherever they can, which
// keeps words short, and a word is spelled only when the cache lacks it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "unicode.h"

namespace kernel {

enum class Alphabet { kPlain, kMarkedSpaces, kBytes };

// In GPT-2's alphabet a visible byte stands for itself, and the others follow U+00FF in turn.
constexpr std::array<char32_t, 256> kByteCharacters = [] {
  std::array<char32_t, 256> characters{};
  for (char32_t byte = 0, next = 0x100; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = is_visible ? byte : next++;
  }
  return characters;
}();

// The result is `word` itself, or lies in `scratch`.
inline std::string_view spelled_in(Alphabet alphabet, std::string_view word, std::string& scratch) {
  if (alphabet == Alphabet::kPlain) return word;
  scratch.clear();
  for (const char byte : word) {
    if (alphabet == Alphabet::kBytes) {
      append_utf8(scratch, kByteCharacters[static_cast<uint8_t>(byte)]);
    } else if (byte == ' ') {
      scratch += kMarkerText;
    } else {
      scratch += byte;
    }
  }
  return scratch;
}

}  // namespace kernel
