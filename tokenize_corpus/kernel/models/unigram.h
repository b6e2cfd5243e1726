// Tokenizes words with a Unigram model.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "unigram_words.h"
#include "viterbi.h"

namespace kernel {

class UnigramEncoder final : public WordEncoder {
 public:
  explicit UnigramEncoder(const UnigramModel& model)
      : model_(model),
        batch_(model),
        single_(model),
        in_double_(model.trie),
        with_margin_(model.trie),
        in_float_(model.trie) {}

  void look_ahead(const std::string_view* words, size_t count) override {
    expected_.assign(words, words + count);
    next_ = batch_start_ = batch_end_ = 0;
  }

  Outcome encode(std::string_view text, bool to_cache, RunningScore& score,
                 Tokens& tokens) override {
    spelled_any_ = false;
    const auto [words, index] = prepared(text);
    const UnigramWords::Word& word = words.word(index);
    const Outcome outcome = word.needs_library ? kNeedsLibrary
                            : model_.sentencepiece
                                ? as_sentencepiece(words, word, to_cache, score, tokens)
                                : as_tokenizers(words, word, tokens);
    if (text.size() > kMostScratchKept) {
      batch_end_ = 0;
      words.release();
      in_double_.release();
      in_float_.release();
    }
    return outcome;
  }

 private:
  // Returns a batch that holds the word, and the word's index in it.
  std::pair<UnigramWords&, size_t> prepared(std::string_view text) {
    for (size_t i = next_; i < expected_.size(); ++i) {
      if (expected_[i].data() != text.data()) continue;
      if (i >= batch_end_) {
        batch_start_ = i;
        batch_end_ = i + batch_.fill(&expected_[i], expected_.size() - i);
      }
      next_ = i + 1;
      return {batch_, i - batch_start_};
    }
    single_.fill(&text, 1);
    return {single_, 0};
  }

  Outcome as_sentencepiece(UnigramWords& words, const UnigramWords::Word& word, bool to_cache,
                           RunningScore& score, Tokens& tokens) {
    if (word.first_part == word.last_part) return kCacheable;
    const UnigramWords::Part& part = words.part(word.first_part);
    const size_t start = tokens.entries.size();
    if (to_cache) {
      words.search(with_margin_, part, 0.0);
      const uint16_t limit = score.limit_for(with_margin_, part.count);
      if (!score.is_surely_under(limit, start)) score.catch_up(tokens.entries);
      if (score.is_surely_under(limit, start)) {
        emit(with_margin_, words.characters(part), tokens);
        if (!spelled_any_) return {false, limit};
        tokens.entries.truncate(start);  // Its ids would not tell what it adds to the score.
      }
    }
    const float end_score = words.search(in_float_, part, score.catch_up(tokens.entries));
    emit(in_float_, words.characters(part), tokens);
    score.set(end_score, tokens.entries.size());
    return {};
  }

  Outcome as_tokenizers(UnigramWords& words, const UnigramWords::Word& word, Tokens& tokens) {
    for (size_t index = word.first_part; index < word.last_part; ++index) {
      const UnigramWords::Part& part = words.part(index);
      if (part.count) {
        words.search(in_double_, part, 0.0);
        emit(in_double_, words.characters(part), tokens);
      } else {
        tokens.entries.push(static_cast<uint32_t>(part.start_or_id));
      }
    }
    return spelled_any_ ? Outcome{} : kCacheable;
  }

  // Neighbouring unknowns become one token. In tokenizers the text "<unk>" is one of them.
  template <typename Path>
  void emit(const Path& path, const char32_t* characters, Tokens& tokens) {
    size_t unknowns = 0;
    for (const PathStep& step : path) {
      if (step.id == model_.unknown_id) {
        unknowns += step.length;
      } else {
        if (unknowns) emit_unknown(characters - unknowns, unknowns, tokens);
        unknowns = 0;
        tokens.entries.push(step.id);
      }
      characters += step.length;
    }
    if (unknowns) emit_unknown(characters - unknowns, unknowns, tokens);
  }

  void emit_unknown(const char32_t* characters, size_t count, Tokens& tokens) {
    // tokenizers looks the joined text up once more.
    const std::optional<uint32_t> id = model_.trie.find(characters, count);
    if (!model_.sentencepiece && id) return tokens.entries.push(*id);
    std::string text;
    for (size_t i = 0; i < count; ++i) append_utf8(text, characters[i]);
    if (model_.byte_ids.empty()) {
      tokens.entries.push(tokens.spelled_entry(model_.unknown_id, text));
      spelled_any_ = true;
    } else {
      for (const char byte : text) tokens.entries.push(model_.byte_ids[static_cast<uint8_t>(byte)]);
    }
  }

  const UnigramModel& model_;
  // These are the words that `look_ahead` announced, the first that has not been asked for, and
  // the range of them that `batch_` holds. Any other word goes to `single_`.
  std::vector<std::string_view> expected_;
  size_t next_ = 0, batch_start_ = 0, batch_end_ = 0;
  UnigramWords batch_, single_;
  Viterbi<double> in_double_;
  Viterbi<double, true> with_margin_;
  Viterbi<float> in_float_;
  bool spelled_any_ = false;
};

inline std::unique_ptr<WordEncoder> UnigramModel::new_encoder() const {
  return std::make_unique<UnigramEncoder>(*this);
}

}  // namespace kernel
