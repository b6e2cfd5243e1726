// The steps that cut a text into parts, and leave its bytes as they are.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "../vocabulary.h"
#include "literals.h"
#include "matcher.h"
#include "step.h"

namespace kernel {

class CutAtTokens final : public Step {
 public:
  CutAtTokens(const Wiring& wiring, std::shared_ptr<const Literals> tokens)
      : Step(wiring), tokens_(std::move(tokens)) {}

  void take(std::string_view text) override {
    for (size_t at = 0; at < text.size();) {
      const Literals::Match token = tokens_->find(text, at);
      pass(text.substr(at, token.start - at));
      if (token.length) queue_.take_token(token.id);
      at = token.start + token.length;
    }
  }

 private:
  const std::shared_ptr<const Literals> tokens_;
};

// A space either is dropped, or starts a part unless it follows one of the bytes `joiners`.
class CutAtSpaces final : public Step {
 public:
  CutAtSpaces(const Wiring& wiring, bool drops_spaces, const std::string& joiners)
      : Step(wiring), dropped_(drops_spaces) {
    for (const char byte : joiners) joins_[static_cast<uint8_t>(byte)] = true;
  }

  void take(std::string_view text) override {
    uint32_t starts[kWindow + 1 + Parts::kSpare], ends[kWindow + kScanBytes];
    // The text is cut down to start with the part that is not finished yet.
    for (size_t at = 0; at < text.size();) {
      if (at > UINT32_MAX - kWindow) throw std::bad_alloc();
      const size_t limit = std::min(text.size(), at + kWindow);
      const size_t spaces = with_vectors([&](auto vectors) {
        size_t found = 0;
        for (size_t block = at; block < limit; block += kScanBytes) {
          const uint64_t bits = vectors.equal(text.data() + block, ' ') & first_bits(limit - block);
          found += vectors.list(bits, static_cast<uint32_t>(block), ends + found);
        }
        return found;
      });
      uint32_t start = 0;
      size_t count = 0;
      for (size_t i = 0; i < spaces; ++i) {
        const uint32_t end = ends[count] = ends[i];
        if (end && joins_[byte_at(text, end - 1)]) continue;
        starts[count] = start;
        count += end > start;
        start = end + dropped_;
      }
      starts[count] = start;
      ends[count] = static_cast<uint32_t>(limit);
      next_.take_all({text.data(), starts, ends, count + (limit == text.size() && limit > start)});
      text.remove_prefix(start);
      at = limit - start;
    }
  }

 private:
  static constexpr size_t kWindow = 2048;

  const uint32_t dropped_;
  std::array<bool, 256> joins_{};
};

// These are the ways in which tokenizers treats a match, and one more of our own.
enum class Behavior {
  kIsolated,
  kRemoved,
  kContiguous,
  kMergedWithPrevious,
  kMergedWithNext,
  kLeftToLibrary
};

// With `invert`, the gaps between the matches count as the matches.
class Split final : public Step {
 public:
  Split(const Wiring& wiring, const Pattern& pattern, Behavior behavior, bool invert)
      : Step(wiring), matcher_(pattern), behavior_(behavior), invert_(invert) {}

  void take(std::string_view text) override {
    using Gaps = Matcher::Gaps;
    const Gaps gaps = behavior_ == Behavior::kIsolated             ? Gaps::kTakenAsMatches
                      : behavior_ == Behavior::kRemoved && invert_ ? Gaps::kDropped
                                                                   : Gaps::kToldApart;
    pending_ = {};
    const bool is_done = matcher_.scan(
        text, gaps,
        [&](const Parts& matches) {
          if (gaps != Gaps::kToldApart) return next_.take_all(matches);
          for (size_t i = 0; i < matches.count; ++i) add(matches[i], !invert_);
        },
        [&](std::string_view match) { add(match, !invert_); },
        [&](std::string_view gap) { add(gap, invert_); });
    pass(pending_);
    if (!is_done) queue_.take_token(kAskLibrary);
  }

 private:
  void add(std::string_view part, bool is_match) {
    bool joins = false;
    switch (behavior_) {
      case Behavior::kIsolated:
        return next_.take(part);
      case Behavior::kRemoved:
        return is_match ? void() : next_.take(part);
      case Behavior::kLeftToLibrary:
        return is_match ? queue_.take_token(kAskLibrary) : next_.take(part);
      case Behavior::kContiguous:
        joins = is_match == was_match_;
        break;
      case Behavior::kMergedWithPrevious:
        joins = is_match && !was_match_;
        break;
      case Behavior::kMergedWithNext:
        joins = was_match_ && !is_match;
    }
    was_match_ = is_match;
    if (joins && !pending_.empty()) {
      pending_ = {pending_.data(), pending_.size() + part.size()};
    } else {
      pass(std::exchange(pending_, part));
    }
  }

  Matcher matcher_;
  const Behavior behavior_;
  const bool invert_;
  std::string_view pending_;
  bool was_match_ = false;
};

}  // namespace kernel
