// Tokenizes a chunk for a tokenizer that is not Unigram. Words that are not in the cache are
// worked out here for byte-level BPE and BERT, and otherwise go to the library, all in one call.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "byte_pairs.h"
#include "tokens.h"
#include "word_cache.h"
#include "word_cutter.h"
#include "word_pieces.h"

namespace kernel {

// The fields of WordRules, in word_rules.py.
struct WordRules {
  std::vector<std::string_view> pieces;
  uint32_t unknown_id;
  bool keeps_space;
  std::map<std::string, int32_t> glued, added;
  std::u32string isolated;
  std::optional<BytePairRules> byte_pairs;
  std::optional<WordPieceRules> word_pieces;
};

struct EncodedWords {
  std::vector<uint32_t> ids, lengths;
  std::map<size_t, std::string> spelled;  // Pieces that their ids do not tell, by place.
};
using LibraryWords = std::function<EncodedWords(const std::vector<std::string_view>&)>;

class CachingEncoder {
 public:
  CachingEncoder(const WordRules& rules, LibraryWords library, bool portable)
      : vocabulary_(std::make_shared<Vocabulary>(rules.pieces, rules.unknown_id)),
        library_(std::move(library)),
        added_(rules.added),
        isolated_(rules.isolated),
        cutter_(rules.keeps_space, rules.glued, portable) {
    if (rules.byte_pairs) byte_pairs_.emplace(*rules.byte_pairs, vocabulary_->size());
    if (rules.word_pieces) word_pieces_.emplace(*rules.word_pieces, rules.pieces);
  }

  void start_cache(size_t bytes) { cache_ = WordCache(bytes); }

  std::unique_ptr<Tokens> encode(std::string_view records, char terminator) {
    const std::string_view text = padded_.hold(records, terminator);
    cutter_.start(text, terminator);
    auto tokens = std::make_unique<Tokens>(vocabulary_);
    tokens->entries.room(records.size() / 3 + 1);
    Missing missing;
    while (!cutter_.done()) {
      const size_t count = scan();
      for (const Word* word = words_; word != words_ + count; ++word) {
        consume(*word, *tokens, missing);
        if (!word->ends_record) continue;
        tokens->record_ends.push_back(tokens->entries.size());
        tokens->text_ends.push_back(static_cast<size_t>(word->text.end() - text.begin()));
      }
    }
    if (!missing.words.empty()) fill_in(missing, *tokens);
    padded_.release_if_large();
    return tokens;
  }

 private:
  static constexpr size_t kBatch = 128;

  struct Word : WordCache::Lookup {
    bool ends_record;
  };

  // Until the library has answered, one entry holds the place of each word's ids.
  struct Missing {
    std::vector<std::string_view> words;
    std::unordered_map<std::string_view, uint32_t> numbers;
    std::vector<size_t> places;
  };

  size_t scan() {
    size_t count = 0;
    while (count < kBatch && !cutter_.done()) {
      cutter_.scan_block([&](std::string_view text, bool ends_record) {
        words_[count++] = {cache_.prepare(text), ends_record};
      });
    }
    return count;
  }

  void consume(const WordCache::Lookup& word, Tokens& tokens, Missing& missing) {
    if (const WordCache::Slot* slot = cache_.find(word)) {
      cache_.append(*slot, word, tokens.entries);
    } else if (!word.text.empty()) {
      work_out(word, tokens, missing);
    }
  }

  [[gnu::noinline]] void work_out(const WordCache::Lookup& word, Tokens& tokens, Missing& missing) {
    if (!is_valid_utf8(word.text)) throw InvalidUtf8();
    Appender<uint32_t>& entries = tokens.entries;
    const size_t start = entries.size();
    const bool is_plain = !added_.find(word.text, 0).length;
    if (is_plain && !isolated_.empty() && consume_in_parts(word.text, tokens, missing)) return;
    if (is_plain && (byte_pairs_ ? byte_pairs_->encode(word.text, entries)
                                 : word_pieces_ && word_pieces_->encode(word.text, entries))) {
      return cache_.insert(word, entries.data() + start, entries.size() - start, 0);
    }
    const auto number = static_cast<uint32_t>(missing.words.size());
    const auto [known, is_new] = missing.numbers.try_emplace(word.text, number);
    if (is_new) missing.words.push_back(word.text);
    missing.places.push_back(start);
    entries.push(known->second);
  }

  // Unless it is one part. Parts repeat far more often than words, above all in Japanese.
  bool consume_in_parts(std::string_view word, Tokens& tokens, Missing& missing) {
    size_t start = 0;
    for (size_t at = 0, next = 0; at < word.size(); at = next) {
      if (!isolated_.has(decode(word, next))) continue;
      if (next - at == word.size()) return false;
      consume(cache_.prepare(word.substr(start, at - start)), tokens, missing);
      consume(cache_.prepare(word.substr(at, next - at)), tokens, missing);
      start = next;
    }
    if (start) consume(cache_.prepare(word.substr(start)), tokens, missing);
    return start > 0;
  }

  void fill_in(const Missing& missing, Tokens& tokens) {
    EncodedWords answer = library_(missing.words);
    const std::vector<size_t> starts = learn(missing.words, answer, tokens);
    Appender<uint32_t> filled;
    filled.room(tokens.entries.size() + answer.ids.size());
    auto place = missing.places.begin();
    size_t copied = 0;
    for (size_t& end : tokens.record_ends) {
      for (; place != missing.places.end() && *place < end; copied = *place++ + 1) {
        const uint32_t number = tokens.entries[*place];
        filled.append(tokens.entries.data() + copied, *place - copied);
        filled.append(answer.ids.data() + starts[number], answer.lengths[number]);
      }
      filled.append(tokens.entries.data() + copied, end - copied);
      copied = std::exchange(end, filled.size());
    }
    tokens.entries.swap(filled);
  }

  // Turns the answer's ids into entries, and caches them. Returns where each word's start.
  std::vector<size_t> learn(const std::vector<std::string_view>& words, EncodedWords& answer,
                            Tokens& tokens) {
    std::vector<size_t> starts = {0};
    for (const uint32_t length : answer.lengths) starts.push_back(starts.back() + length);
    const auto fits = [&](uint32_t id) { return id < vocabulary_->size(); };
    if (answer.lengths.size() != words.size() || starts.back() != answer.ids.size() ||
        !std::all_of(answer.ids.begin(), answer.ids.end(), fits)) {
      throw std::out_of_range("the library's ids do not fit the words or the vocabulary");
    }
    for (const auto& [place, piece] : answer.spelled) {
      answer.ids.at(place) = tokens.spelled_entry(answer.ids.at(place), piece);
    }
    for (size_t i = 0; i < words.size(); ++i) {
      const uint32_t *ids = answer.ids.data() + starts[i], *end = ids + answer.lengths[i];
      if (std::all_of(ids, end, fits)) {
        cache_.insert(cache_.prepare(words[i]), ids, answer.lengths[i], 0);
      }
    }
    return starts;
  }

  const std::shared_ptr<const Vocabulary> vocabulary_;
  const LibraryWords library_;
  const Literals added_;
  const CharacterSet isolated_;
  WordCutter cutter_;
  WordCache cache_;
  std::optional<BytePairEncoder> byte_pairs_;
  std::optional<WordPieceEncoder> word_pieces_;
  PaddedText padded_;
  Word words_[kBatch + kScanBytes];
};

}  // namespace kernel
