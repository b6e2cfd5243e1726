// Every piece that occurs in a run of characters. The trie is too large for the processor's
// caches, so it is walked from many positions at once, a level at a time, and the misses overlap.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../buffers.h"
#include "piece_trie.h"

namespace kernel {

// No piece reaches across this, so it can stand between the words of one lattice.
constexpr char32_t kSeparator = kCodePoints;

// An id, with its start and its length in characters. It is one number, so that choosing between
// two takes no branch.
struct Place {
  static Place of(uint32_t id, uint64_t start, uint64_t length) {
    return {uint64_t{id} << 32 | length << 16 | start};
  }
  uint32_t id() const { return static_cast<uint32_t>(bits >> 32); }
  uint16_t start() const { return static_cast<uint16_t>(bits); }
  uint16_t length() const { return static_cast<uint16_t>(bits >> 16); }

  uint64_t bits = 0;
};

class Lattice {
 public:
  // A piece, or one unknown character.
  struct Edge {
    double score;
    Place place;
  };

  Lattice(const PieceTrie& trie, uint32_t unknown_id, double unknown_score)
      : trie_(trie), unknown_id_(unknown_id), unknown_score_(unknown_score) {}

  // This bounds the memory, even if as many pieces as can be start at every character.
  size_t most_starts() const { return std::min(kMostStarts, kMostEdges / trie_.longest_piece()); }

  // Finds the pieces that start among the first `starts` characters, and end within `count`.
  void build(const char32_t* characters, size_t starts, size_t count) {
    uint32_t* const codes = codes_.room(count + 2);
    for (size_t i = 0; i < count; ++i) codes[i] = trie_.code(characters[i]);
    codes[count] = codes[count + 1] = 0;
    uint32_t* const firsts = first_edges_.room(starts + 1);
    edges_.truncate(0);
    for (size_t from = 0; from < starts; from += kWindow) {
      const size_t to = std::min(from + kWindow, starts);
      walk(codes, firsts, from, to);
      sort(firsts, from, to);
    }
    firsts[starts] = static_cast<uint32_t>(edges_.size());
  }

  // The edges are in the order of their starts. This is the first that starts at `start` or later.
  const Edge* from(size_t start) const { return edges_.data() + first_edges_[start]; }

  uint32_t id_of(const char32_t* characters, size_t length) const {
    return trie_.find(characters, length).value_or(unknown_id_);
  }

 private:
  static constexpr size_t kWindow = 512, kMostStarts = 1 << 14, kMostEdges = 1 << 22;

  struct Walker {
    uint32_t start, node;
  };

  // Puts the edges into `found_`, shortest first, and counts those of each start.
  void walk(const uint32_t* codes, uint32_t* counts, size_t from, size_t to) {
    const Node* const nodes = trie_.nodes();
    Walker walkers[kWindow];
    size_t alive = 0;
    const auto go_on = [&](uint32_t start, uint32_t child, bool may_exist) {
      __builtin_prefetch(nodes + child);
      walkers[alive] = {start, child};
      alive += may_exist;
    };

    found_.truncate(0);
    Edge* edge = found_.room(to - from);
    for (auto start = static_cast<uint32_t>(from); start < to; ++start) {
      const Node node = nodes[nodes[kRoot].base() + codes[start]];
      const bool exists = node.code() == codes[start];
      *edge++ = exists && node.score > kUnmatched
                    ? Edge{node.score, Place::of(node.id(), start, 1)}
                    : Edge{unknown_score_, Place::of(unknown_id_, start, 1)};
      counts[start] = 1;
      go_on(start, node.base() + codes[start + 1], exists);
    }
    found_.keep(to - from);

    // These loops write every entry and keep only some, which spares them all branches.
    for (size_t length = 2; alive; ++length) {
      const uint32_t* const last_codes = codes + length - 1;
      size_t arrived = 0;
      for (size_t i = 0; i < alive; ++i) {
        const Walker walker = walkers[arrived] = walkers[i];
        arrived += nodes[walker.node].code() == last_codes[walker.start];
      }
      alive = 0;
      Edge* const first = edge = found_.room(arrived);
      for (size_t i = 0; i < arrived; ++i) {
        const uint32_t start = walkers[i].start;
        const Node node = nodes[walkers[i].node];
        const bool is_piece = node.score > kUnmatched;
        *edge = {node.score, Place::of(node.id(), start, length)};
        edge += is_piece;
        counts[start] += is_piece;
        go_on(start, node.base() + last_codes[start + 1], node.base() != 0);
      }
      found_.keep(static_cast<size_t>(edge - first));
    }
  }

  // Moves `found_` to `edges_`, and turns each start's count into the place of its first edge.
  void sort(uint32_t* counts, size_t from, size_t to) {
    auto end = static_cast<uint32_t>(edges_.size());
    for (size_t start = from; start < to; ++start) counts[start] = end += counts[start];
    edges_.room(found_.size());
    edges_.keep(found_.size());
    Edge* const edges = edges_.data();
    for (const Edge *edge = found_.data(), *last = edge + found_.size(); edge != last; ++edge) {
      edges[--counts[edge->place.start()]] = *edge;
    }
  }

  const PieceTrie& trie_;
  const uint32_t unknown_id_;
  const double unknown_score_;
  Appender<uint32_t> codes_, first_edges_;
  Appender<Edge> found_, edges_;
};

}  // namespace kernel
