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

#include "lookups.h"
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
  Encoder(std::shared_ptr<const Tokenizer> tokenizer, size_t cache_bytes)
      : tokenizer_(std::move(tokenizer)),
        word_encoder_(tokenizer_->model->new_encoder()),
        cache_bytes_(cache_bytes),
        score_(tokenizer_->model->score_steps) {
    if (tokenizer_->model->id_count > tokenizer_->vocabulary->size()) {
      throw Unsupported("its vocabulary is inconsistent");
    }
    for (auto step = tokenizer_->steps.rbegin(); step != tokenizer_->steps.rend(); ++step) {
      first_ = steps_.emplace_back(step->make({*first_, *this})).get();
    }
  }

  // In `records`, every record is followed by `terminator`.
  std::unique_ptr<Tokens> encode(std::string_view records, char terminator) {
    if (!records.empty() && records.back() != terminator) {
      throw std::invalid_argument("the last record has no terminator");
    }
    grow_cache(records.size());
    tokens_ = std::make_unique<Tokens>(tokenizer_->vocabulary);
    tokens_->entries.room(records.size() / 3 + 1);
    queue_.clear();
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
      if (!is_valid_padded_utf8(record)) throw InvalidUtf8();
      is_at_record_start_ = true;
      if (!record.empty()) first_->take(record);
      tokens_->text_ends.push_back(end);
      enqueue(Lookup::uncached(record, kRecordEnd));
    }
    flush();
    if (padded_.size() > kMostScratchKept) std::string().swap(padded_);
    return std::move(tokens_);
  }

 private:
  // The queue also holds the ends of records, and added tokens. Each is noted in an uncached
  // lookup.
  static constexpr uint32_t kWord = 0, kRecordEnd = 1, kFirstToken = 3;
  using Lookup = WordCache::Lookup;

  // Clearing the full cache takes as long as tokenizing tens of MB, so it grows with the text.
  size_t cache_size() const {
    return bytes_seen_ >> 22
               ? cache_bytes_
               : std::min<size_t>(cache_bytes_, bytes_seen_ >> 16 ? 3 << 20 : 1 << 18);
  }

  void grow_cache(size_t more_bytes) {
    const size_t before = cache_size();
    bytes_seen_ += more_bytes;
    if (cache_size() != before) cache_.resize(cache_size());
  }

  static uint32_t kind_of(const Lookup& item) {
    return item.is_cacheable() ? kWord : static_cast<uint32_t>(item.key.tail);
  }

  void take(std::string_view word) override { enqueue(cache_.prepare(word)); }

  void take_all(const Parts& parts) override {
    for (size_t done = 0, count; done < parts.count; done += count) {
      count = std::min(parts.count - done, Lookups::kMost - queue_.size());
      queue_.add({parts.text, parts.starts + done, parts.ends + done, count});
      note_queued();
    }
  }

  void take_token(int32_t id) override {
    if (id != kAskLibrary && static_cast<size_t>(id) >= tokenizer_->vocabulary->size()) {
      throw std::out_of_range("an added token is not in the vocabulary");
    }
    enqueue(Lookup::uncached({}, kFirstToken + static_cast<uint32_t>(id)));
  }

  bool is_at_record_start() const override { return is_at_record_start_; }

  void enqueue(const Lookup& item) {
    queue_.add(item);
    note_queued();
  }

  void note_queued() {
    is_at_record_start_ = false;
    if (queue_.size() == Lookups::kMost) flush();
  }

  // The ids of most words are gathered at once. Whatever else the queue holds is fitted in between.
  void flush() override {
    const size_t others = has_scores_ ? queue_.gather<true>() : queue_.gather<false>();
    const size_t count = queue_.size();
    queue_.clear();
    std::string_view missing[Lookups::kMost];
    size_t missed = 0;
    for (size_t i = 0; i < others; ++i) {
      const Lookup item = queue_[queue_.other(i)];
      missing[missed] = item.text();
      missed += !cache_.peek(item) & (kind_of(item) == kWord);
    }
    word_encoder_->look_ahead(missing, missed);
    size_t done = 0;
    for (size_t i = 0; i < others; ++i) {
      append_gathered(done, queue_.other(i));
      append_other(queue_[queue_.other(i)]);
      done = queue_.other(i) + 1;
    }
    append_gathered(done, count);
  }

  // Appends the ids of the items in [first, last).
  void append_gathered(size_t first, size_t last) {
    Appender<uint32_t>& entries = tokens_->entries;
    const auto ids_before = [&](size_t i) {
      return static_cast<size_t>(queue_.ids(i) - queue_.ids(first));
    };
    for (size_t i = has_scores_ ? first : last; i < last; ++i) {
      if (score_.is_surely_under(queue_.limit(i), entries.size() + ids_before(i))) continue;
      entries.append_padded(queue_.ids(first), ids_before(i));
      append_word(queue_[i]);
      first = i + 1;
    }
    entries.append_padded(queue_.ids(first), ids_before(last));
  }

  void append_other(const Lookup& item) {
    const uint32_t kind = kind_of(item);
    if (kind == kWord) return append_word(item);
    if (kind == kRecordEnd) return end_record(item.text());
    if (static_cast<int32_t>(kind - kFirstToken) == kAskLibrary) {
      needs_library_ = true;
    } else {
      tokens_->entries.push(kind - kFirstToken);
      score_.set(0, tokens_->entries.size());
    }
  }

  void append_word(const Lookup& word) {
    Appender<uint32_t>& entries = tokens_->entries;
    const size_t start = entries.size();
    const WordCache::Value* const known = cache_.find(word);
    if (known) {
      if (!score_.is_surely_under(known->limit, start)) score_.catch_up(entries);
      if (score_.is_surely_under(known->limit, start)) return cache_.append(*known, entries);
    }
    const bool to_cache = word.is_cacheable() && !known;
    const Outcome outcome = word_encoder_->encode(word.text(), to_cache, score_, *tokens_);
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
  const size_t cache_bytes_;
  size_t bytes_seen_ = 0;
  WordCache cache_{cache_size()};
  RunningScore score_;
  const bool has_scores_ = !tokenizer_->model->score_steps.by_id.empty();

  std::string padded_;
  std::unique_ptr<Tokens> tokens_;
  Lookups queue_{cache_};
  bool is_at_record_start_ = true, needs_library_ = false;
};

}  // namespace kernel
