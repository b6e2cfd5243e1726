// The distinct words of a text, and how often each occurs.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "../buffers.h"

namespace kernel {

struct TooManyWords : std::runtime_error {
  TooManyWords() : std::runtime_error("too many distinct words") {}
};

// Returns a place below `size`. It rises with the hash, so tables of any size have one order.
inline size_t place_of(uint64_t key, size_t size) {
  const uint64_t hash = (key ^ key >> 29) * 0x9E3779B97F4A7C15;
  return static_cast<size_t>(static_cast<__uint128_t>(hash) * size >> 64);
}

class WordTable {
 public:
  // A short word is its own key, and a long one has its hash. Eight bytes after it must be
  // readable.
  static uint64_t key_of(std::string_view word) {
    uint64_t key = 0;
    for (; word.size() > kKeyBytes; word.remove_prefix(kKeyBytes)) {
      const auto product =
          static_cast<__uint128_t>(key ^ block(word) ^ 0xA0761D6478BD642F) * 0xE7037ED1A0B428DB;
      key = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    }
    const size_t unused_bits = 8 * (kKeyBytes - word.size());
    return key ^ (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? block(word) << unused_bits
                                                            : block(word) >> unused_bits);
  }

  size_t size() const { return size_; }
  size_t bytes() const { return text_.size(); }

  void prefetch(uint64_t key) const { __builtin_prefetch(&slots_[place_of(key, slots_.size())]); }

  // `reserve` must have made room for it.
  void add(std::string_view word, uint64_t key, uint64_t count) {
    for (size_t place = place_of(key, slots_.size());; place = after(place)) {
      Slot& slot = slots_[place];
      if (slot.key == key && slot.size == word.size() &&
          (word.size() <= kKeyBytes || text_of(slot) == word)) {
        slot.count += count;
        return;
      }
      if (!slot.size) return insert(slot, word, key, count);
    }
  }

  void reserve(size_t more) {
    if ((size_ + more) * 4 > slots_.size() * 3) grow((size_ + more) * 2);
  }

  // Adds the words of `other`, and empties it.
  void take_over(WordTable& other) {
    reserve(other.size_);
    other.for_each_slot([&](const Slot& slot) { add(other.text_of(slot), slot.key, slot.count); });
    std::fill_n(other.slots_.data(), other.slots_.size(), Slot{});
    other.text_.truncate(other.size_ = 0);
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for_each_slot([&](const Slot& slot) { visit(text_of(slot), slot.count); });
  }

  void release() {
    slots_ = Pages<Slot>(kFirstSlots);
    text_.release();
    size_ = 0;
  }

 private:
  static constexpr size_t kKeyBytes = 8, kFirstSlots = 1 << 10, kSlotsAhead = 16;

  // No word is empty, so a size of 0 marks a free slot.
  struct Slot {
    uint64_t key, count;
    uint32_t start, size;
  };

  static uint64_t block(std::string_view text) {
    uint64_t bytes;
    std::memcpy(&bytes, text.data(), sizeof bytes);
    return bytes;
  }

  size_t after(size_t place) const { return place + 1 < slots_.size() ? place + 1 : 0; }
  std::string_view text_of(const Slot& slot) const { return {&text_[slot.start], slot.size}; }

  template <typename Visit>
  void for_each_slot(Visit visit) const {
    for (size_t place = 0; place < slots_.size(); ++place) {
      if (place + kSlotsAhead < slots_.size()) {
        __builtin_prefetch(text_.data() + slots_[place + kSlotsAhead].start);
      }
      if (slots_[place].size) visit(slots_[place]);
    }
  }

  [[gnu::noinline]] void insert(Slot& slot, std::string_view word, uint64_t key, uint64_t count) {
    if (text_.size() + word.size() > UINT32_MAX) throw TooManyWords();
    const auto start = static_cast<uint32_t>(text_.size());
    text_.append(word.data(), word.size());
    slot = {key, count, start, static_cast<uint32_t>(word.size())};
    ++size_;
  }

  [[gnu::noinline]] void grow(size_t slots) {
    Pages<Slot> old(slots);
    slots_ = std::move(old);  // This swaps them.
    for (size_t from = 0; from < old.size(); ++from) {
      if (!old[from].size) continue;
      size_t place = place_of(old[from].key, slots);
      while (slots_[place].size) place = after(place);
      slots_[place] = old[from];
    }
  }

  Pages<Slot> slots_{kFirstSlots};
  Appender<char> text_;
  size_t size_ = 0;
};

}  // namespace kernel
