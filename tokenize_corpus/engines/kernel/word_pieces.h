// WordPiece for one word of plain letters and digits: the longest piece, again and again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "piece_trie.h"
#include "unicode.h"

namespace kernel {

// The fields of WordPieceRules, in word_rules.py.
struct WordPieceRules {
  std::u32string plain, prefix;
  size_t longest_word;
  std::vector<double> scores;
};

class WordPieceEncoder {
 public:
  WordPieceEncoder(const WordPieceRules& rules, const std::vector<std::string_view>& pieces)
      : plain_(rules.plain),
        prefix_(rules.prefix),
        longest_word_(rules.longest_word),
        trie_(TrieBuilder(pieces, rules.scores)) {}

  // Appends the ids of a valid word, unless it is not plain, or is unknown.
  bool encode(std::string_view word, Appender<uint32_t>& ids) {
    characters_.clear();
    for (size_t at = word[0] == ' '; at < word.size();) {
      characters_ += decode(word, at);
      if (!plain_.has(characters_.back()) || characters_.size() > longest_word_) return false;
    }
    uint32_t* const found = ids.room(characters_.size());
    size_t count = 0;
    for (size_t at = 0; at < characters_.size(); ++count) {
      uint32_t node = kRoot;
      for (size_t i = 0; at && i < prefix_.size(); ++i) {
        if (!trie_.descend(node, prefix_[i])) return false;
      }
      const size_t start = at;
      for (size_t i = start; i < characters_.size() && trie_.descend(node, characters_[i]); ++i) {
        if (trie_.nodes()[node].score == kUnmatched) continue;
        found[count] = trie_.id_at(node);
        at = i + 1;
      }
      if (at == start) return false;
    }
    ids.keep(count);
    return true;
  }

 private:
  const CharacterSet plain_;
  const std::u32string prefix_;
  const size_t longest_word_;
  const PieceTrie trie_;
  std::u32string characters_;
};

}  // namespace kernel
