// The steps that add, replace or remove text by simple rules.
#pragma once

#include <string>
#include <string_view>

#include "../alphabets.h"
#include "../vocabulary.h"
#include "matcher.h"
#include "step.h"

namespace kernel {

enum class When { kAlways, kIfMissing, kIfMissingFromRecord };

class Prepend final : public Rewriter {
 public:
  Prepend(const Wiring& wiring, const std::string& prefix, When when)
      : Rewriter(wiring), prefix_(prefix), when_(when) {}

  void take(std::string_view text) override {
    if ((when_ != When::kAlways && starts_with(text, prefix_)) ||
        (when_ == When::kIfMissingFromRecord && !queue_.is_at_record_start())) {
      return next_.take(text);
    }
    rewritten_.reserve(prefix_.size() + text.size() + kScanBytes);
    rewritten_.assign(prefix_).append(text);
    pass_rewritten();
  }

 private:
  const std::string prefix_;
  const When when_;
};

class Replace final : public Rewriter {
 public:
  Replace(const Wiring& wiring, const Pattern& pattern, const std::string& content)
      : Rewriter(wiring), matcher_(pattern), content_(content) {}

  void take(std::string_view text) override {
    rewritten_.clear();
    bool is_unchanged = false;
    const bool is_done = matcher_.scan(
        text, Matcher::Gaps::kToldApart,
        [&](const Parts& matches) {
          for (size_t i = 0; i < matches.count; ++i) rewritten_ += content_;
        },
        [&](std::string_view) { rewritten_ += content_; },
        [&](std::string_view gap) {
          is_unchanged = gap.size() == text.size();
          if (!is_unchanged) rewritten_ += gap;
        });
    if (!is_done) return queue_.take_token(kAskLibrary);
    is_unchanged ? next_.take(text) : pass_rewritten();
  }

 private:
  Matcher matcher_;
  const std::string content_;
};

// As in SentencePiece, a run of spaces becomes one, and a text ends in no space or word marker.
class SqueezeSpaces final : public Rewriter {
 public:
  SqueezeSpaces(const Wiring& wiring, bool keeps_leading)
      : Rewriter(wiring), keeps_leading_(keeps_leading) {}

  void take(std::string_view text) override {
    while (ends_with(text, " ") || ends_with(text, kMarkerText)) {
      text.remove_suffix(text.back() == ' ' ? 1 : kMarkerText.size());
    }
    while (!keeps_leading_ && starts_with(text, " ")) text.remove_prefix(1);
    unsigned has_run = 0;  // The loop has no branch, so that it is vectorised.
    for (size_t i = 1; i < text.size(); ++i)
      has_run |= unsigned{text[i - 1] == ' '} & (text[i] == ' ');
    if (!has_run) return pass(text);
    rewritten_.resize(text.size());
    char* out = rewritten_.data();
    for (size_t i = 0; i < text.size(); ++i) {
      *out = text[i];
      out += text[i] != ' ' || text[i + 1] != ' ';
    }
    rewritten_.resize(static_cast<size_t>(out - rewritten_.data()));
    pass_rewritten();
  }

 private:
  const bool keeps_leading_;
};

// Writes each byte as its character in GPT-2's alphabet, for later steps that must see those.
class SpellBytes final : public Rewriter {
 public:
  explicit SpellBytes(const Wiring& wiring) : Rewriter(wiring) {}

  void take(std::string_view text) override {
    spelled_in(Alphabet::kBytes, text, rewritten_);
    pass_rewritten();
  }
};

}  // namespace kernel
