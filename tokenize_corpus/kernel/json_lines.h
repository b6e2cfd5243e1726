// Takes one string out of each line of JSON Lines, in a single pass that also checks the JSON.
// It gives up on anything unusual, and Python's parsers then read the chunk and name any fault.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "json_strings.h"
#include "vectors.h"

namespace kernel {

// `V` is a kind of vectors. No function here calls itself, so that all can be compiled for it.
template <typename V>
class JsonLines {
 public:
  // `path` leads through nested objects to the string. `out` must have room for the lines, and for
  // kScanBytes more. A zero byte must follow the lines, so that no loop needs to look for their
  // end.
  JsonLines(std::string_view lines, const std::vector<std::string>& path, char* out)
      : at_(lines.data()), end_(at_ + lines.size()), path_(path), out_(out) {}

  // Writes each string and END_OF_TEXT. Returns the end of what it wrote, or null if it gave up.
  char* read() {
    while (at_ != end_) {
      if (!line() || !(take('\n') || at_ == end_)) return nullptr;
      *out_++ = kEndOfText;
    }
    return out_;
  }

 private:
  static constexpr size_t kDeepest = 64;

  bool line() {
    char closers[kDeepest];
    // So many of the open objects, after the first, are those that the path names.
    size_t depth = 0, on_path = 0, names_met = 0;
    bool is_wanted = false, is_found = false;
    for (;;) {
      skip_space();
      bool has_member = false;  // An object or array has just opened, and is not empty.
      if (take('"')) {
        const bool is_text = is_wanted && depth == path_.size();
        if (!string(is_text)) return false;
        is_found |= is_text;
      } else if (*at_ == '{' || *at_ == '[') {
        if (depth == kDeepest) return false;
        on_path += is_wanted;
        closers[depth++] = *at_++ == '{' ? '}' : ']';
        skip_space();
        has_member = *at_ != closers[depth - 1];
      } else if (!number() && !take("true") && !take("false") && !take("null")) {
        return false;
      }
      if (!has_member) {
        for (skip_space(); depth && take(closers[depth - 1]); skip_space()) {
          if (--depth == on_path && on_path) --on_path;
        }
        if (!depth) return is_found;
        if (!take(',')) return false;
      }
      is_wanted = false;
      if (closers[depth - 1] == ']') continue;
      skip_space();
      if (!take('"')) return false;
      char* const name = out_;
      if (!string(true)) return false;
      const auto size = static_cast<size_t>(std::exchange(out_, name) - name);
      is_wanted = on_path == depth - 1 && depth <= path_.size() &&
                  path_[depth - 1] == std::string_view(name, size);
      // Parsers differ on a name that stands twice.
      if (is_wanted && ++names_met != depth) return false;
      skip_space();
      if (!take(':')) return false;
    }
  }

  // Reads the rest of a string. Its text is written in any case, since that costs next to nothing.
  bool string(bool is_kept) {
    const char* at = at_;
    char* out = out_;
    for (;;) {
      if (end_ - at >= std::ptrdiff_t{kScanBytes}) {
        const uint64_t stops = V::equal(at, '"') | V::equal(at, '\\') | V::below(at, ' ') |
                               V::equal(at, static_cast<uint8_t>(kEndOfText));
        std::memcpy(out, at, kScanBytes);
        if (!stops) {
          at += kScanBytes, out += kScanBytes;
          continue;
        }
        at += lowest_bit(stops), out += lowest_bit(stops);
      } else if (*at != '"' && *at != '\\' && *at != kEndOfText &&
                 static_cast<uint8_t>(*at) >= ' ') {
        *out++ = *at++;
        continue;
      }
      if (*at != '\\') break;
      if (const char meaning = kJsonEscapes[static_cast<uint8_t>(at[1])]) {
        *out++ = meaning;
        at += 2;
        continue;
      }
      std::string_view rest(at, static_cast<size_t>(end_ - at));
      do {
        const std::optional<char32_t> character = take_unicode_escape(rest);
        if (!character) return false;
        out = write_utf8(out, *character);
      } while (starts_with(rest, "\\u"));
      at = rest.data();
    }
    at_ = at;
    if (is_kept) out_ = out;
    return take('"');
  }

  bool number() {
    const char* const start = at_;
    take('-');
    bool is_right = take('0') || digits();
    if (is_right && take('.')) is_right = digits();
    if (is_right && (take('e') || take('E'))) {
      if (!take('+')) take('-');
      is_right = digits();
    }
    if (!is_right) at_ = start;
    return is_right;
  }

  bool digits() {
    const char* const start = at_;
    while (*at_ >= '0' && *at_ <= '9') ++at_;
    return at_ != start;
  }

  void skip_space() {
    while (*at_ == ' ' || *at_ == '\t' || *at_ == '\r') ++at_;
  }

  bool take(char byte) { return *at_ == byte && ++at_; }

  bool take(std::string_view word) {
    return starts_with({at_, static_cast<size_t>(end_ - at_)}, word) && (at_ += word.size());
  }

  const char *at_, *const end_;
  const std::vector<std::string>& path_;
  char* out_;
};

}  // namespace kernel
