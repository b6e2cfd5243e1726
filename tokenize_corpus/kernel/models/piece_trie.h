// The pieces as a trie. A step is one load and no branch.
#pragma once

#include <cstdint>
#include <optional>

#include "../buffers.h"
#include "trie_builder.h"

namespace kernel {

class PieceTrie {
 public:
  explicit PieceTrie(const TrieBuilder& built)
      : nodes_(built.nodes), codes_(built.codes), longest_piece_(built.longest_piece) {}

  // 0, which leads nowhere, for a character that is in no piece.
  uint32_t code(char32_t character) const {
    return character < codes_.size() ? codes_[character] : 0;
  }
  const Node* nodes() const { return nodes_.data(); }
  size_t longest_piece() const { return longest_piece_; }

  // Moves `node` to its child, and says whether there is one.
  bool descend(uint32_t& node, char32_t character) const {
    node = nodes_[node].base() + code(character);
    return nodes_[node].code() == code(character);
  }

  // Returns the id of exactly this piece.
  std::optional<uint32_t> find(const char32_t* characters, size_t count) const {
    uint32_t node = kRoot;
    for (size_t i = 0; i < count; ++i) {
      if (!descend(node, characters[i])) return {};
    }
    return nodes_[node].score == kUnmatched ? std::nullopt : std::optional(nodes_[node].id());
  }

 private:
  Pages<Node> nodes_;
  Pages<uint32_t> codes_;
  size_t longest_piece_;
};

}  // namespace kernel
