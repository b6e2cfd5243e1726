// Finds added tokens and user-defined symbols in text: leftmost, then longest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "errors.h"
#include "unicode.h"

namespace kernel {

class Literals {
 public:
  struct Match {
    size_t start = 0;
    size_t length = 0;  // 0 if nothing matched.
    int32_t id = 0;
  };

  explicit Literals(const std::map<std::string, int32_t>& ids) : sorted_(ids.begin(), ids.end()) {
    if (ids.count("")) throw Unsupported("it has an empty added token");
    for (const auto& entry : sorted_) starts_with_[byte_at(entry.first, 0)] = true;
    const bool one_start = !empty() && sorted_.front().first[0] == sorted_.back().first[0];
    if (one_start) only_start_ = byte_at(sorted_[0].first, 0);
  }

  bool empty() const { return sorted_.empty(); }

  // The longest literal at `start` that does not hold the byte `stop`.
  Match at(std::string_view text, size_t start, int stop = -1) const {
    Match match{start};
    if (!starts_with_[byte_at(text, start)]) return match;
    // [low, high) are the literals that agree with the text so far, and are longer.
    auto low = sorted_.begin(), high = sorted_.end();
    for (size_t depth = 0; low != high && start + depth < text.size(); ++depth) {
      const uint8_t byte = byte_at(text, start + depth);
      if (byte == stop) break;
      low =
          std::partition_point(low, high, [&](auto& e) { return byte_at(e.first, depth) < byte; });
      high =
          std::partition_point(low, high, [&](auto& e) { return byte_at(e.first, depth) == byte; });
      if (low != high && low->first.size() == depth + 1) match = {start, depth + 1, low++->second};
    }
    return match;
  }

  // The first match from `position` on, or an empty one at the end of the text.
  Match find(std::string_view text, size_t position, int stop = -1) const {
    for (; !empty() && position < text.size(); ++position) {
      if (only_start_ >= 0) {  // Usually '<'.
        position = text.find(static_cast<char>(only_start_), position);
        if (position == text.npos) break;
      }
      if (const Match match = at(text, position, stop); match.length) return match;
    }
    return {text.size()};
  }

 private:
  std::vector<std::pair<std::string, int32_t>> sorted_;
  std::array<bool, 256> starts_with_{};
  int only_start_ = -1;
};

}  // namespace kernel
