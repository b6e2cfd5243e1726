// Turns JSON strings into records with no Python string between: decoding their UTF-8 only to
// encode it again would cost a quarter of what tokenizing does. The JSON has been parsed already.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "unicode.h"

namespace kernel {

inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// The code unit of the \uXXXX that `text` starts with.
inline std::optional<char32_t> take_code_unit(std::string_view& text) {
  uint32_t unit = 0;
  if (text.size() < 6 || text.substr(0, 2) != "\\u") return {};
  if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) return {};
  text.remove_prefix(6);
  return unit;
}

// False for a lone surrogate, or an escape that JSON does not have.
inline bool append_unescaped(std::string& out, std::string_view text) {
  constexpr std::string_view kNames = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  while (!text.empty()) {
    if (text[0] != '\\') {
      const std::string_view plain = text.substr(0, text.find('\\'));
      out += plain;
      text.remove_prefix(plain.size());
    } else if (std::optional<char32_t> unit = take_code_unit(text)) {
      if (*unit >> 11 == 0xD800 >> 11) {
        const std::optional<char32_t> low = take_code_unit(text);
        if (*unit >= 0xDC00 || !low || *low >> 10 != 0xDC00 >> 10) return false;
        *unit = 0x10000 + ((*unit & 0x3FF) << 10 | (*low & 0x3FF));
      }
      append_utf8(out, *unit);
    } else {
      const size_t name = text.size() < 2 ? kNames.npos : kNames.find(text[1]);
      if (name == kNames.npos) return false;
      out += kMeanings[name];
      text.remove_prefix(2);
    }
  }
  return true;
}

// `values` holds, a line each, one JSON value from each object in `lines`. False unless all are
// strings, and each line is one object: no JSON value has a closing brace next to an opening one.
inline bool unquote_lines(std::string_view lines, std::string_view values, char terminator,
                          std::string& out) {
  if (values.find(terminator) != values.npos) return false;
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    const std::string_view value = take_line(values);
    if (!line.empty() && line.back() == '\r') line.remove_suffix(1);
    if (line.empty() || line.front() != '{' || line.back() != '}') return false;
    if (value.size() < 2 || value.front() != '"' || value.back() != '"') return false;
    if (!append_unescaped(out, value.substr(1, value.size() - 2))) return false;
    out += terminator;
  }
  return values.empty();
}

}  // namespace kernel
