// The pieces and merges of a model.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "merge_table.h"
#include "piece_table.h"

namespace kernel {

// Returns the id of each code point, or kNoId.
inline std::vector<uint32_t> characters_of(const PieceTable& pieces) {
  std::vector<uint32_t> ids(kWordMarker + 1, kNoId);
  for (uint32_t id = 0; id < pieces.size(); ++id) {
    const std::string_view piece = pieces.piece(id);
    if (piece.empty() || char_length(byte_at(piece, 0)) != piece.size()) continue;
    size_t start = 0;
    const char32_t character = decode(piece, start);
    if (character >= ids.size()) ids.resize(character + 1, kNoId);
    ids[character] = id;
  }
  return ids;
}

class Tables {
 public:
  // A word starts as its characters, and as symbols that contain one of `other_symbols`.
  Tables(PieceTable table, const std::vector<Merge>& listed,
         const std::vector<std::string>& other_symbols = {})
      : pieces(std::move(table)),
        characters(characters_of(pieces)),
        merges(those_that_occur(listed, other_symbols)) {}

  // Returns false only if `count` characters, of which `symbol_at` gives the ids, are no piece, or
  // merge into that piece anyway.
  template <typename SymbolAt>
  bool may_be_unreachable(size_t count, SymbolAt symbol_at) const {
    return unreachable_[hash_of(count, symbol_at)];
  }

  const PieceTable pieces;
  const std::vector<uint32_t> characters;

 private:
  static constexpr size_t kFilterBits = 17;

  template <typename SymbolAt>
  static size_t hash_of(size_t count, SymbolAt symbol_at) {
    uint64_t hash = count;
    for (const size_t at : {size_t{0}, count / 2, count - 1}) {
      hash = (hash + symbol_at(at)) * 0x9E3779B97F4A7C15;
    }
    return hash >> (64 - kFilterBits);
  }

  // Wherever a piece is made, its symbols have merged as they would on their own. So just one of
  // the merges that make it ever occurs. Dropping the others halves Llama 3's table.
  std::vector<Merge> those_that_occur(const std::vector<Merge>& listed,
                                      const std::vector<std::string>& other_symbols) {
    if (listed.empty()) unreachable_.flip();
    if (listed.empty()) return {};
    const MergeTable all(listed);
    std::vector<Merge> kept;
    std::vector<bool> is_settled(pieces.size());
    std::vector<uint32_t> row, ranks;
    for (uint32_t id = 0; id < pieces.size(); ++id) {
      const std::string_view piece = pieces.piece(id);
      if (!spell(piece, row)) continue;
      const size_t hash = hash_of(row.size(), [&](size_t at) { return row[at]; });
      const auto holds = [&](const std::string& text) { return piece.find(text) != piece.npos; };
      is_settled[id] = std::none_of(other_symbols.begin(), other_symbols.end(), holds);
      if (is_settled[id] && merge_to_a_pair(all, row, ranks)) {
        kept.push_back({row[0], row[1], id, ranks[0]});
      } else {
        unreachable_[hash] = true;
      }
    }
    std::copy_if(listed.begin(), listed.end(), std::back_inserter(kept),
                 [&](const Merge& merge) { return !is_settled[merge.result]; });
    // If the ranks rise with the ids, the ids can serve as ranks, which saves a look-up.
    const auto falls = [](const Merge& a, const Merge& b) {
      return a.rank >= b.rank || a.result >= b.result;
    };
    if (std::adjacent_find(kept.begin(), kept.end(), falls) == kept.end()) {
      for (Merge& merge : kept) merge.rank = merge.result;
    }
    return kept;
  }

  // Returns false unless each character of the piece is a piece too.
  bool spell(std::string_view piece, std::vector<uint32_t>& row) const {
    row.clear();
    for (size_t at = 0; at < piece.size();) {
      const char32_t character = decode(piece, at);
      if (character >= characters.size() || characters[character] == kNoId) return false;
      row.push_back(characters[character]);
    }
    return !row.empty();
  }

  // Makes every merge but the last. Returns false if the row never becomes one symbol.
  static bool merge_to_a_pair(const MergeTable& table, std::vector<uint32_t>& row,
                              std::vector<uint32_t>& ranks) {
    ranks.clear();
    for (size_t at = 1; at < row.size(); ++at) ranks.push_back(table.rank(row[at - 1], row[at]));
    for (;;) {
      const auto least = std::min_element(ranks.begin(), ranks.end());
      if (least == ranks.end() || *least == table.never()) return false;
      if (row.size() == 2) return true;
      const auto at = static_cast<size_t>(least - ranks.begin());
      row[at] = table.result(row[at], row[at + 1], *least);
      row.erase(row.begin() + (least - ranks.begin()) + 1);
      ranks.erase(least);
      if (at) ranks[at - 1] = table.rank(row[at - 1], row[at]);
      if (at < ranks.size()) ranks[at] = table.rank(row[at], row[at + 1]);
    }
  }

  std::vector<bool> unreachable_ = std::vector<bool>(size_t{1} << kFilterBits);

 public:
  const MergeTable merges;
};

// In SentencePiece and tiktoken any two neighbours that make a piece are joined, at its rank.
inline std::shared_ptr<Tables> tables_from_ranks(PieceTable pieces,
                                                 const std::vector<uint32_t>& ranks) {
  pieces.index();
  const std::vector<uint32_t> characters = characters_of(pieces);
  std::vector<Merge> merges;
  for (uint32_t id = 0; id < pieces.size(); ++id) {
    const std::string_view piece = pieces.piece(id);
    for (size_t cut = 0; cut < piece.size();) {
      const char32_t character = decode(piece, cut);
      if (character >= characters.size() || characters[character] == kNoId) {
        throw Unsupported("its piece '" + std::string(piece) +
                          "' has a character that is no piece");
      }
      if (cut == piece.size()) break;
      const uint32_t left = pieces.find(piece.substr(0, cut));
      const uint32_t right = left == kNoId ? kNoId : pieces.find(piece.substr(cut));
      if (right != kNoId) merges.push_back({left, right, id, ranks.at(id)});
    }
  }
  return std::make_shared<Tables>(std::move(pieces), merges);
}

}  // namespace kernel
