// Tokenizes a chunk for a Unigram model: finds its words, and looks each up or has it worked out.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model.h"
#include "running_score.h"
#include "separators.h"
#include "tokens.h"
#include "word_cache.h"
#include "word_encoder.h"

namespace kernel {

// Appends the library's tokens for the record with this index and text.
using LibraryEncoder = std::function<void(size_t, std::string_view, Tokens&)>;

class Encoder {
 public:
  Encoder(std::shared_ptr<const Model> model, LibraryNormalizer library_normalizer,
          LibraryEncoder library_encoder, bool portable)
      : model_(std::move(model)),
        library_encoder_(std::move(library_encoder)),
        portable_(portable),
        word_encoder_(*model_, std::move(library_normalizer)),
        score_(*model_) {}

  void start_cache(size_t bytes) { cache_ = WordCache(bytes); }

  std::unique_ptr<Tokens> encode(std::string_view records, char terminator) {
    text_ = padded_.hold(records, terminator);
    terminator_ = terminator;
    scanned_ = word_start_ = 0;
    find_next_cut();

    auto tokens = std::make_unique<Tokens>(model_);
    tokens->entries.room(records.size() / 3 + 1);
    start_record(0, *tokens);
    while (scanned_ < text_.size()) {
      const size_t count = scan();
      for (size_t i = 0; i < count; ++i) cache_.prefetch_ids(words_[i]);
      for (size_t i = 0; i < count; ++i) consume(words_[i], *tokens);
    }
    padded_.release_if_large();
    return tokens;
  }

 private:
  // Words are found a batch ahead of their use, which gives their cache lines time to arrive.
  static constexpr size_t kBatch = 128;

  // A word, possibly empty, and what ends it: a space, the record's end or an added token.
  struct Word : WordCache::Lookup {
    int32_t ended_by;  // One of these, kAskLibrary or an id.
  };
  static constexpr int32_t kSpace = -2, kRecordEnd = -3;

  size_t scan() {
    size_t count = 0;
    while (count < kBatch && scanned_ < text_.size()) {
      const char* block = text_.data() + scanned_;
      uint64_t separators = portable_ ? portable_separators(block, terminator_)
                                      : vector_separators(block, terminator_);
      const size_t length = std::min(kScanBytes, cut_.start - scanned_);
      if (length < kScanBytes) separators &= (uint64_t{1} << length) - 1;
      for (; separators; separators &= separators - 1) {
        const size_t end = scanned_ + static_cast<size_t>(__builtin_ctzll(separators));
        note_word(words_[count++], end, text_[end] == ' ' ? kSpace : kRecordEnd);
        word_start_ = end + 1;
      }
      scanned_ += length;
      if (scanned_ == cut_.start && cut_.length) {
        note_word(words_[count++], cut_.start, cut_.id);
        word_start_ = scanned_ += cut_.length;
        find_next_cut();
      }
    }
    return count;
  }

  void find_next_cut() {
    cut_ = model_->raw_cuts.find(text_, scanned_, static_cast<uint8_t>(terminator_));
  }

  void note_word(Word& word, size_t end, int32_t ended_by) {
    word = {cache_.prepare({text_.data() + word_start_, end - word_start_}), ended_by};
  }

  void consume(const Word& word, Tokens& tokens) {
    const WordCache::Slot* slot = cache_.find(word);
    if (slot && score_.is_surely_under(slot->limit, tokens.entries.size())) {
      cache_.append(*slot, word, tokens.entries);
    } else if (!word.text.empty()) {
      work_out(word, slot, tokens);
    }
    if (word.ended_by == kSpace) return;
    if (word.ended_by == kRecordEnd) {
      end_record(static_cast<size_t>(word.text.data() - text_.data()) + word.text.size(), tokens);
    } else if (word.ended_by == kAskLibrary) {
      needs_library_ = true;
    } else {
      tokens.entries.push(static_cast<uint32_t>(word.ended_by));
      score_.set(0, tokens.entries.size());
    }
  }

  [[gnu::noinline]] void work_out(const Word& word, const WordCache::Slot* slot, Tokens& tokens) {
    const size_t start = tokens.entries.size();
    if (slot) {
      score_.catch_up(tokens.entries);
      if (score_.is_surely_under(slot->limit, start))
        return cache_.append(*slot, word, tokens.entries);
    }
    const bool to_cache = word.bucket && !slot;
    const auto outcome = word_encoder_.encode(word.text, to_cache, score_, tokens);
    needs_library_ |= outcome.needs_library;
    if (to_cache && outcome.limit) {
      cache_.insert(word, tokens.entries.data() + start, tokens.entries.size() - start,
                    *outcome.limit);
    }
  }

  void end_record(size_t end, Tokens& tokens) {
    if (needs_library_) redo_with_library(text_.substr(record_start_, end - record_start_), tokens);
    tokens.record_ends.push_back(tokens.entries.size());
    tokens.text_ends.push_back(end);
    start_record(end + 1, tokens);
  }

  void start_record(size_t start, const Tokens& tokens) {
    record_start_ = start;
    needs_library_ = false;
    score_.set(0, tokens.entries.size());
  }

  [[gnu::noinline]] void redo_with_library(std::string_view record, Tokens& tokens) {
    const size_t index = tokens.record_ends.size();
    tokens.entries.truncate(tokens.record_start(index));
    library_encoder_(index, record, tokens);
  }

  const std::shared_ptr<const Model> model_;
  const LibraryEncoder library_encoder_;
  const bool portable_;
  WordCache cache_;
  WordEncoder word_encoder_;
  RunningScore score_;

  PaddedText padded_;
  std::string_view text_;
  char terminator_ = '\n';
  size_t scanned_ = 0, word_start_ = 0, record_start_ = 0;
  Literals::Match cut_;
  bool needs_library_ = false;
  Word words_[kBatch + kScanBytes + 1];
};

}  // namespace kernel
