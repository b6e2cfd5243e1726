// Finds the matches of a pattern, or of a plain string, from left to right. None is empty.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "automaton.h"
#include "scanner.h"
#include "step.h"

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

  // What the caller does with the text between matches.
  enum class Gaps { kToldApart, kDropped, kTakenAsMatches };

  // Calls on_matches(parts), on_match(text) and on_gap(text), in the order of the text. Unless gaps
  // are told apart, they may be left out or come among the parts. Returns false if it gave up.
  template <typename OnMatches, typename OnMatch, typename OnGap>
  bool scan(std::string_view text, Gaps gaps, OnMatches on_matches, OnMatch on_match,
            OnGap on_gap) {
    try {
      // Where the scanner was lost, it rests for a window, so that it never does the same work
      // twice.
      for (size_t at = 0, rest_until = 0; at < text.size();) {
        if (at >= rest_until && is_dense()) {
          const auto [count, is_lost] = scanner_->scan(text, at);
          const uint32_t* const bounds = scanner_->bounds();
          if (is_lost) rest_until = at + Scanner::kWindow;
          if (count) {
            pass_scanned({text.data() + at, bounds, bounds + 1, count}, gaps, on_matches, on_gap);
            at += bounds[count];
            continue;
          }
        }
        const auto [start, end] = find(text, at);
        if (start > at) on_gap(text.substr(at, start - at));
        if (end > start) on_match(text.substr(start, end - start));
        at = end;
      }
    } catch (const TooManyStates&) {
      return false;
    }
    return true;
  }

 private:
  struct Span {
    size_t start, end;
  };

  // A pattern that takes in letters is likely to match nearly all of a text, so it gets a scanner.
  bool is_dense() {
    if (automaton_ && !std::exchange(is_judged_, true) &&
        automaton_->move(Automaton::kStart, automaton_->class_of('e')).next != Automaton::kDead) {
      scanner_ = std::make_unique<Scanner>(*automaton_);
    }
    return scanner_ != nullptr;
  }

  template <typename OnMatches, typename OnGap>
  void pass_scanned(const Parts& all, Gaps gaps, OnMatches& on_matches, OnGap& on_gap) const {
    if (gaps == Gaps::kTakenAsMatches || !scanner_->may_have_gaps()) return on_matches(all);
    uint32_t starts[Scanner::kWindow + Parts::kSpare], ends[Scanner::kWindow + Parts::kSpare];
    size_t count = 0;
    for (size_t i = 0; i < all.count; ++i) {
      starts[count] = all.starts[i];
      ends[count] = all.ends[i];
      count += !scanner_->is_gap(i);
      if (gaps == Gaps::kToldApart && scanner_->is_gap(i)) {
        on_matches(Parts{all.text, starts, ends, std::exchange(count, 0)});
        on_gap(all[i]);
      }
    }
    on_matches(Parts{all.text, starts, ends, count});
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
  std::unique_ptr<Scanner> scanner_;
  bool is_judged_ = false;
};

}  // namespace kernel
