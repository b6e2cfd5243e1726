// The escapes in JSON's strings.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "unicode.h"

namespace kernel {

// What each byte means after a backslash. It is 0 for `u`, and for an escape that JSON lacks.
constexpr std::array<char, 256> kJsonEscapes = [] {
  constexpr std::string_view kNames = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> meanings{};
  for (size_t i = 0; i < kNames.size(); ++i)
    meanings[static_cast<uint8_t>(kNames[i])] = kMeanings[i];
  return meanings;
}();

// The code unit of the \uXXXX that `text` starts with.
inline std::optional<char32_t> take_code_unit(std::string_view& text) {
  static constexpr std::array<int8_t, 256> kDigits = [] {
    std::array<int8_t, 256> values{};
    for (int8_t& value : values) value = -1;
    for (int8_t i = 0; i < 16; ++i) {
      values[static_cast<uint8_t>("0123456789abcdef"[i])] = i;
      values[static_cast<uint8_t>("0123456789ABCDEF"[i])] = i;
    }
    return values;
  }();
  if (text.size() < 6 || text[0] != '\\' || text[1] != 'u') return {};
  int unit = 0;  // A byte that is no digit makes it negative.
  for (size_t i = 2; i < 6; ++i) unit = unit * 16 | kDigits[byte_at(text, i)];
  if (unit < 0) return {};
  text.remove_prefix(6);
  return static_cast<char32_t>(unit);
}

// The character of the \uXXXX, or the pair of them, that `text` starts with. A lone surrogate is
// none.
inline std::optional<char32_t> take_unicode_escape(std::string_view& text) {
  const std::optional<char32_t> unit = take_code_unit(text);
  if (!unit || *unit >> 11 != 0xD800 >> 11) return unit;
  const std::optional<char32_t> low = take_code_unit(text);
  if (*unit >= 0xDC00 || !low || *low >> 10 != 0xDC00 >> 10) return {};
  return 0x10000 + ((*unit & 0x3FF) << 10 | (*low & 0x3FF));
}

// False for a lone surrogate, or an escape that JSON does not have.
inline bool append_unescaped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    if (text[0] != '\\') {
      const std::string_view plain = text.substr(0, text.find('\\'));
      out += plain;
      text.remove_prefix(plain.size());
    } else if (text.size() > 1 && kJsonEscapes[byte_at(text, 1)]) {
      out += kJsonEscapes[byte_at(text, 1)];
      text.remove_prefix(2);
    } else if (const std::optional<char32_t> character = take_unicode_escape(text)) {
      append_utf8(out, *character);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace kernel
