// The scanner's moves, worked out from a pattern's automaton as the text needs them.
//
// The scanner never goes back. Where a match could end but might also go on, it marks a bound and
// starts the next attempt beside the first. If the first matches again later, the bounds since its
// start are undone. So a state here is a row of attempts, each of which starts at the end of the
// best match so far of the one before.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "../buffers.h"
#include "automaton.h"

namespace kernel {

class ScanTable {
 public:
  // A move is a state, with the marks for the byte that led to it in its lowest byte. No move leads
  // out of the first two states.
  static constexpr uint32_t kUnknown = 0, kLost = 1 << 8, kAtTextStart = 2 << 8, kStart = 3 << 8;
  // These are the marks. The lowest bits say how many earlier bounds are undone.
  static constexpr int kBoundBit = 7, kUndoesByteBeforeBit = 6, kUndoesEarlierBit = 5;
  static constexpr uint8_t kStartsGap = 1 << 4, kMostUndone = 7;

  // A byte is its own code, except that the first byte of a longer character gives its class.
  static constexpr uint8_t kFirstClass = 0xC0, kTooManyClasses = 0xFF;
  static constexpr uint8_t kEndOfText = kFirstClass + Automaton::kEndOfText;
  static int code_of(uint8_t kind) { return std::min<int>(kFirstClass + kind, kTooManyClasses); }

  explicit ScanTable(Automaton& automaton) : automaton_(automaton) {
    std::fill_n(&moves_[kLost], kCodes, kLost);
  }

  static bool is_ordinary(uint32_t move) { return move >= kAtTextStart; }
  static bool is_same(uint32_t move, uint32_t other) { return (move ^ other) < kCodes; }

  // This gives kUnknown for a move that is not worked out yet.
  static uint32_t next(const uint32_t* moves, uint32_t move, const char& code) {
#ifdef __x86_64__
    size_t index = move;
    asm("movb %1, %b0" : "+r"(index) : "m"(code));  // Compilers take three instructions for this.
    return moves[index];
#else
    return moves[(move & ~0xFFu) | static_cast<uint8_t>(code)];
#endif
  }

  uint32_t move(uint32_t from, char code) {
    uint32_t& known = moves_[(from & ~0xFFu) | static_cast<uint8_t>(code)];
    if (known == kUnknown) known = work_out(states_[from >> 8], static_cast<uint8_t>(code));
    return known;
  }

  const uint32_t* moves() const { return moves_.data(); }
  bool has_gaps() const { return has_gaps_; }
  // So many of the last bounds may yet be undone.
  size_t unsure_bounds(uint32_t move) const { return states_[move >> 8].first.size() - 1; }

 private:
  static constexpr size_t kCodes = 256, kMostStates = 1024;
  // An attempt is a state of the automaton, which is kDead once it is over, or one of these.
  static constexpr uint16_t kInGap = UINT16_MAX, kPastText = UINT16_MAX - 1;

  // The attempts, and whether the last of several started at the byte before.
  using State = std::pair<std::vector<uint16_t>, bool>;

  [[gnu::noinline]] uint32_t work_out(State state, uint8_t code) {
    std::vector<uint16_t>& attempts = state.first;
    const bool is_fresh = state.second;
    if (code == kTooManyClasses) return kLost;
    if (is_continuation(code) || attempts[0] == kPastText) return number_of({attempts, false});
    const auto kind =
        static_cast<uint8_t>(code < 0x80 ? automaton_.class_of(code) : code - kFirstClass);
    uint32_t marks = 0;
    const auto start_attempt = [&](uint16_t first) {
      const uint16_t next = automaton_.move(first, kind).next;
      const bool is_gap = next == Automaton::kDead && code != kEndOfText;
      attempts.push_back(code == kEndOfText ? kPastText : is_gap ? kInGap : next);
      marks |= 1u << kBoundBit | (is_gap ? kStartsGap : 0u);
      has_gaps_ |= is_gap;
    };
    for (size_t i = 0; i < attempts.size(); ++i) {
      const uint16_t attempt = attempts[i];
      if (attempt == Automaton::kDead) continue;
      if (attempt == kInGap) {
        if (code != kEndOfText && automaton_.move(Automaton::kStart, kind).next == Automaton::kDead)
          break;
        attempts[i] = Automaton::kDead;
        start_attempt(Automaton::kStart);
        break;
      }
      if (attempt == Automaton::kStart || attempt == Automaton::kAtTextStart) {
        attempts.clear();
        start_attempt(attempt);
        break;
      }
      const Automaton::Move move = automaton_.move(attempt, kind);
      attempts[i] = move.next;
      size_t later = attempts.size() - 1 - i;
      if (!move.ends_match) {
        if (move.next == Automaton::kDead && !later) return kLost;
        continue;
      }
      if (later && is_fresh) marks |= 1u << kUndoesByteBeforeBit, --later;
      if (later) marks |= 1u << kUndoesEarlierBit | static_cast<uint32_t>(later);
      attempts.resize(i + 1);
      if (!is_likely_to_match(move.next)) start_attempt(Automaton::kStart);
      break;
    }
    while (attempts[0] == Automaton::kDead) attempts.erase(attempts.begin());
    if (attempts.size() > kMostUndone) return kLost;
    const uint32_t next = number_of({attempts, attempts.size() > 1 && marks >> kBoundBit});
    return next == kLost ? kLost : next | marks;
  }

  // A bound at each letter of a word would only be undone by the next. So none is marked for an
  // attempt that no known character can make fail. If a new one does, the scanner is lost.
  bool is_likely_to_match(uint16_t attempt) {
    constexpr size_t kMostTried = 16;
    std::vector<uint16_t> reached{attempt};
    for (size_t i = 0; i < reached.size(); ++i) {
      if (reached[i] == Automaton::kDead || i == kMostTried) return false;
      for (size_t kind = Automaton::kEndOfText; kind < automaton_.class_count(); ++kind) {
        const Automaton::Move move = automaton_.move(reached[i], static_cast<uint8_t>(kind));
        if (move.ends_match || std::count(reached.begin(), reached.end(), move.next)) continue;
        reached.push_back(move.next);
      }
    }
    return true;
  }

  uint32_t number_of(const State& state) {
    if (const auto known = numbers_.find(state); known != numbers_.end()) return known->second;
    if (states_.size() == kMostStates) return kLost;
    states_.push_back(state);
    return numbers_[state] = static_cast<uint32_t>(states_.size() - 1) << 8;
  }

  Automaton& automaton_;
  std::vector<State> states_{
      {}, {}, {{Automaton::kAtTextStart}, false}, {{Automaton::kStart}, false}};
  std::map<State, uint32_t> numbers_;
  Pages<uint32_t> moves_{kMostStates * kCodes};
  bool has_gaps_ = false;
};

}  // namespace kernel
