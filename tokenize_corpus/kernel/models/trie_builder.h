// Lays the pieces out as a double-array trie over characters.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "../errors.h"
#include "../unicode.h"

namespace kernel {

constexpr double kUnmatched = -std::numeric_limits<double>::infinity();
constexpr uint32_t kRoot = 0;

// The child for a character is at `base + code`, if the node there has that code. That proves it,
// since no two nodes have one base. Only leaves have base 0, which leads to no node.
class Node {
 public:
  static constexpr uint32_t kCodes = 1 << 18, kIds = 1 << 22, kBases = 1 << 24;

  uint32_t code() const { return bits_ % kCodes; }
  uint32_t id() const { return bits_ / kCodes % kIds; }
  uint32_t base() const { return static_cast<uint32_t>(bits_ / kCodes / kIds); }

  void set(uint32_t code, uint32_t id, uint32_t base) {
    bits_ = (uint64_t{base} * kIds + id) * kCodes + code;
  }

  double score = kUnmatched;  // Stays so where no piece ends.

 private:
  uint64_t bits_ = kCodes - 1;  // No character has this code.
};

class TrieBuilder {
 public:
  // Of two equal pieces the later wins, as in tokenizers.
  TrieBuilder(const std::vector<std::string_view>& pieces, const std::vector<double>& scores) {
    std::vector<Key> keys;
    std::vector<uint32_t> letters;
    for (uint32_t id = 0; id < pieces.size(); ++id) {
      if (scores.at(id) == kUnmatched || pieces[id].empty()) continue;
      const size_t start = letters.size();
      keys.push_back({0, id, static_cast<uint32_t>(start)});
      for (size_t at = 0; at < pieces[id].size();) letters.push_back(decode(pieces[id], at) + 1);
      longest_piece = std::max(longest_piece, letters.size() - start);
      letters.push_back(0);
    }
    assign_codes(letters);
    require(pieces.size() <= Node::kIds && alphabet_size_ < Node::kCodes - 1);
    build(keys, letters, scores);
  }

  std::vector<Node> nodes;
  std::vector<uint32_t> codes;  // By character.
  size_t longest_piece = 1;

 private:
  struct Key {
    uint32_t code;  // Its character at the depth being built; 0 once it has ended.
    uint32_t id;
    uint32_t start;
  };

  static void require(bool condition) {
    if (!condition) throw Unsupported("its pieces are too many or too long");
  }

  // Frequent characters get small codes, which keeps siblings close together.
  void assign_codes(std::vector<uint32_t>& letters) {
    std::vector<uint32_t> counts, alphabet;
    for (const uint32_t letter : letters) {
      if (letter >= counts.size()) counts.resize(letter + 1);
      if (letter && !counts[letter]++) alphabet.push_back(letter);
    }
    std::stable_sort(alphabet.begin(), alphabet.end(),
                     [&](uint32_t a, uint32_t b) { return counts[a] > counts[b]; });
    codes.resize(counts.size());
    for (const uint32_t letter : alphabet) codes[letter - 1] = ++alphabet_size_;
    for (uint32_t& letter : letters) letter = letter ? codes[letter - 1] : 0;
  }

  void build(std::vector<Key>& keys, const std::vector<uint32_t>& letters,
             const std::vector<double>& scores) {
    struct Branch {
      uint32_t node, depth;
      Key *first, *last;
    };
    // Children start past the largest code, so that no base is negative.
    search_from_.fill(alphabet_size_ + 1);
    nodes.reserve(letters.size() / 2);
    make_room(alphabet_size_ + 1);
    std::vector<Branch> pending = {{kRoot, 0, keys.data(), keys.data() + keys.size()}};
    std::vector<uint32_t> child_codes;
    while (!pending.empty()) {
      auto [node, depth, first, last] = pending.back();
      pending.pop_back();
      for (Key* key = first; key != last; ++key) key->code = letters[key->start + depth];
      std::sort(first, last, [](const Key& a, const Key& b) {
        return (uint64_t{a.code} << 32 | a.id) < (uint64_t{b.code} << 32 | b.id);
      });
      uint32_t id = 0;
      for (; first != last && first->code == 0; ++first) nodes[node].score = scores[id = first->id];
      child_codes.clear();
      for (Key* key = first; key != last; ++key) {
        if (key == first || key->code != key[-1].code) child_codes.push_back(key->code);
      }
      const uint32_t base = child_codes.empty() ? 0 : find_base(child_codes);
      nodes[node].set(nodes[node].code(), id, base);
      if (base) set(used_bases_, base);
      for (const uint32_t child_code : child_codes) {
        const uint32_t child = base + child_code;
        nodes[child].set(child_code, 0, 0);
        set(taken_, child);
        Key* end =
            std::find_if(first, last, [&](const Key& key) { return key.code != child_code; });
        pending.push_back({child, depth + 1, first, end});
        first = end;
      }
    }
  }

  // First fit, 64 places at a time. A search goes on from where the last one for about as many
  // children ended; the holes behind it are left to smaller families.
  uint32_t find_base(const std::vector<uint32_t>& child_codes) {
    uint32_t& place = search_from_[static_cast<size_t>(63 - __builtin_clzll(child_codes.size()))];
    for (;; place += 64) {
      make_room(place);
      const uint32_t base = place - child_codes[0];
      uint64_t fits = ~bits_from(used_bases_, base);
      for (size_t i = 0; fits && i < child_codes.size(); ++i) {
        fits &= ~bits_from(taken_, base + child_codes[i]);
      }
      if (fits) return base + static_cast<uint32_t>(__builtin_ctzll(fits));
    }
  }

  static void set(std::vector<uint64_t>& bits, uint32_t at) {
    bits[at / 64] |= uint64_t{1} << at % 64;
  }

  static uint64_t bits_from(const std::vector<uint64_t>& bits, uint32_t at) {
    return bits[at / 64] >> at % 64 | bits[at / 64 + 1] << 1 << (63 - at % 64);
  }

  // Any code may be added to any base, so a whole alphabet must fit after it.
  void make_room(size_t place) {
    const size_t size = place + alphabet_size_ + 128;
    if (size <= nodes.size()) return;
    require(size <= Node::kBases);
    nodes.resize(size);
    taken_.resize(size / 64 + 2);
    used_bases_.resize(size / 64 + 2);
  }

  uint32_t alphabet_size_ = 0;
  std::vector<uint64_t> taken_, used_bases_;
  std::array<uint32_t, 32> search_from_{};
};

}  // namespace kernel
