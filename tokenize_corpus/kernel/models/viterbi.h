// The best way to cut a word into pieces, with each library's arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "../buffers.h"
#include "lattice.h"

namespace kernel {

// SentencePiece starts its running score afresh once it is past this.
constexpr float kScoreReset = 100000.0f;

// A piece, or one unknown character, on the best path.
struct PathStep {
  uint32_t id;
  uint32_t length;  // In characters.
};

// With double this is tokenizers. With float it is SentencePiece, where the score that a word
// starts from decides close calls.
template <typename Score, bool kFindsMargin = false>
class Viterbi {
 public:
  explicit Viterbi(const PieceTrie& trie) : trie_(trie) {}

  // Searches `count` characters of the lattice, and returns the score at their end.
  Score run(const Lattice& lattice, size_t start, size_t count, Score start_score) {
    Cell* const cells = cells_.room(count + 1);
    std::fill_n(cells, count + 1, Cell{});
    cells[0].best = start_score;
    search(cells, count, lattice, start, count);
    trace_back(cells, count);
    return cells[count].best;
  }

  // The same for a word of any length, in a tenth of the memory: the lattice holds a stretch at a
  // time, and of a cell that is passed, only its length is kept. It finds no margin.
  [[gnu::noinline]] Score run_in_stretches(Lattice& lattice, const char32_t* characters,
                                           size_t count, Score score) {
    const size_t stretch = std::min(count, lattice.most_starts());
    const size_t span = std::min(count, stretch + trie_.longest_piece());
    std::vector<Cell> cells(span + 1);
    std::vector<uint16_t> lengths(count + 1);
    for (size_t from = 0; from < count; from += stretch) {
      const size_t starts = std::min(stretch, count - from), reach = std::min(span, count - from);
      lattice.build(characters + from, starts, reach);
      cells[0].best = score;
      search(cells.data(), reach, lattice, 0, starts);
      for (size_t i = 1; i <= starts; ++i) lengths[from + i] = cells[i].last.length();
      score = cells[starts].best;
      const auto unfinished = cells.begin() + static_cast<std::ptrdiff_t>(stretch);
      std::fill(std::copy(unfinished, cells.end(), cells.begin()), cells.end(), Cell{});
    }
    first_step_ = last_step_ = steps_.room(count) + count;
    for (size_t at = count; at > 0; at -= lengths[at]) {
      *--first_step_ = {lattice.id_of(characters + at - lengths[at], lengths[at]), lengths[at]};
    }
    margin_ = 0;
    return score;
  }

  void release() { steps_.release(); }

  const PathStep* begin() const { return first_step_; }
  const PathStep* end() const { return last_step_; }
  // By how much the best path beats every other.
  Score margin() const { return margin_; }

 private:
  static constexpr bool kIsSentencePiece = std::is_same_v<Score, float>;
  static constexpr Score kInfinity = std::numeric_limits<Score>::infinity();

  struct Cell {
    Score best = -kInfinity;
    Score runner_up = -kInfinity;
    Place last;
  };

  // Offers each edge from `starts` positions to the cell where it ends. `cells[0]` is for `first`.
  void search(Cell* cells, size_t last_cell, const Lattice& lattice, size_t first, size_t starts) {
    const Lattice::Edge* const end = lattice.from(first + starts);
    for (const Lattice::Edge* edge = lattice.from(first); edge != end; ++edge) {
      const size_t at = edge->place.start() - first;
      if (kIsSentencePiece && std::abs(cells[at].best) > kScoreReset) {
        const Score offset = cells[at].best;
        const size_t reached = std::min(last_cell, at + trie_.longest_piece());
        for (size_t i = at; i <= reached; ++i) cells[i].best -= offset;
      }
      const Score score = static_cast<Score>(edge->score) + cells[at].best;
      offer(cells[at + edge->place.length()], score, edge->place);
    }
  }

  // On equality the first offer stands, in both libraries.
  static void offer(Cell& cell, Score score, Place place) {
    const Score best = cell.best;
    const uint64_t wins = -static_cast<uint64_t>(score > best);
    cell.last.bits ^= (cell.last.bits ^ place.bits) & wins;
    if constexpr (kFindsMargin) {
      const Score loser = score < best ? score : best;
      cell.runner_up = loser > cell.runner_up ? loser : cell.runner_up;
    }
    cell.best = score > best ? score : best;
  }

  void trace_back(const Cell* cells, size_t count) {
    PathStep* step = last_step_ = steps_.room(count) + count;
    Score margin = kInfinity;
    for (size_t at = count; at > 0; at -= step->length) {
      const Cell& cell = cells[at];
      *--step = {cell.last.id(), cell.last.length()};
      if (kFindsMargin) margin = std::min(margin, cell.best - cell.runner_up);
    }
    first_step_ = step;
    margin_ = margin;
  }

  const PieceTrie& trie_;
  Appender<Cell> cells_;
  Appender<PathStep> steps_;
  PathStep *first_step_ = nullptr, *last_step_ = nullptr;
  Score margin_ = 0;
};

}  // namespace kernel
