// Cuts records into words with the encoder's own steps, and counts the words:
//
//   record --> steps --> queue --> this thread's table --when large--> the shared table
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "../errors.h"
#include "../steps/step.h"
#include "word_table.h"

namespace kernel {

// The words of all threads.
struct Words {
  Words(size_t words, size_t bytes) : most_words(words), most_bytes(bytes) {}

  void take_over(WordTable& other) {
    const std::lock_guard lock(mutex);
    table.take_over(other);
    if (table.size() > most_words || table.bytes() > most_bytes) throw TooManyWords();
  }

  const size_t most_words, most_bytes;
  WordTable table;
  std::mutex mutex;
};

// A counter serves one thread at a time.
class WordCounter final : WordQueue {
 public:
  WordCounter(const std::vector<StepMaker>& steps, std::shared_ptr<Words> all)
      : all_(std::move(all)) {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      first_ = steps_.emplace_back(step->make({*first_, *this})).get();
    }
  }

  // Every record is followed by `terminator`, and counts as many times as its weight says.
  void count(std::string_view records, char terminator, const std::vector<uint64_t>& weights) {
    padded_.reserve(records.size() + kScanBytes);
    padded_.assign(records).append(kScanBytes, '\0');
    size_t start = 0;
    for (const uint64_t weight : weights) {
      const size_t end = records.find(terminator, start);
      if (end == records.npos) throw std::invalid_argument("there are more weights than records");
      if (const std::string_view record{&padded_[start], end - start}; weight && end > start) {
        if (!is_valid_padded_utf8(record)) throw std::invalid_argument("a record is not UTF-8");
        weight_ = weight;
        is_at_record_start_ = true;
        first_->take(record);
      }
      start = end + 1;
    }
    flush();
    if (padded_.size() > kMostScratchKept) std::string().swap(padded_);
    if (own_.size() > kMostOwnWords || own_.bytes() > kMostScratchKept) hand_over();
  }

  void hand_over() { all_->take_over(own_); }

 private:
  // Words wait in the queue while their slots arrive in the cache.
  static constexpr size_t kQueueLength = 128;
  // This bounds a thread's memory, and still holds nearly all occurrences of a language's words.
  static constexpr size_t kMostOwnWords = 1 << 17;

  struct Item {
    std::string_view word;
    uint64_t key, weight;
  };

  void take(std::string_view word) override {
    const uint64_t key = WordTable::key_of(word);
    own_.prefetch(key);
    is_at_record_start_ = false;
    queue_[queued_] = {word, key, weight_};
    if (++queued_ == kQueueLength) flush();
  }

  void take_all(const Parts& words) override {
    for (size_t i = 0; i < words.count; ++i) take(words[i]);
  }

  // An untrained tokenizer has no added tokens, so this means that a step gave up.
  void take_token(int32_t) override {
    throw Unsupported("its pattern is too complex for the kernel on this text");
  }

  void flush() override {
    const size_t count = std::exchange(queued_, 0);
    own_.reserve(count);
    for (size_t i = 0; i < count; ++i) own_.add(queue_[i].word, queue_[i].key, queue_[i].weight);
  }

  bool is_at_record_start() const override { return is_at_record_start_; }

  const std::shared_ptr<Words> all_;
  std::vector<std::unique_ptr<Receiver>> steps_;
  Receiver* first_ = this;
  WordTable own_;

  std::string padded_;
  Item queue_[kQueueLength] = {};
  size_t queued_ = 0;
  uint64_t weight_ = 0;
  bool is_at_record_start_ = true;
};

}  // namespace kernel
