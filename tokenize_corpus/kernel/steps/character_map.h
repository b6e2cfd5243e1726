// A model's precompiled character map: a byte count, a darts-clone trie of that size, and the
// NUL-terminated replacements that it points into.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../errors.h"
#include "../unicode.h"

namespace kernel {

class CharacterMap {
 public:
  struct Match {
    size_t length = 0;
    const char* replacement = nullptr;
  };

  // The bytes are untrusted. All that a look-up can reach is checked here, once.
  explicit CharacterMap(std::string_view blob) {
    if (blob.empty()) {
      units_.assign(kBlock, 0);
      return;
    }
    uint32_t trie_bytes = 0;
    require(blob.size() > sizeof trie_bytes);
    std::memcpy(&trie_bytes, blob.data(), sizeof trie_bytes);
    blob.remove_prefix(sizeof trie_bytes);
    require(trie_bytes > 0 && trie_bytes <= blob.size() && trie_bytes % (kBlock * 4) == 0);
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), blob.data(), trie_bytes);
    replacements_ = blob.substr(trie_bytes);
    require(is_valid_utf8(replacements_));
    root_ = offset(units_[0]);
    check_trie();
    note_telltales();
  }

  // Returns the first place from `at` on where a rule may match, or the end of the text.
  size_t next_candidate(std::string_view text, size_t at) const {
    for (size_t before = at, next = at; at < text.size(); before = std::exchange(at, next)) {
      if (telltales_[decode(text, next)]) return before;
    }
    return at;
  }

  // The longest rule that `text` starts with, as SentencePiece finds it.
  Match longest(std::string_view text) const {
    constexpr int kRulesConsidered = 32;
    return find(text, kRulesConsidered);
  }

  Match shortest(std::string_view text) const { return find(text, 1); }

  // SentencePiece squeezes spaces between replacements, but not inside one.
  void refuse_double_spaces() const {
    if (makes("  ")) throw Unsupported("its character map makes runs of spaces");
  }

  bool makes(std::string_view text) const { return replacements_.find(text) != text.npos; }

 private:
  static constexpr uint32_t kBlock = 256;

  static uint32_t label(uint32_t unit) { return unit & 0x800000FF; }
  static uint32_t offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
  static bool ends_rule(uint32_t unit) { return unit & 0x100; }
  static uint32_t value(uint32_t unit) { return unit & 0x7FFFFFFF; }

  static void require(bool condition) {
    if (!condition) throw Unsupported("its character map is damaged");
  }

  Match find(std::string_view text, int most_rules) const {
    Match match;
    uint32_t base = root_;
    for (size_t i = 0; i < text.size() && text[i]; ++i) {
      const uint8_t byte = byte_at(text, i);
      const uint32_t unit = units_[base ^ byte];
      if (label(unit) != byte) break;
      base ^= byte ^ offset(unit);
      if (ends_rule(unit)) {
        match = {i + 1, replacements_.c_str() + value(units_[base])};
        if (--most_rules == 0) break;
      }
    }
    return match;
  }

  // Visits every node, with the number of bytes that its last character still lacks.
  void check_trie() const {
    require(root_ < units_.size());
    std::vector<uint8_t> seen(units_.size());
    std::vector<std::pair<uint32_t, size_t>> pending = {{root_, 0}};
    while (!pending.empty()) {
      const auto [base, lacking] = pending.back();
      pending.pop_back();
      require(label(units_[base]) != 0);  // SentencePiece would follow a NUL there.
      for (uint32_t byte = 1; byte < kBlock; ++byte) {
        const uint32_t unit = units_[base ^ byte];
        if (label(unit) != byte) continue;
        if (byte == ' ') throw Unsupported("its character map has a rule that involves a space");
        const uint32_t child = base ^ byte ^ offset(unit);
        require(child < units_.size());
        const size_t rest = (lacking ? lacking : char_length(static_cast<uint8_t>(byte))) - 1;
        if (ends_rule(unit)) {
          const uint32_t start = value(units_[child]);
          require(rest == 0 && start < replacements_.size() &&
                  !is_continuation(byte_at(replacements_, start)));
        }
        if (!(seen[child] >> rest & 1)) pending.emplace_back(child, rest);
        seen[child] |= static_cast<uint8_t>(1 << rest);
      }
    }
  }

  // A telltale is a character that is a rule by itself, or the second of a rule. The first says
  // too little, since most letters start some rule with an accent.
  void note_telltales() {
    std::vector<bool> seen(units_.size());
    for_each_character(root_, "", [&](char32_t first, uint32_t unit, uint32_t base) {
      if (ends_rule(unit)) telltales_[first] = true;
      if (seen[base]) return;
      seen[base] = true;
      for_each_character(base, "", [&](char32_t second, auto...) { telltales_[second] = true; });
    });
  }

  // Visits each character that leads on from `base`, with the unit and the base that it leads to.
  template <typename Visit>
  void for_each_character(uint32_t base, const std::string& begun, const Visit& visit) const {
    const uint32_t first = begun.empty() ? 1 : 0x80, last = begun.empty() ? 0xF4 : 0xBF;
    for (uint32_t byte = first; byte <= last; ++byte) {
      const uint32_t unit = units_[base ^ byte], child = base ^ byte ^ offset(unit);
      if (label(unit) != byte) continue;
      const std::string bytes = begun + static_cast<char>(byte);
      if (bytes.size() < char_length(byte_at(bytes, 0))) {
        for_each_character(child, bytes, visit);
      } else if (size_t at = 0; is_valid_utf8(bytes)) {
        visit(decode(bytes, at), unit, child);
      }
    }
  }

  Pages<bool> telltales_{kCodePoints};
  std::vector<uint32_t> units_;
  std::string replacements_;
  uint32_t root_ = 0;
};

}  // namespace kernel
