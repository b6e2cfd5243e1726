// A batch of words as a Unigram model sees them: normalised, with their markers, in one lattice.
// Unless the model has an alphabet, a word is what lies between two spaces of the raw text, so that
// only words which the cache lacks are normalised.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lattice.h"
#include "unigram_tables.h"

namespace kernel {

class UnigramWords {
 public:
  // This is a run of characters that is searched by itself. With no characters it is a token.
  struct Part {
    size_t start_or_id, count;
  };

  struct Word {
    size_t first_part, last_part;
    bool needs_library;
  };

  explicit UnigramWords(const UnigramModel& model)
      : model_(model), lattice_(model.trie, model.unknown_id, model.unknown_score) {}

  // Takes words until the batch is full, but at least one. Returns how many it took.
  size_t fill(const std::string_view* texts, size_t count) {
    characters_.truncate(0);
    parts_.truncate(0);
    words_.truncate(0);
    do {
      const size_t first_part = parts_.size();
      const bool is_added = add(texts[words_.size()]);
      words_.push({first_part, parts_.size(), !is_added});
    } while (words_.size() < count && characters_.size() < kBatchCharacters);
    if (fits_lattice()) lattice_.build(characters_.data(), characters_.size(), characters_.size());
    return words_.size();
  }

  const Word& word(size_t index) const { return words_[index]; }
  const Part& part(size_t index) const { return parts_[index]; }
  const char32_t* characters(const Part& part) const { return &characters_[part.start_or_id]; }

  template <typename Search, typename Score>
  Score search(Search& viterbi, const Part& part, Score start_score) {
    return fits_lattice()
               ? viterbi.run(lattice_, part.start_or_id, part.count, start_score)
               : viterbi.run_in_stretches(lattice_, characters(part), part.count, start_score);
  }

  void release() {
    std::string().swap(normalized_);
    characters_.release();
    parts_.release();
  }

 private:
  static constexpr size_t kBatchCharacters = 448;

  bool fits_lattice() const { return characters_.size() <= lattice_.most_starts(); }

  // Returns false if the library must take the word's record.
  bool add(std::string_view word) {
    if (model_.sentencepiece) return add_as_sentencepiece(word);
    if (!model_.alphabet) return add_as_tokenizers(word);
    word = spelled_in(*model_.alphabet, word, normalized_);
    char32_t* const characters = characters_.room(word.size() + 1);
    size_t count = 0;
    for (size_t at = 0; at < word.size();) characters[count++] = decode(word, at);
    keep_part(count);
    return true;
  }

  bool add_as_sentencepiece(std::string_view word) {
    word = normalize_as_sentencepiece(model_.character_map, model_.verbatim, word, normalized_);
    // Normalising may have made spaces. A run of them gives one marker, and none at the end.
    char32_t* const characters = characters_.room(word.size() + 2);
    size_t count = 0;
    bool after_space = true;
    for (size_t at = 0; at < word.size();) {
      const char32_t character = decode(word, at);
      characters[count] = kWordMarker;
      count += after_space & (character != ' ');
      characters[count] = character;
      after_space = character == ' ';
      count += !after_space;
    }
    // The library strips a literal marker from the end of a record only.
    if (count && characters[count - 1] == kWordMarker) return false;
    keep_part(count);
    return true;
  }

  bool add_as_tokenizers(std::string_view word) {
    auto [text, needs] = normalize_as_tokenizers(model_.character_map, word, normalized_);
    if (needs == Needs::kLibraryForRecord) return false;
    if (needs == Needs::kLibraryForWord) text = normalized_ = model_.normalize(word);
    for (size_t at = 0; at < text.size();) {
      const Literals::Match cut = model_.normalized_cuts.find(text, at);
      if (cut.id == kAskLibrary) return false;
      add_marked_parts(text.substr(at, cut.start - at));
      if (cut.length) parts_.push({static_cast<size_t>(cut.id), 0});
      at = cut.start + cut.length;
    }
    return true;
  }

  // WhitespaceSplit, then Metaspace: every part starts with a marker, and has no other.
  void add_marked_parts(std::string_view text) {
    for (size_t at = 0; at < text.size();) {
      char32_t* const characters = characters_.room(text.size() - at + 2);
      characters[0] = kWordMarker;
      size_t count = 1, next = at;
      const bool is_marked = decode(text, next) == kWordMarker;
      if (is_marked) at = next;
      for (next = at; at < text.size(); at = next) {
        const char32_t character = decode(text, next);
        if (character == kWordMarker) break;
        if (is_whitespace(character)) {
          at = next;
          break;
        }
        characters[count++] = character;
      }
      if (is_marked || count > 1) keep_part(count);
    }
  }

  // The characters have been written, and there is room for one more.
  void keep_part(size_t count) {
    if (!count) return;
    parts_.push({characters_.size(), count});
    characters_[characters_.size() + count] = kSeparator;
    characters_.keep(count + 1);
  }

  const UnigramModel& model_;
  Lattice lattice_;
  std::string normalized_;
  Appender<char32_t> characters_;
  Appender<Part> parts_;
  Appender<Word> words_;
};

}  // namespace kernel
