// The steps that cut a text into parts, and leave its bytes as they are.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "../vocabulary.h"
#include "literals.h"
#include "matcher.h"
#include "spaces.h"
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
      : Step(wiring), dropped_(drops_spaces), portable_(wiring.portable) {
    for (const char byte : joiners) joins_[static_cast<uint8_t>(byte)] = true;
  }

  void take(std::string_view text) override {
    std::string_view parts[2 * kScanBytes + 1];
    size_t start = 0, count = 0;
    for (size_t block = 0; block < text.size(); block += kScanBytes) {
      const char* bytes = text.data() + block;
      uint64_t spaces = portable_ ? portable_spaces(bytes) : vector_spaces(bytes);
      if (text.size() - block < kScanBytes) spaces &= (uint64_t{1} << (text.size() - block)) - 1;
      for (; spaces; spaces &= spaces - 1) {
        const size_t end = block + static_cast<size_t>(__builtin_ctzll(spaces));
        if (end && joins_[byte_at(text, end - 1)]) continue;
        parts[count] = {text.data() + start, end - start};
        count += end > start;
        start = end + dropped_;
      }
      if (count >= kScanBytes) next_.take_all(parts, std::exchange(count, 0));
    }
    if (start < text.size()) parts[count++] = text.substr(start);
    next_.take_all(parts, count);
  }

 private:
  const size_t dropped_;
  const bool portable_;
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
    const bool drops_gaps = behavior_ == Behavior::kRemoved && invert_;
    const bool passes_matches = behavior_ == Behavior::kIsolated || drops_gaps;
    pending_ = {};
    const bool is_done = matcher_.scan(
        text, drops_gaps,
        [&](const std::string_view* matches, size_t count) {
          if (passes_matches) return next_.take_all(matches, count);
          for (size_t i = 0; i < count; ++i) add(matches[i], !invert_);
        },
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
