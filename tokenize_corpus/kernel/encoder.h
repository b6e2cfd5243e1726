// The kernel's one loop. Steps cut each record into words, and each word is looked up in a cache
// or handed to the model:
//
//   record --> steps --> queue --> cache --miss--> model --> ids
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "models/model.h"
#include "steps/step.h"
#include "tokens.h"
#include "word_cache.h"

namespace kernel {

// This appends the library's tokens for the record with this index and text.
using LibraryEncoder = std::function<void(size_t, std::string_view, Tokens&)>;

// A tokenizer never changes, so any number of encoders may share it.
struct Tokenizer {
  std::shared_ptr<const Vocabulary> vocabulary;
  std::vector<StepMaker> steps;
  std::shared_ptr<const Model> model;
  LibraryEncoder library;
};

// An encoder has the cache and the buffers of one caller, and serves one call at a time.
class Encoder final : WordQueue {
 public:
  Encoder(std::shared_ptr<const Tokenizer> tokenizer, bool portable)
      : tokenizer_(std::move(tokenizer)),
        word_encoder_(tokenizer_->model->new_encoder()),
        score_(tokenizer_->model->score_steps) {
    if (tokenizer_->model->id_count > tokenizer_->vocabulary->size()) {
      throw Unsupported("its vocabulary is inconsistent");
    }
    for (auto step = tokenizer_->steps.rbegin(); step != tokenizer_->steps.rend(); ++step) {
      first_ = steps_.emplace_back(step->make({*first_, *this, portable})).get();
    }
  }

  void start_cache(size_t bytes) { cache_ = WordCache(bytes); }

  // In `records`, every record is followed by `terminator`.
  std::unique_ptr<Tokens> encode(std::string_view records, char terminator) {
    if (!records.empty() && records.back() != terminator) {
      throw std::invalid_argument("the last record has no terminator");
    }
    tokens_ = std::make_unique<Tokens>(tokenizer_->vocabulary);
    tokens_->entries.room(records.size() / 3 + 1);
    queued_ = 0;
    start_record();
    // Scanning and keys read whole blocks, so the last records are copied to where there is room.
    const size_t tail = records.size() > kScanBytes
                            ? records.rfind(terminator, records.size() - kScanBytes) + 1
                            : 0;
    padded_.reserve(records.size() - tail + kScanBytes);
    padded_.assign(records.substr(tail)).append(kScanBytes, '\0');
    for (size_t start = 0, end; start < records.size(); start = end + 1) {
      end = records.find(terminator, start);
      const std::string_view record{start < tail ? &records[start] : &padded_[start - tail],
                                    end - start};
      if (!is_valid_utf8(record)) throw InvalidUtf8();
      is_at_record_start_ = true;
      if (!record.empty()) first_->take(record);
      tokens_->text_ends.push_back(end);
      enqueue({{record, {}, nullptr}, kRecordEnd});
    }
    flush();
    if (padded_.size() > kMostScratchKept) std::string().swap(padded_);
    return std::move(tokens_);
  }

 private:
  // Words wait in the queue while their cache lines arrive.
  static constexpr size_t kQueueLength = 256;
  static constexpr int32_t kWord = -2, kRecordEnd = -3;

  struct Item : WordCache::Lookup {
    int32_t kind;  // This is kWord, kRecordEnd, kAskLibrary or the id of an added token.
  };

  void take(std::string_view word) override { take_all(&word, 1); }

  void take_all(const std::string_view* words, size_t count) override {
    while (count) {
      const size_t taken = std::min(count, kQueueLength - queued_);
      Item* const items = queue_ + queued_;
      for (size_t i = 0; i < taken; ++i) {
        cache_.prepare(words[i], items[i]);
        items[i].kind = kWord;
      }
      words += taken;
      count -= taken;
      is_at_record_start_ = false;
      if ((queued_ += taken) == kQueueLength) flush();
    }
  }

  void take_token(int32_t id) override {
    if (id != kAskLibrary && static_cast<size_t>(id) >= tokenizer_->vocabulary->size()) {
      throw std::out_of_range("an added token is not in the vocabulary");
    }
    enqueue({{}, id});
  }

  bool is_at_record_start() const override { return is_at_record_start_; }

  void enqueue(const Item& item) {
    is_at_record_start_ = false;
    queue_[queued_] = item;
    if (++queued_ == kQueueLength) flush();
  }

  void flush() override {
    const Item* const end = queue_ + std::exchange(queued_, 0);
    Appender<uint32_t>& entries = tokens_->entries;
    std::string_view missing[kQueueLength];
    size_t count = 0;
    for (const Item* item = queue_; item != end; ++item) {
      missing[count] = item->text;
      count += !cache_.peek(*item) && item->kind == kWord;
    }
    word_encoder_->look_ahead(missing, count);
    for (const Item* item = queue_; item != end; ++item) {
      const WordCache::Slot* slot = cache_.find(*item);
      if (slot && score_.is_surely_under(slot->limit, entries.size())) {
        cache_.append(*slot, *item, entries);
      } else if (item->kind == kWord) {
        work_out(*item, slot);
      } else if (item->kind == kRecordEnd) {
        end_record(item->text);
      } else if (item->kind == kAskLibrary) {
        needs_library_ = true;
      } else {
        entries.push(static_cast<uint32_t>(item->kind));
        score_.set(0, entries.size());
      }
    }
  }

  [[gnu::noinline]] void work_out(const Item& word, const WordCache::Slot* slot) {
    Appender<uint32_t>& entries = tokens_->entries;
    const size_t start = entries.size();
    if (slot) {
      score_.catch_up(entries);
      if (score_.is_surely_under(slot->limit, start)) return cache_.append(*slot, word, entries);
    }
    const bool to_cache = word.bucket && !slot;
    const Outcome outcome = word_encoder_->encode(word.text, to_cache, score_, *tokens_);
    needs_library_ |= outcome.needs_library;
    if (to_cache && outcome.limit) {
      cache_.insert(word, entries.data() + start, entries.size() - start, *outcome.limit);
    }
  }

  void end_record(std::string_view record) {
    if (needs_library_) {
      const size_t index = tokens_->record_ends.size();
      tokens_->entries.truncate(tokens_->record_start(index));
      tokenizer_->library(index, record, *tokens_);
    }
    tokens_->record_ends.push_back(tokens_->entries.size());
    start_record();
  }

  void start_record() {
    needs_library_ = false;
    score_.set(0, tokens_->entries.size());
  }

  const std::shared_ptr<const Tokenizer> tokenizer_;
  const std::unique_ptr<WordEncoder> word_encoder_;
  std::vector<std::unique_ptr<Receiver>> steps_;
  Receiver* first_ = this;
  WordCache cache_;
  RunningScore score_;

  std::string padded_;
  std::unique_ptr<Tokens> tokens_;
  Item queue_[kQueueLength] = {};
  size_t queued_ = 0;
  bool is_at_record_start_ = true, needs_library_ = false;
};

}  // namespace kernel
