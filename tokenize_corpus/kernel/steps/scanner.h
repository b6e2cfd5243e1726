// Finds the bounds of all matches in a window of text, with one table look-up for each byte and no
// branch. docs/engine.md explains the method.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "../vectors.h"
#include "scan_table.h"

namespace kernel {

class Scanner {
 public:
  static constexpr size_t kWindow = 2048;

  struct Found {
    size_t count;  // So many matches and gaps lie between the bounds.
    bool is_lost;  // The table could not follow the text to the end of the window.
  };

  explicit Scanner(Automaton& automaton) : automaton_(automaton), table_(automaton) {}

  // Scans from `at`, where an attempt to match starts. Bounds are counted from there.
  Found scan(std::string_view text, size_t at) {
    const std::string_view rest = text.substr(at);
    // The end of the text takes a byte too.
    const size_t blocks = std::min(rest.size() / kScanBytes + 1, kWindow / kScanBytes);
    write_codes(rest, blocks * kScanBytes);
    const auto [size, state] = write_marks(blocks, at ? Table::kStart : Table::kAtTextStart);
    const size_t sure = list_bounds(size) - table_.unsure_bounds(state);
    size_t count = sure ? sure - 1 : 0;
    // A gap goes on if the attempt after it fails.
    if (count && bounds_[count] < rest.size() && is_gap(count - 1)) --count;
    return {count, size < blocks * kScanBytes};
  }

  const uint32_t* bounds() const { return bounds_; }
  bool may_have_gaps() const { return table_.has_gaps(); }
  bool is_gap(size_t part) const { return marks()[bounds_[part]] & Table::kStartsGap; }

 private:
  using Table = ScanTable;
  // Each look-up waits for the one before. So the window is cut into lanes, which take turns.
  // A lane guesses its first state from the few bytes before it.
  static constexpr size_t kLanes = 8, kRunUp = 4;
  using States = std::array<uint32_t, kLanes>;

  const char* marks() const { return codes_ + kMarksAt; }

  void write_codes(std::string_view text, size_t size) {
    with_vectors([&](auto vectors) {
      using V = decltype(vectors);
      for (size_t at = 0; at < size; at += kScanBytes) {
        const char* const bytes = text.data() + at;
        std::memcpy(codes_ + at, bytes, kScanBytes);
        const uint64_t high = V::template with_bit<7>(bytes) & first_bits(text.size() - at);
        if (!high) continue;
        for (uint64_t leads = high & V::template with_bit<6>(bytes); leads; leads &= leads - 1) {
          size_t next = at + lowest_bit(leads);
          char& code = codes_[next];
          code = static_cast<char>(Table::code_of(automaton_.class_of(decode(text, next))));
        }
      }
    });
    if (text.size() < size) std::memset(codes_ + text.size(), Table::kEndOfText, kScanBytes);
  }

  // The length is a constant so that all lanes need only one pointer between them.
  template <size_t kLength>
  static void run_lanes(const uint32_t* moves, char* codes, uint32_t first, States& guesses,
                        States& ends) {
    uint32_t states[kLanes];
    std::fill_n(states, kLanes, Table::kStart);
    states[0] = first;
    for (const char* at = codes - kRunUp; at != codes; ++at) {
#pragma GCC unroll 8
      for (size_t i = 1; i < kLanes; ++i)
        states[i] = Table::next(moves, states[i], at[i * kLength]);
    }
    std::copy_n(states, kLanes, guesses.begin());
#pragma GCC unroll 1
    for (char* at = codes; at != codes + kLength; ++at) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kLanes; ++i) {
        states[i] = Table::next(moves, states[i], at[i * kLength]);
        at[i * kLength + kMarksAt] = static_cast<char>(states[i]);
      }
    }
    for (size_t i = 0; i < kLanes; ++i) {
      asm("" : "+r"(states[i]));  // Otherwise the compiler stores the states in each round above.
      ends[i] = states[i];
    }
  }

  template <size_t... kLess>
  static constexpr auto lane_runners(std::index_sequence<kLess...>) {
    return std::array{&run_lanes<(kLess + 1) * kScanBytes / kLanes>...};
  }

  // Returns how many bytes have their marks, and the state after those.
  std::pair<size_t, uint32_t> write_marks(size_t blocks, uint32_t state) {
    static constexpr auto kRunners = lane_runners(std::make_index_sequence<kWindow / kScanBytes>());
    States guesses, ends;
    kRunners[blocks - 1](table_.moves(), codes_, state, guesses, ends);
    const size_t length = blocks * kScanBytes / kLanes;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      size_t at = lane * length;
      const size_t end = at + length;
      uint32_t guess = guesses[lane];
      if (guess == Table::kUnknown) {
        guess = Table::kStart;
        for (size_t i = at - kRunUp; i < at; ++i) guess = table_.move(guess, codes_[i]);
      }
      // A wrong guess is mended up to where it has led to the right state. A lane that met a move
      // which was not worked out yet is done again.
      const bool is_finished = Table::is_ordinary(ends[lane]);
      for (; at < end && !(is_finished && Table::is_same(state, guess)); ++at) {
        const uint32_t next = table_.move(state, codes_[at]);
        if (next == Table::kLost) return {at, state};
        codes_[at + kMarksAt] = static_cast<char>(state = next);
        guess = table_.move(guess, codes_[at]);
      }
      if (at < end) state = ends[lane];
    }
    return {blocks * kScanBytes, state};
  }

  size_t list_bounds(size_t size) {
    if (size % kScanBytes) std::memset(codes_ + kMarksAt + size, 0, kScanBytes - size % kScanBytes);
    return with_vectors([&](auto vectors) {
      using V = decltype(vectors);
      size_t count = 0;
      for (uint32_t at = 0; at < size; at += kScanBytes) {
        const char* const block = marks() + at;
        const uint64_t undoing = V::template with_bit<Table::kUndoesByteBeforeBit>(block);
        uint64_t bounds = V::template with_bit<Table::kBoundBit>(block) & ~(undoing >> 1);
        count -= undoing & 1;
        for (uint64_t rare = V::template with_bit<Table::kUndoesEarlierBit>(block); rare;
             rare &= rare - 1) {
          const uint64_t before = first_bits(lowest_bit(rare));
          count += V::list(bounds & before, at, bounds_ + count);
          count -= block[lowest_bit(rare)] & Table::kMostUndone;
          bounds &= ~before;
        }
        count += V::list(bounds, at, bounds_ + count);
      }
      return count;
    });
  }

  // The marks of each byte lie at this distance from its code.
  static constexpr size_t kMarksAt = kWindow + kScanBytes;

  Automaton& automaton_;
  ScanTable table_;
  alignas(kScanBytes) char bytes_[kScanBytes + kMarksAt + kWindow];
  char* const codes_ = bytes_ + kScanBytes;
  uint32_t bounds_[kWindow + kScanBytes];
};

}  // namespace kernel
