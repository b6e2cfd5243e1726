// UTF-8, and the few character classes that the libraries depend on.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace kernel {

// U+2581, which stands for the space before a word.
constexpr char32_t kWordMarker = 0x2581;
constexpr std::string_view kMarkerText = "\xE2\x96\x81";
constexpr size_t kCodePoints = 0x110000;
// No UTF-8 text holds this byte, so it can end records that have line breaks inside.
constexpr char kEndOfText = '\xFF';

inline uint64_t load8(const char* bytes) {
  uint64_t value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline bool is_ascii(uint64_t eight_bytes) { return !(eight_bytes & 0x8080808080808080); }

inline bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

inline bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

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
  if (__builtin_expect(lead < 0x80, true)) return lead;
  char32_t character = char32_t{lead} << 6 | (text[position++] & 0x3F);
  if (lead < 0xE0) return character & 0x7FF;
  character = character << 6 | (text[position++] & 0x3F);
  if (lead < 0xF0) return character & 0xFFFF;
  return (character << 6 | (text[position++] & 0x3F)) & 0x1FFFFF;
}

// Returns the end of what it wrote.
inline char* write_utf8(char* out, char32_t character) {
  const auto put = [&](char32_t byte) { *out++ = static_cast<char>(byte); };
  const auto continuation = [&](int shift) { return 0x80 | (character >> shift & 0x3F); };
  if (character < 0x80) {
    put(character);
  } else if (character < 0x800) {
    put(0xC0 | character >> 6), put(continuation(0));
  } else if (character < 0x10000) {
    put(0xE0 | character >> 12), put(continuation(6)), put(continuation(0));
  } else {
    put(0xF0 | character >> 18), put(continuation(12)), put(continuation(6)), put(continuation(0));
  }
  return out;
}

inline void append_utf8(std::string& text, char32_t character) {
  char bytes[4];
  for (const char *byte = bytes, *end = write_utf8(bytes, character); byte != end;) text += *byte++;
}

// This is an automaton for UTF-8. A state is an offset into a byte's row, where six bits hold the
// next state, so that a step is one shift. State 0 is the error.
constexpr uint64_t kUtf8Whole = 6;
constexpr std::array<uint64_t, 256> kUtf8Rows = [] {
  constexpr uint64_t kLacks1 = 12, kLacks2 = 18, kLacks3 = 24;
  constexpr uint64_t kAfterE0 = 30, kAfterED = 36, kAfterF0 = 42, kAfterF4 = 48;
  constexpr uint64_t kMoves[][4] = {
      {kUtf8Whole, 0x00, 0x7F, kUtf8Whole}, {kUtf8Whole, 0xC2, 0xDF, kLacks1},
      {kUtf8Whole, 0xE0, 0xE0, kAfterE0},   {kUtf8Whole, 0xE1, 0xEC, kLacks2},
      {kUtf8Whole, 0xED, 0xED, kAfterED},   {kUtf8Whole, 0xEE, 0xEF, kLacks2},
      {kUtf8Whole, 0xF0, 0xF0, kAfterF0},   {kUtf8Whole, 0xF1, 0xF3, kLacks3},
      {kUtf8Whole, 0xF4, 0xF4, kAfterF4},   {kLacks1, 0x80, 0xBF, kUtf8Whole},
      {kLacks2, 0x80, 0xBF, kLacks1},       {kLacks3, 0x80, 0xBF, kLacks2},
      {kAfterE0, 0xA0, 0xBF, kLacks1},      {kAfterED, 0x80, 0x9F, kLacks1},
      {kAfterF0, 0x90, 0xBF, kLacks2},      {kAfterF4, 0x80, 0x8F, kLacks2}};
  std::array<uint64_t, 256> rows{};
  for (const auto& [from, first, last, to] : kMoves) {
    for (size_t byte = first; byte <= last; ++byte) rows[byte] |= to << from;
  }
  return rows;
}();

// This is as strict as Python: no overlong forms, surrogates, or values past U+10FFFF.
inline bool is_valid_utf8(std::string_view text) {
  uint64_t state = kUtf8Whole;
  const auto step = [&](size_t at) { state = kUtf8Rows[byte_at(text, at)] >> (state & 63); };
  size_t at = 0;
  for (; at + 16 <= text.size(); at += 16) {
    if (is_ascii(load8(text.data() + at) | load8(text.data() + at + 8))) {
      step(at);
    } else {
      for (size_t i = 0; i < 16; ++i) step(at + i);
    }
  }
  for (; at < text.size(); ++at) step(at);
  return (state & 63) == kUtf8Whole;
}

// The library is asked about this many characters at once. No block is partly surrogates.
inline std::u32string block_around(char32_t member) {
  constexpr char32_t kBlock = 512;
  std::u32string block(kBlock, 0);
  for (char32_t i = 0; i < kBlock; ++i) block[i] = member / kBlock * kBlock + i;
  return block;
}

// Unicode's White_Space, at which tokenizers' WhitespaceSplit cuts.
inline bool is_whitespace(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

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
