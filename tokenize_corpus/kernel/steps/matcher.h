// Finds the matches of a pattern, or of a plain string, from left to right. None is empty.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "automaton.h"

namespace kernel {

using Pattern = std::variant<std::string, std::shared_ptr<Program>>;

class Matcher {
 public:
  explicit Matcher(const Pattern& pattern) {
    if (const auto* program = std::get_if<std::shared_ptr<Program>>(&pattern)) {
      if (!*program) throw std::invalid_argument("a pattern is missing");
      automaton_.emplace(*program);
    } else if ((literal_ = std::get<std::string>(pattern)).empty()) {
      throw Unsupported("it has an empty pattern");
    }
  }

  // Calls on_matches(matches, count) and on_gap(text between them), in the order of the text. With
  // `drops_gaps`, the latter may be left out. Returns false if it had to give up.
  template <typename OnMatches, typename OnGap>
  bool scan(std::string_view text, bool drops_gaps, OnMatches on_matches, OnGap on_gap) {
    try {
      for (size_t at = 0; at < text.size();) {
        if (is_dense()) {
          const char* const start = text.data() + at;
          const size_t count = chain(text, at);
          drops_gaps ? on_matches(matches_, count) : pass_runs(start, count, on_matches, on_gap);
          if (at == text.size()) break;
        }
        const auto [start, end] = find(text, at);
        if (start > at) on_gap(text.substr(at, start - at));
        const std::string_view match = text.substr(start, end - start);
        if (!match.empty()) on_matches(&match, 1);
        at = end;
      }
    } catch (const TooManyStates&) {
      return false;
    }
    return true;
  }

 private:
  static constexpr size_t kWindow = 1024;

  struct Span {
    size_t start, end;
  };

  // A pattern that takes in letters is likely to match nearly all of a text.
  bool is_dense() {
    if (!is_dense_) {
      is_dense_ =
          automaton_ && automaton_->move(Automaton::kStart, automaton_->class_of('e')).next != 0;
    }
    return *is_dense_;
  }

  // Collects matches from `at` on, and moves `at` past the last. It stops at a match that needs
  // backtracking, and at a move that has not been worked out yet.
  size_t chain(std::string_view text, size_t& at) {
    const uint8_t* const classes = automaton_->classes();
    const Automaton::ChainedMove* const moves = automaton_->chained_moves();
    const size_t limit = std::min(text.size(), at + kWindow);
    size_t starts[kWindow + 1], ends[kWindow + 1], started = 0, count = 0, position = at;
    size_t state = at ? Automaton::kStart : Automaton::kAtTextStart;
    while (position < limit) {
      size_t next = position;
      const auto* row = moves + Automaton::index(0, classes[decode(text, next)]);
      asm("" : "+r"(row));  // Otherwise the compiler adds to `state`, the loop's critical path.
      uint32_t move;        // One load is quicker than one for each field.
      std::memcpy(&move, row + state, sizeof move);
      if (static_cast<uint16_t>(move) == Automaton::kDead) break;
      starts[started] = ends[count] = position;
      count += move >> 16 & 1;
      started += move >> 24;
      state = static_cast<uint16_t>(move);
      position = next;
    }
    if (position == text.size() &&
        automaton_->move(static_cast<uint16_t>(state), Automaton::kEndOfText).ends_match) {
      ends[count++] = position;
    }
    for (size_t i = 0; i < count; ++i) matches_[i] = {text.data() + starts[i], ends[i] - starts[i]};
    if (count) at = ends[count - 1];
    return count;
  }

  // Passes on what `chain` found after `end`: runs of matches that touch, and the gaps between.
  template <typename OnMatches, typename OnGap>
  void pass_runs(const char* end, size_t count, OnMatches& on_matches, OnGap& on_gap) const {
    for (size_t first = 0, next = 0; first < count; first = next) {
      const char* const start = matches_[first].data();
      if (start != end) on_gap(std::string_view(end, static_cast<size_t>(start - end)));
      for (end = start; next < count && matches_[next].data() == end;)
        end += matches_[next++].size();
      on_matches(matches_ + first, next - first);
    }
  }

  // Returns the first match from `at` on, or an empty one at the end of the text.
  Span find(std::string_view text, size_t at) {
    if (!automaton_) {
      const size_t start = text.find(literal_, at);
      if (start == text.npos) return {text.size(), text.size()};
      return {start, start + literal_.size()};
    }
    // An attempt that joins the path of one that failed fails too. Without this, `\s+\z` would
    // take quadratic time on a run of spaces.
    uint16_t doomed = Automaton::kDead;
    for (size_t next = at; at < text.size(); at = next) {
      const uint8_t kind = automaton_->class_of(decode(text, next));
      const uint16_t first = at ? Automaton::kStart : Automaton::kAtTextStart;
      const uint16_t state = automaton_->move(first, kind).next;
      if (state != Automaton::kDead && state != automaton_->move(doomed, kind).next) {
        if (const size_t end = end_of_match(text, next, state)) return {at, end};
      }
      doomed = state;
      if (state == Automaton::kDead) next = automaton_->openings().next(text, next);
    }
    return {at, at};
  }

  // Returns 0 if no match ends at `at` or later.
  size_t end_of_match(std::string_view text, size_t at, uint16_t state) {
    size_t end = 0;
    for (size_t next = at; state != Automaton::kDead; at = next) {
      const uint8_t kind =
          at < text.size() ? automaton_->class_of(decode(text, next)) : Automaton::kEndOfText;
      const Automaton::Move move = automaton_->move(state, kind);
      if (move.ends_match) end = at;
      state = move.next;
    }
    return end;
  }

  std::string literal_;
  std::optional<Automaton> automaton_;
  std::optional<bool> is_dense_;
  std::string_view matches_[kWindow + 1];
};

}  // namespace kernel
