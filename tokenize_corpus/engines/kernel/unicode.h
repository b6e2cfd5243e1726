// UTF-8, and the few character classes that the libraries depend on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernel {

// U+2581, which stands for the space before a word.
constexpr char32_t kWordMarker = 0x2581;

inline uint8_t byte_at(std::string_view text, size_t index) {
  return static_cast<uint8_t>(text[index]);
}

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

inline size_t char_length(uint8_t lead) {
  return size_t{1} + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
}

// Reads the character at `position` of valid text, and steps over it.
inline char32_t decode(std::string_view text, size_t& position) {
  const uint8_t lead = byte_at(text, position++);
  if (lead < 0x80) return lead;
  const size_t length = char_length(lead);
  char32_t character = lead & (0x7Fu >> length);
  for (size_t i = 1; i < length; ++i) character = character << 6 | (text[position++] & 0x3F);
  return character;
}

inline void append_utf8(std::string& text, char32_t character) {
  const int extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  constexpr uint8_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeads[extra] | character >> 6 * extra);
  for (int i = extra - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (character >> 6 * i & 0x3F));
}

// As strict as Python: no overlong forms, surrogates, or values past U+10FFFF.
inline bool is_valid_utf8(std::string_view text) {
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t position = 0; position < text.size();) {
    const uint8_t lead = byte_at(text, position);
    if (lead < 0x80) {
      ++position;
      continue;
    }
    const size_t length = char_length(lead);
    if (lead < 0xC2 || lead > 0xF4 || length > text.size() - position) return false;
    for (size_t i = 1; i < length; ++i) {
      if (!is_continuation(byte_at(text, position + i))) return false;
    }
    const char32_t c = decode(text, position);
    if (c < kSmallest[length] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return false;
  }
  return true;
}

// Unicode's White_Space, at which tokenizers' WhitespaceSplit cuts.
inline bool is_whitespace(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

class CharacterSet {
 public:
  explicit CharacterSet(const std::u32string& characters) {
    for (const char32_t character : characters) {
      if (character >= members_.size()) members_.resize(character + 1);
      members_[character] = true;
    }
  }
  bool has(char32_t character) const { return character < members_.size() && members_[character]; }
  bool empty() const { return members_.empty(); }

 private:
  std::vector<bool> members_;
};

struct CharacterRange {
  char32_t first, last;
};

template <size_t N>
bool is_in(const CharacterRange (&ranges)[N], char32_t c) {
  for (const CharacterRange& range : ranges) {
    if (c <= range.last) return c >= range.first;
  }
  return false;
}

// The two questions below are about grapheme clusters. They may say yes too often, which only
// sends a word to the library, so they need not follow any one version of Unicode.

// Whether `c` may join the cluster of the character before it. Listed are common letters and
// signs that never do.
inline bool may_extend_cluster(char32_t c) {
  constexpr CharacterRange kNever[] = {
      {0x0000, 0x02FF}, {0x0370, 0x0482}, {0x048A, 0x058F}, {0x05D0, 0x05F4},
      {0x0620, 0x064A}, {0x0671, 0x06D5}, {0x0904, 0x0939}, {0x0E01, 0x0E30},
      {0x1E00, 0x200B}, {0x200E, 0x20CF}, {0x2100, 0x2BFF}, {0x3000, 0x3029},
      {0x3041, 0x3096}, {0x30A0, 0x9FFF}, {0xAC00, 0xD7A3}, {0xFF00, 0xFF9D}};
  return !is_in(kNever, c);
}

// Whether `c` may draw the character after it, even a space, into its own cluster.
inline bool may_prepend(char32_t c) {
  constexpr CharacterRange kPossible[] = {{0x0600, 0x0605},  {0x06DD, 0x06DD}, {0x070F, 0x070F},
                                          {0x0890, 0x0896},  {0x08E2, 0x08E2}, {0x0D4E, 0x0D4E},
                                          {0x11000, 0x11FFF}};
  return is_in(kPossible, c);
}

}  // namespace kernel
