// A byte-level model spends most of its merges on putting characters together again. A word may
// start with a character as one symbol wherever no neighbour could have taken a part of it first.
// docs/engine.md has the argument.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../alphabets.h"
#include "tables.h"

namespace kernel {

class WholeCharacters {
 public:
  // `byte_symbols` has the id of each byte, or kNoId.
  WholeCharacters(const Tables& tables, const std::vector<uint32_t>& byte_symbols) {
    const std::vector<uint32_t> first_uses = note_risks(tables);
    std::string text;
    for (char32_t character = 0x80; character < characters_.size(); ++character) {
      text.clear();
      append_utf8(text, character);
      const Character made = merged(tables.merges, byte_symbols, text);
      if (made.id != kNoId && first_uses[made.id] > made.last_rank) characters_[character] = made;
    }
  }

  // Returns the symbol for the character from `start` to `end` of a word, or kNoId if its bytes
  // must be merged in their turn.
  uint32_t symbol(char32_t character, std::string_view word, size_t start, size_t end) const {
    if (character >= characters_.size()) return kNoId;
    const auto [id, last_rank] = characters_[character];
    const uint8_t before = start ? byte_at(word, start - 1) : kNoByte;
    const uint8_t after = end < word.size() ? byte_at(word, end) : kNoByte;
    const uint32_t risk = std::min(left_risks_[place(byte_at(word, start), before)],
                                   right_risks_[place(byte_at(word, end - 1), after)]);
    return risk > last_rank ? id : kNoId;
  }

 private:
  static constexpr uint8_t kNoByte = 0xFF;  // UTF-8 never has it.

  struct Character {
    uint32_t id = kNoId;
    uint32_t last_rank = 0;  // This is the greatest rank among the merges that make it.
  };

  struct Edges {
    uint8_t first = 0, last = 0;
    size_t length = 0;
  };

  static size_t place(uint8_t inside, uint8_t outside) {
    return size_t{inside} % 64 << 8 | outside;
  }

  static Character merged(const MergeTable& merges, const std::vector<uint32_t>& byte_symbols,
                          std::string_view text) {
    uint32_t row[3] = {}, last_rank = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      if ((row[i] = byte_symbols[byte_at(text, i)]) == kNoId) return {};
    }
    for (size_t count = text.size(); count > 1; --count) {
      const size_t at = count == 3 && merges.rank(row[1], row[2]) < merges.rank(row[0], row[1]);
      const uint32_t rank = merges.rank(row[at], row[at + 1]);
      if (rank == merges.never()) return {};
      last_rank = std::max(last_rank, rank);
      row[at] = merges.result(row[at], row[at + 1], rank);
      if (!at) row[1] = row[2];
    }
    return {row[0], last_rank};
  }

  // Returns the first byte, the last and the length of each piece.
  static std::vector<Edges> edges_of(const PieceTable& pieces) {
    std::array<uint8_t, 0x200> bytes{};
    for (size_t byte = 0; byte < 256; ++byte) {
      bytes[kByteCharacters[byte]] = static_cast<uint8_t>(byte);
    }
    std::vector<Edges> edges(pieces.size());
    for (size_t id = 0; id < pieces.size(); ++id) {
      const std::string_view piece = pieces.piece(id);
      for (size_t at = 0; at < piece.size();) {
        // No bytes merge into a piece with other characters, so its edges do not matter.
        edges[id].last = bytes[decode(piece, at) % bytes.size()];
        if (!edges[id].length++) edges[id].first = edges[id].last;
      }
    }
    return edges;
  }

  // Also returns, for each id, the least rank at which it is merged with anything.
  std::vector<uint32_t> note_risks(const Tables& tables) {
    const std::vector<Edges> edges = edges_of(tables.pieces);
    std::vector<uint32_t> first_uses(edges.size(), UINT32_MAX);
    tables.merges.for_each([&](uint32_t left_id, uint32_t right_id, uint32_t rank) {
      const auto lower = [&](uint32_t& least) { least = std::min(least, rank); };
      const Edges &left = edges[left_id], &right = edges[right_id];
      lower(first_uses[left_id]);
      lower(first_uses[right_id]);
      if (right.length < char_length(right.first)) {
        lower(left_risks_[place(right.first, left.last)]);
      }
      if (left.length <= 2 && is_continuation(left.first) && is_continuation(left.last)) {
        lower(right_risks_[place(left.last, right.first)]);
      }
    });
    return first_uses;
  }

  std::vector<Character> characters_ = std::vector<Character>(0x10000);
  // These hold the least rank at which the start of a character is merged with what precedes it,
  // and its end with what follows, by the two bytes that meet there.
  std::vector<uint32_t> left_risks_ = std::vector<uint32_t>(64 << 8, UINT32_MAX);
  std::vector<uint32_t> right_risks_ = left_risks_;
};

}  // namespace kernel
