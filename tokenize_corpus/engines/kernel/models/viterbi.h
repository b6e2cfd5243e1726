// The best way to cut a word into pieces, with each library's arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "../buffers.h"
#include "piece_trie.h"

namespace kernel {

// SentencePiece starts its running score afresh once it is past this.
constexpr float kScoreReset = 100000.0f;

// A piece, or one unknown character, on the best path.
struct PathStep {
  uint32_t id;
  uint32_t length;  // In characters.
};

// With double this is tokenizers, and also finds the margin of the best path. With float it is
// SentencePiece, where the score that a word starts from decides close calls.
template <typename Score>
class Viterbi {
 public:
  Viterbi(const PieceTrie& trie, uint32_t unknown_id, double unknown_score)
      : trie_(trie),
        unknown_id_(unknown_id),
        unknown_score_(static_cast<Score>(unknown_score)),
        walked_(kWindow * (trie.longest_piece() + 1)) {}

  // Returns the score at the end of the word.
  Score run(const char32_t* characters, size_t count, Score start_score) {
    const size_t reach = trie_.longest_piece();
    if (count > kStretch + reach) return run_in_stretches(characters, count, start_score);
    Cell* cells = cells_.room(count + 1);
    std::fill_n(cells, count + 1, Cell{});
    cells[0].best = start_score;
    search(cells, characters, count, count);
    trace_back(cells, count);
    return cells[count].best;
  }

  void release() { steps_.release(); }

  const PathStep* begin() const { return first_step_; }
  const PathStep* end() const { return last_step_; }
  // By how much the best path beats every other.
  Score margin() const { return margin_; }

 private:
  static constexpr size_t kWindow = 64, kStretch = 1 << 14;
  static constexpr bool kIsSentencePiece = std::is_same_v<Score, float>;
  static constexpr Score kInfinity = std::numeric_limits<Score>::infinity();

  struct Cell {
    Score best = -kInfinity;
    Score runner_up = -kInfinity;
    uint64_t step = 0;  // Length and node, packed so that choosing them takes no branch.
  };

  // Extends the first `starts` cells. Pieces reach no further than `count` characters.
  void search(Cell* cells, const char32_t* characters, size_t starts, size_t count) {
    uint32_t* codes = codes_.room(count + 1);
    for (size_t i = 0; i < count; ++i) codes[i] = trie_.code(characters[i]);
    codes[count] = 0;
    for (size_t from = 0; from < starts; from += kWindow) {
      const size_t width = std::min(kWindow, starts - from);
      walk(codes + from, width);
      for (size_t i = 0; i < width; ++i) extend(cells + from + i, count - from - i, i);
    }
  }

  // The same search in a tenth of the memory: of a cell that is passed, only its length is kept.
  [[gnu::noinline]] Score run_in_stretches(const char32_t* characters, size_t count, Score score) {
    const size_t span = kStretch + trie_.longest_piece();
    std::vector<Cell> cells(span + 1);
    std::vector<uint16_t> lengths(count + 1);
    for (size_t from = 0; from < count; from += kStretch) {
      const size_t starts = std::min(kStretch, count - from);
      cells[0].best = score;
      search(cells.data(), characters + from, starts, std::min(span, count - from));
      for (size_t i = 1; i <= starts; ++i) {
        lengths[from + i] = static_cast<uint16_t>(cells[i].step >> 32);
      }
      score = cells[starts].best;
      std::fill(std::copy(cells.begin() + kStretch, cells.end(), cells.begin()), cells.end(),
                Cell{});
    }
    first_step_ = last_step_ = steps_.room(count) + count;
    for (size_t at = count; at > 0; at -= first_step_->length) {
      *--first_step_ =
          step_for(trie_.find(characters + at - lengths[at], lengths[at]), lengths[at]);
    }
    margin_ = 0;
    return score;
  }

  PathStep step_for(uint32_t node, uint32_t length) const {
    return {node == kRoot ? unknown_id_ : trie_.id_at(node), length};
  }

  // Walks the trie from `starts` positions at once, a level at a time.
  void walk(const uint32_t* codes, size_t starts) {
    struct Walker {
      uint32_t start, node;
    };
    const Node* nodes = trie_.nodes();
    Walker walkers[2][kWindow];
    Walker *now = walkers[0], *next = walkers[1];
    for (uint32_t i = 0; i < starts; ++i) now[i] = {i, kRoot};
    uint32_t* level = walked_.data();
    for (uint32_t depth = 0; starts; ++depth, level += kWindow, std::swap(now, next)) {
      size_t alive = 0;
      for (size_t i = 0; i < starts; ++i) {
        const auto [start, parent] = now[i];
        const uint32_t child = nodes[parent].base + codes[start + depth];
        const bool exists = nodes[child].parent == parent;
        level[start] = child;
        depths_[start] = depth + exists;
        next[alive] = {start, child};
        alive += exists;
      }
      starts = alive;
    }
  }

  // Offers every piece that starts at `cell` to the cell where it ends.
  void extend(Cell* cell, size_t remaining, size_t start) {
    if (kIsSentencePiece && std::abs(cell->best) > kScoreReset) {
      const Score offset = cell->best;
      const size_t reached = std::min(remaining, trie_.longest_piece());
      for (size_t i = 0; i <= reached; ++i) cell[i].best -= offset;
    }
    const Node* nodes = trie_.nodes();
    const Score so_far = cell->best;
    const uint32_t depth = depths_[start];
    for (uint32_t i = 0; i < depth; ++i) {
      const uint32_t node = walked_[i * kWindow + start];
      offer(cell[i + 1], static_cast<Score>(nodes[node].score) + so_far, node, i + 1);
    }
    if (depth == 0 || nodes[walked_[start]].score == kUnmatched) {
      offer(cell[1], unknown_score_ + so_far, kRoot, 1);
    }
  }

  // On equality the first offer stands, in both libraries.
  static void offer(Cell& cell, Score score, uint32_t node, uint32_t length) {
    const Score best = cell.best;
    const uint64_t wins = -static_cast<uint64_t>(score > best);
    cell.step ^= (cell.step ^ (uint64_t{length} << 32 | node)) & wins;
    if constexpr (!kIsSentencePiece) {
      const Score loser = score < best ? score : best;
      cell.runner_up = loser > cell.runner_up ? loser : cell.runner_up;
    }
    cell.best = score > best ? score : best;
  }

  void trace_back(const Cell* cells, size_t count) {
    first_step_ = last_step_ = steps_.room(count) + count;
    margin_ = kInfinity;
    for (size_t at = count; at > 0; at -= first_step_->length) {
      const Cell& cell = cells[at];
      *--first_step_ =
          step_for(static_cast<uint32_t>(cell.step), static_cast<uint32_t>(cell.step >> 32));
      margin_ = std::min(margin_, cell.best - cell.runner_up);
    }
  }

  const PieceTrie& trie_;
  const uint32_t unknown_id_;
  const Score unknown_score_;
  std::vector<uint32_t> walked_;  // By depth, then by start.
  uint32_t depths_[kWindow];
  Appender<uint32_t> codes_;
  Appender<Cell> cells_;
  Appender<PathStep> steps_;
  PathStep *first_step_ = nullptr, *last_step_ = nullptr;
  Score margin_ = 0;
};

}  // namespace kernel
