// Tokenizes one word with a Unigram model. Unless the model has an alphabet, a word is what lies
// between two spaces of the raw text, so that only words which the cache lacks are normalised.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "unigram_tables.h"
#include "viterbi.h"

namespace kernel {

class UnigramEncoder final : public WordEncoder {
 public:
  explicit UnigramEncoder(const UnigramModel& model)
      : model_(model),
        in_double_(model.trie, model.unknown_id, model.unknown_score),
        in_float_(model.trie, model.unknown_id, model.unknown_score) {}

  Outcome encode(std::string_view word, bool to_cache, RunningScore& score,
                 Tokens& tokens) override {
    spelled_any_ = false;
    const Outcome outcome = model_.sentencepiece ? as_sentencepiece(word, to_cache, score, tokens)
                            : model_.alphabet    ? as_it_is(word, tokens)
                                                 : as_tokenizers(word, tokens);
    if (word.size() > kMostScratchKept) {
      std::string().swap(normalized_);
      characters_.release();
      in_double_.release();
      in_float_.release();
    }
    return outcome;
  }

 private:
  Outcome as_it_is(std::string_view word, Tokens& tokens) {
    word = spelled_in(*model_.alphabet, word, normalized_);
    char32_t* characters = characters_.room(word.size());
    size_t count = 0;
    for (size_t at = 0; at < word.size();) characters[count++] = decode(word, at);
    in_double_.run(characters, count, 0);
    emit(in_double_, characters, tokens);
    return spelled_any_ ? Outcome{} : kCacheable;
  }

  Outcome as_sentencepiece(std::string_view word, bool to_cache, RunningScore& score,
                           Tokens& tokens) {
    normalize_as_sentencepiece(model_.character_map, model_.verbatim, word, normalized_);
    // Normalising may have made spaces. A run of them gives one marker, and none at the end.
    char32_t* characters = characters_.room(normalized_.size() + 1);
    size_t count = 0;
    bool after_space = true;
    for (size_t at = 0; at < normalized_.size();) {
      const char32_t character = decode(normalized_, at);
      if (character != ' ' && after_space) characters[count++] = kWordMarker;
      if (character != ' ') characters[count++] = character;
      after_space = character == ' ';
    }
    if (count == 0) return kCacheable;
    // The library strips a literal marker from the end of a record only.
    if (characters[count - 1] == kWordMarker) return kNeedsLibrary;

    const size_t start = tokens.entries.size();
    if (to_cache) {
      in_double_.run(characters, count, 0);
      const uint16_t limit = score.limit_for(in_double_, count);
      if (!score.is_surely_under(limit, start)) score.catch_up(tokens.entries);
      if (score.is_surely_under(limit, start)) {
        emit(in_double_, characters, tokens);
        if (!spelled_any_) return {false, limit};
        tokens.entries.truncate(start);  // Its ids would not tell what it adds to the score.
      }
    }
    const float end_score = in_float_.run(characters, count, score.catch_up(tokens.entries));
    emit(in_float_, characters, tokens);
    score.set(end_score, tokens.entries.size());
    return {};
  }

  Outcome as_tokenizers(std::string_view word, Tokens& tokens) {
    const Needs needs = normalize_as_tokenizers(model_.character_map, word, normalized_);
    if (needs == Needs::kLibraryForRecord) return kNeedsLibrary;
    if (needs == Needs::kLibraryForWord) normalized_ = model_.normalize(word);
    const std::string_view text = normalized_;
    for (size_t at = 0; at < text.size();) {
      const Literals::Match cut = model_.normalized_cuts.find(text, at);
      if (cut.id == kAskLibrary) return kNeedsLibrary;
      split_and_encode(text.substr(at, cut.start - at), tokens);
      if (cut.length) tokens.entries.push(static_cast<uint32_t>(cut.id));
      at = cut.start + cut.length;
    }
    return spelled_any_ ? Outcome{} : kCacheable;
  }

  // WhitespaceSplit, then Metaspace: every part starts with a marker, and has no other.
  void split_and_encode(std::string_view text, Tokens& tokens) {
    char32_t* characters = characters_.room(text.size() + 1);
    size_t count = 0;
    const auto end_part = [&] {
      if (count == 0) return;
      in_double_.run(characters, count, 0);
      emit(in_double_, characters, tokens);
      count = 0;
    };
    for (size_t at = 0; at < text.size();) {
      const char32_t character = decode(text, at);
      const bool is_space = is_whitespace(character);
      if (is_space || character == kWordMarker) end_part();
      if (is_space) continue;
      if (count == 0 && character != kWordMarker) characters[count++] = kWordMarker;
      characters[count++] = character;
    }
    end_part();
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
    const uint32_t node = model_.trie.find(characters, count);
    if (!model_.sentencepiece && node != kRoot) {
      return tokens.entries.push(model_.trie.id_at(node));
    }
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
  Viterbi<double> in_double_;
  Viterbi<float> in_float_;
  std::string normalized_;
  Appender<char32_t> characters_;
  bool spelled_any_ = false;
};

inline std::unique_ptr<WordEncoder> UnigramModel::new_encoder() const {
  return std::make_unique<UnigramEncoder>(*this);
}

}  // namespace kernel
