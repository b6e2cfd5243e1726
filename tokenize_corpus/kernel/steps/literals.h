// Finds added tokens and user-defined symbols in text: leftmost, then longest.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "../errors.h"
#include "../unicode.h"
#include "openings.h"

namespace kernel {

using LiteralIds = std::map<std::string, int32_t>;

// The byte after a text must be readable.
class Literals {
 public:
  struct Match {
    size_t start = 0;
    size_t length = 0;  // 0 if nothing matched.
    int32_t id = 0;
  };

  explicit Literals(const LiteralIds& ids) : nodes_(1) {
    if (ids.count("")) throw Unsupported("it has an empty added token");
    for (const auto& [text, id] : ids) add(text, id);
  }

  bool empty() const { return nodes_.size() == 1; }

  // Returns the longest literal at `start`.
  Match at(std::string_view text, size_t start) const {
    Match match{start};
    if (!openings_.has(text.data() + start)) return match;
    uint32_t node = 0;
    for (size_t end = start; end < text.size() && (node = child(node, text[end++]));) {
      if (nodes_[node].ends_literal) match = {start, end - start, nodes_[node].id};
    }
    return match;
  }

  // Returns the first match from `position` on, or an empty one at the end of the text.
  Match find(std::string_view text, size_t position) const {
    if (empty()) return {text.size()};
    const Node& first = nodes_[nodes_[0].first_child];
    for (;; ++position) {
      if (first.sibling || first.byte == ' ') {
        position = openings_.next(text, position);
      } else {  // All start with one rare byte, usually '<'.
        position = text.find(first.byte, position);
      }
      if (position >= text.size()) return {text.size()};
      if (const Match match = at(text, position); match.length) return match;
    }
  }

 private:
  struct Node {
    uint32_t first_child = 0, sibling = 0;
    int32_t id = 0;
    char byte = 0;
    bool ends_literal = false;
  };

  uint32_t child(uint32_t parent, char byte) const {
    uint32_t node = nodes_[parent].first_child;
    while (node && nodes_[node].byte != byte) node = nodes_[node].sibling;
    return node;
  }

  void add(const std::string& text, int32_t id) {
    uint32_t node = 0;
    for (const char byte : text) {
      if (!child(node, byte)) {
        nodes_.push_back({0, nodes_[node].first_child, 0, byte});
        nodes_[node].first_child = static_cast<uint32_t>(nodes_.size() - 1);
      }
      node = child(node, byte);
    }
    nodes_[node].id = id;
    nodes_[node].ends_literal = true;
    openings_.set(text, true);
  }

  std::vector<Node> nodes_;
  Openings openings_ = Openings::none();
};

}  // namespace kernel
