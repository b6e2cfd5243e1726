// The steps that normalise characters.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "../word_cache.h"
#include "map_normalizers.h"
#include "openings.h"
#include "step.h"

namespace kernel {

// This stands for a normaliser that works on each cluster alone: a character, with those after it
// that may join it. Most characters are known to stay as they are. The library is asked about any
// other cluster, once.
class NormalizeClusters final : public Rewriter {
 public:
  // This returns a byte of flags for each character of a text.
  using Flags = std::function<std::string(const std::u32string&)>;

  NormalizeClusters(const Wiring& wiring, LibraryNormalizer normalize, Flags flags)
      : Rewriter(wiring), normalize_(std::move(normalize)), ask_flags_(std::move(flags)) {}

  void take(std::string_view text) override {
    rewritten_.clear();
    size_t copied = 0;
    for (size_t at = 0, end = 0; (at = end = openings_.next(text, end)) < text.size();) {
      const uint8_t flags = flags_of(decode(text, end));
      if (flags == kKnown) continue;
      if (flags & kJoins && at) {
        while (is_continuation(byte_at(text, --at))) continue;
      }
      for (size_t next = end; end < text.size() && flags_of(decode(text, next)) & kJoins;) {
        end = next;
      }
      const std::string_view cluster = text.substr(at, end - at), result = normalized(cluster);
      if (result == cluster) continue;
      rewritten_.append(text, copied, at - copied).append(result);
      copied = end;
    }
    if (!copied) return next_.take(text);
    rewritten_.append(text, copied);
    pass_rewritten();
  }

 private:
  // rules/hf_steps.py has the same flags. Any other bit means that the character changes.
  static constexpr uint8_t kKnown = 1, kJoins = 2;

  uint8_t flags_of(char32_t character) {
    if (!flags_[character]) learn_block(character);
    return flags_[character];
  }

  [[gnu::noinline]] void learn_block(char32_t member) {
    const std::u32string block = block_around(member);
    const std::string flags = ask_flags_(block);
    for (size_t i = 0; i < block.size(); ++i) {
      flags_[block[i]] = static_cast<uint8_t>(flags.at(i) | kKnown);
    }
    openings_.rule_out(block, [&](char32_t character) { return flags_[character] == kKnown; });
  }

  std::string_view normalized(std::string_view cluster) {
    const WordCache::Lookup lookup = clusters_.prepare(cluster);
    characters_.truncate(0);
    if (const WordCache::Value* known = clusters_.find(lookup)) {
      clusters_.append(*known, characters_);
      result_.clear();
      for (size_t i = 0; i < characters_.size(); ++i) append_utf8(result_, characters_[i]);
      return result_;
    }
    result_ = normalize_(cluster);
    if (lookup.is_cacheable()) {
      for (size_t at = 0; at < result_.size();) characters_.push(decode(result_, at));
      clusters_.insert(lookup, characters_.data(), characters_.size(), 0);
    }
    return result_;
  }

  const LibraryNormalizer normalize_;
  const Flags ask_flags_;
  Pages<uint8_t> flags_{kCodePoints};
  Openings openings_ = Openings::of_all_characters();
  WordCache clusters_{3 << 20};
  Appender<uint32_t> characters_;
  std::string result_;
};

class MapAsSentencePiece final : public Rewriter {
 public:
  MapAsSentencePiece(const Wiring& wiring, std::shared_ptr<const CharacterMap> map,
                     std::shared_ptr<const Literals> verbatim)
      : Rewriter(wiring), map_(std::move(map)), verbatim_(std::move(verbatim)) {}

  void take(std::string_view text) override {
    const std::string_view normalized =
        normalize_as_sentencepiece(*map_, *verbatim_, text, rewritten_);
    normalized.data() == text.data() ? pass(text) : pass_rewritten();
  }

 private:
  const std::shared_ptr<const CharacterMap> map_;
  const std::shared_ptr<const Literals> verbatim_;
};

class MapAsTokenizers final : public Rewriter {
 public:
  MapAsTokenizers(const Wiring& wiring, std::shared_ptr<const CharacterMap> map,
                  LibraryNormalizer normalize)
      : Rewriter(wiring), map_(std::move(map)), normalize_(std::move(normalize)) {}

  void take(std::string_view text) override {
    const auto [normalized, needs] = normalize_as_tokenizers(*map_, text, rewritten_);
    if (needs != Needs::kNothing) {
      word_by_word(text);
    } else if (normalized.data() == text.data()) {
      return pass(text);
    }
    pass_rewritten();
  }

 private:
  // This keeps the library's share of the work small.
  void word_by_word(std::string_view text) {
    rewritten_.clear();
    std::string scratch;
    for (size_t at = 0, end; at <= text.size(); at = end + 1) {
      end = std::min(text.find(' ', at), text.size());
      const std::string_view word = text.substr(at, end - at);
      const auto [normalized, needs] = normalize_as_tokenizers(*map_, word, scratch);
      if (needs == Needs::kLibraryForRecord) {
        rewritten_ = normalize_(text);
        return;
      }
      rewritten_ +=
          needs == Needs::kLibraryForWord ? std::string_view(normalize_(word)) : normalized;
      rewritten_ += text.substr(end, 1);
    }
  }

  const std::shared_ptr<const CharacterMap> map_;
  const LibraryNormalizer normalize_;
};

}  // namespace kernel
