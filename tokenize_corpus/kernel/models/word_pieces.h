// WordPiece takes the longest piece again and again. WordLevel takes the whole word as one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../alphabets.h"
#include "model.h"
#include "piece_trie.h"
#include "tables.h"

namespace kernel {

struct WordPieceModel final : Model {
  // Without a prefix for the later pieces of a word, the model is WordLevel.
  WordPieceModel(const Tables& tables, Alphabet spelling, std::optional<uint32_t> unknown,
                 std::optional<std::u32string> later_prefix, size_t most_characters)
      : trie(trie_of(tables.pieces)),
        alphabet(spelling),
        unknown_id(unknown),
        prefix(std::move(later_prefix)),
        longest_word(most_characters) {
    id_count = std::max<size_t>(tables.pieces.size(), unknown.value_or(0) + size_t{1});
  }

  std::unique_ptr<WordEncoder> new_encoder() const override;

  const PieceTrie trie;
  const Alphabet alphabet;
  const std::optional<uint32_t> unknown_id;
  const std::optional<std::u32string> prefix;
  const size_t longest_word;

 private:
  static TrieBuilder trie_of(const PieceTable& table) {
    std::vector<std::string_view> pieces;
    for (size_t id = 0; id < table.size(); ++id) pieces.push_back(table.piece(id));
    return {pieces, std::vector<double>(pieces.size())};
  }
};

class WordPieceEncoder final : public WordEncoder {
 public:
  explicit WordPieceEncoder(const WordPieceModel& model) : model_(model) {}

  Outcome encode(std::string_view word, bool, RunningScore&, Tokens& tokens) override {
    if (append_known(word, tokens.entries)) return kCacheable;
    if (!model_.unknown_id) return kNeedsLibrary;
    tokens.entries.push(*model_.unknown_id);
    return kCacheable;
  }

 private:
  // Appends the ids of a word, unless it is unknown.
  bool append_known(std::string_view word, Appender<uint32_t>& ids) {
    if (word.size() / 4 > model_.longest_word) return false;
    word = spelled_in(model_.alphabet, word, spelled_);
    characters_.clear();
    for (size_t at = 0; at < word.size();) characters_ += decode(word, at);
    if (characters_.size() > model_.longest_word) return false;
    const PieceTrie& trie = model_.trie;
    uint32_t* const found = ids.room(characters_.size());
    size_t count = 0;
    for (size_t at = 0; at < characters_.size(); ++count) {
      if (at && !model_.prefix) return false;
      uint32_t node = kRoot;
      for (size_t i = 0; at && i < model_.prefix->size(); ++i) {
        if (!trie.descend(node, (*model_.prefix)[i])) return false;
      }
      const size_t start = at;
      for (size_t i = start; i < characters_.size() && trie.descend(node, characters_[i]); ++i) {
        if (trie.nodes()[node].score == kUnmatched) continue;
        found[count] = trie.nodes()[node].id();
        at = i + 1;
      }
      if (at == start) return false;
    }
    ids.keep(count);
    return true;
  }

  const WordPieceModel& model_;
  std::string spelled_;
  std::u32string characters_;
};

inline std::unique_ptr<WordEncoder> WordPieceModel::new_encoder() const {
  return std::make_unique<WordPieceEncoder>(*this);
}

}  // namespace kernel
