// A pattern as a deterministic automaton, whose states are worked out as the text needs them.
//
// A state is the list of places in the pattern that a backtracking engine would try, in its order.
// Characters that no test tells apart share a class.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "../buffers.h"
#include "../errors.h"
#include "../unicode.h"
#include "openings.h"

namespace kernel {

// rules/patterns.py compiles this, and describes the operations.
struct Program {
  enum Operation { kMatch, kRead, kFork, kIfNext, kUnlessNext, kAtStart, kAtEnd };
  // The fields are an operation, its argument and the next instruction. A test is a code point,
  // or the complement of an index into `sets`.
  using Instruction = std::tuple<int, int32_t, uint32_t>;
  // This returns a text without the characters of a set. Only the library can tell, since no
  // table of ours could follow its version of Unicode.
  using Remover = std::function<std::u32string(const std::u32string&)>;

  Program(std::vector<Instruction> code, uint32_t first, std::vector<Remover> removers,
          char32_t space)
      : instructions(std::move(code)), entry(first), sets(std::move(removers)), space_means(space) {
    const size_t size = instructions.size();
    bool consistent = entry < size && sets.size() <= 64;
    for (const auto& [operation, argument, next] : instructions) {
      consistent &= next < size && operation >= kMatch && operation <= kAtEnd;
      if (operation == kFork) {
        consistent &= static_cast<size_t>(argument) < size;
      } else if (argument < 0) {
        consistent &= static_cast<size_t>(~argument) < sets.size();
      } else if (operation == kRead || operation == kIfNext || operation == kUnlessNext) {
        literals.push_back(static_cast<char32_t>(argument));
      }
    }
    if (!consistent) throw Unsupported("its pattern is too large");
    std::sort(literals.begin(), literals.end());
  }

  const std::vector<Instruction> instructions;
  const uint32_t entry;
  const std::vector<Remover> sets;
  // This is the word marker where the kernel's text has a space in its place.
  const char32_t space_means;
  std::vector<char32_t> literals;
};

// The automaton has outgrown its tables, so the library must take the record.
struct TooManyStates {};

class Automaton {
 public:
  static constexpr uint16_t kDead = 0, kAtTextStart = 1, kStart = 2;
  static constexpr uint8_t kUnknown = 0, kEndOfText = 1;

  struct Move {
    uint16_t next;
    bool ends_match;  // A match ends before the character.
    bool is_known;
  };

  explicit Automaton(std::shared_ptr<const Program> program)
      : program_(std::move(program)), states_{{}, {program_->entry}, {program_->entry}} {}

  uint8_t class_of(char32_t character) {
    if (classes_[character] == kUnknown) learn_block(character);
    return classes_[character];
  }

  Move move(uint16_t state, uint8_t kind) {
    const Move known = moves_[index(state, kind)];
    return known.is_known ? known : work_out(state, kind);
  }

  // Past the start of a text, a match can start only at these.
  const Openings& openings() const { return openings_; }
  size_t class_count() const { return signatures_.size(); }

 private:
  // The stride is no power of two, so that the rows fall on different lines of the L1 cache.
  static constexpr size_t kMostStates = 4096, kStride = kMostStates + 48, kMostClasses = 256;
  static constexpr char32_t kNoLiteral = UINT32_MAX;

  // The sets that hold a character, and the character itself if the pattern names it.
  using Signature = std::pair<uint64_t, char32_t>;

  static size_t index(size_t state, size_t kind) { return kind * kStride + state; }

  [[gnu::noinline]] void learn_block(char32_t member) {
    const std::u32string block = block_around(member);
    std::u32string meant = block;
    std::replace(meant.begin(), meant.end(), U' ', program_->space_means);
    std::vector<uint64_t> sets(block.size());
    for (size_t set = 0; set < program_->sets.size(); ++set) {
      const std::u32string others = program_->sets[set](meant);
      for (size_t i = 0, other = 0; i < meant.size(); ++i) {
        const bool is_other = other < others.size() && others[other] == meant[i];
        other += is_other;
        sets[i] |= uint64_t{!is_other} << set;
      }
    }
    const auto& literals = program_->literals;
    for (size_t i = 0; i < block.size(); ++i) {
      const bool is_named = std::binary_search(literals.begin(), literals.end(), meant[i]);
      const Signature signature{sets[i], is_named ? meant[i] : kNoLiteral};
      const auto found = std::find(signatures_.begin() + 2, signatures_.end(), signature);
      const auto kind = static_cast<size_t>(found - signatures_.begin());
      if (kind == kMostClasses) throw TooManyStates();
      if (kind == signatures_.size()) signatures_.push_back(signature);
      classes_[block[i]] = static_cast<uint8_t>(kind);
    }
    openings_.rule_out(block, [&](char32_t c) { return move(kStart, classes_[c]).next == kDead; });
  }

  [[gnu::noinline]] Move work_out(uint16_t state, uint8_t kind) {
    std::vector<uint32_t> reached;
    const bool ends_match = advance(state, kind, reached);
    return moves_[index(state, kind)] = {number_of(reached), ends_match, true};
  }

  // Collects the places after a character of this class. Says whether a match ends before it, in
  // which case all that would have been tried later is dropped.
  bool advance(uint16_t state, uint8_t kind, std::vector<uint32_t>& reached) const {
    const auto passes = [&](int32_t test) {
      const auto& [sets, literal] = signatures_[kind];
      return test < 0 ? (sets >> ~test & 1) != 0 : static_cast<char32_t>(test) == literal;
    };
    std::vector<bool> seen(program_->instructions.size());
    std::vector<uint32_t> pending(states_[state].rbegin(), states_[state].rend());
    while (!pending.empty()) {
      const uint32_t place = pending.back();
      pending.pop_back();
      if (seen[place]) continue;
      seen[place] = true;
      const auto [operation, argument, next] = program_->instructions[place];
      if (operation == Program::kMatch) return true;
      if (operation == Program::kRead && passes(argument)) reached.push_back(next);
      if (operation == Program::kFork) pending.push_back(static_cast<uint32_t>(argument));
      if (operation == Program::kFork || (operation == Program::kIfNext && passes(argument)) ||
          (operation == Program::kUnlessNext && !passes(argument)) ||
          (operation == Program::kAtStart && state == kAtTextStart) ||
          (operation == Program::kAtEnd && kind == kEndOfText)) {
        pending.push_back(next);
      }
    }
    return false;
  }

  uint16_t number_of(const std::vector<uint32_t>& places) {
    if (places.empty()) return kDead;
    if (const auto known = numbers_.find(places); known != numbers_.end()) return known->second;
    if (states_.size() == kMostStates) throw TooManyStates();
    states_.push_back(places);
    return numbers_[places] = static_cast<uint16_t>(states_.size() - 1);
  }

  const std::shared_ptr<const Program> program_;
  std::vector<std::vector<uint32_t>> states_;
  std::map<std::vector<uint32_t>, uint16_t> numbers_;
  std::vector<Signature> signatures_ = std::vector<Signature>(2, {0, kNoLiteral});
  Pages<uint8_t> classes_{kCodePoints};
  Pages<Move> moves_{kMostClasses * kStride};
  Openings openings_ = Openings::of_all_characters();
};

}  // namespace kernel
