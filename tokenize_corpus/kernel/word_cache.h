// The ids of recently seen words, in a fixed amount of memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "buffers.h"
#include "unicode.h"

namespace kernel {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "keys and masks assume little-endian");

class WordCache {
 public:
  // Longer words, mostly unspaced sentences, almost never repeat.
  static constexpr size_t kLongestWord = 64;
  static constexpr size_t kInlineIds = 3;
  // This many bytes from the start of a word must be readable.
  static constexpr size_t kKeyBytes = 16;

  // A word of up to 15 bytes and its length; or the start of a longer one, a hash and its length.
  struct Key {
    uint64_t head, tail;
    bool operator==(const Key& other) const { return !((head ^ other.head) | (tail ^ other.tail)); }
  };

  struct Slot {
    Key key;
    // For a word that is not inline, ids[0] is where the arena has its ids, followed by its bytes
    // if it is long.
    uint32_t ids[kInlineIds];
    uint16_t count;
    uint16_t limit;  // See RunningScore.
  };

  // One cache line. A hit moves a word to the front, and newcomers evict only from the back.
  struct Bucket {
    Slot front, back;
  };
  static_assert(sizeof(Bucket) == 64);

  explicit WordCache(size_t bytes = 1 << 18)
      : bucket_bits_(63 - __builtin_clzll(std::max<size_t>(2, bytes * 2 / 3 / sizeof(Bucket)))),
        buckets_(size_t{1} << bucket_bits_),
        arena_(std::clamp<size_t>(bytes / 3 / sizeof(uint32_t), 64, UINT32_MAX)) {}

  // A word on its way to `find`, while its cache line arrives.
  struct Lookup {
    std::string_view text;
    Key key;
    Bucket* bucket;  // Null for a word that is not cached.
  };

  // This fills `lookup` in place. Copying it from the stack would take a tenth of the kernel's
  // time, since a wide load has to wait for narrow stores.
  void prepare(std::string_view word, Lookup& lookup) const {
    lookup.text = {word.data(), word.size()};
    lookup.bucket = nullptr;
    if (word.empty() || word.size() > kLongestWord) return;
    const auto [head, tail] = key_of(word.data(), word.size());
    lookup.key.head = head;
    lookup.key.tail = tail;
    lookup.bucket = &buckets_[(mix(head) ^ tail) * kGolden >> (64 - bucket_bits_)];
    __builtin_prefetch(lookup.bucket);
  }

  const Slot* find(const Lookup& lookup) const {
    if (!lookup.bucket) return nullptr;
    const auto& [word, key, _] = lookup;
    Bucket& bucket = *lookup.bucket;
    if (!(bucket.front.key == key)) {
      if (!(bucket.back.key == key)) return nullptr;
      std::swap(bucket.front, bucket.back);
    }
    const Slot& slot = bucket.front;
    if (word.size() < kKeyBytes) return &slot;
    const auto* stored = reinterpret_cast<const char*>(&arena_[slot.ids[0] + slot.count]);
    return has_same_rest(stored, word) ? &slot : nullptr;
  }

  // Says whether `find` is likely to succeed, for a lookup whose line has arrived by now. What a
  // word keeps in the arena is a second miss, so that is fetched.
  bool peek(const Lookup& lookup) const {
    if (!lookup.bucket) return false;
    const auto& [front, back] = *lookup.bucket;
    const Slot& slot = front.key == lookup.key ? front : back;
    const size_t place = is_inline(lookup.text.size(), slot.count) ? 0 : slot.ids[0];
    const size_t last = place + slot.count + lookup.text.size() / 4;
    __builtin_prefetch(arena_.data() + std::min(place, arena_.size()));
    __builtin_prefetch(arena_.data() + std::min(last, arena_.size()));
    return slot.key == lookup.key;
  }

  void append(const Slot& slot, const Lookup& lookup, Appender<uint32_t>& ids) const {
    if (is_inline(lookup.text.size(), slot.count)) {
      std::memcpy(ids.room(kInlineIds), slot.ids, sizeof slot.ids);
      ids.keep(slot.count);
    } else {
      ids.append(&arena_[slot.ids[0]], slot.count);
    }
  }

  void insert(const Lookup& lookup, const uint32_t* ids, size_t count, uint16_t limit) {
    const auto& [word, key, bucket] = lookup;
    if (!bucket) return;
    Slot slot{key, {}, static_cast<uint16_t>(count), limit};
    if (is_inline(word.size(), count)) {
      std::copy_n(ids, count, slot.ids);
    } else {
      const size_t stored_bytes = word.size() < kKeyBytes ? 0 : word.size();
      const size_t needed = count + (stored_bytes + 3) / 4;
      if (needed > arena_.size() / 2 || count > UINT16_MAX) return;
      if (needed > half_end_ - arena_used_) reuse_other_half();
      slot.ids[0] = static_cast<uint32_t>(arena_used_);
      std::memcpy(std::copy_n(ids, count, &arena_[arena_used_]), word.data(), stored_bytes);
      arena_used_ += needed;
    }
    (bucket->front.key.tail ? bucket->back : bucket->front) = slot;
  }

 private:
  static constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;

  static bool is_inline(size_t word_length, size_t count) {
    return (word_length < kKeyBytes) & (count <= kInlineIds);
  }

  // The key has shown that the first 8 bytes and the length agree.
  static bool has_same_rest(const char* stored, std::string_view word) {
    const auto differ = [&](size_t at) {
      at = std::min(at, word.size() - 8);
      return load8(stored + at) ^ load8(word.data() + at);
    };
    uint64_t different = differ(8) | differ(16) | differ(24);
    if (word.size() > 32) different |= differ(32) | differ(40) | differ(48) | differ(56);
    static_assert(kLongestWord <= 64);
    return !different;
  }

  static Key key_of(const char* word, size_t length) {
    const uint64_t tagged_length = uint64_t{length} << 56;
    if (length < kKeyBytes) {
      static constexpr char kMask[2 * kKeyBytes + 1] =
          "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
      const char* mask = kMask + kKeyBytes - length;
      return {load8(word) & load8(mask), (load8(word + 8) & load8(mask + 8)) | tagged_length};
    }
    uint64_t hash = load8(word + length - 8);
    for (size_t i = 8; i + 8 < length; i += 8) hash = mix(hash) ^ load8(word + i);
    return {load8(word), mix(hash) >> 8 | tagged_length};
  }

  static uint64_t mix(uint64_t value) {
    value *= kGolden;
    return value ^ value >> 32;
  }

  // The arena's halves are filled in turn. Only the words in the older one are forgotten.
  void reuse_other_half() {
    const size_t half = arena_.size() / 2;
    arena_used_ = half_end_ == half ? half : 0;
    half_end_ = arena_used_ + half;
    if (!std::exchange(has_turned_, true)) return;
    for (size_t i = 0; i < buckets_.size(); ++i) {
      for (Slot* slot : {&buckets_[i].front, &buckets_[i].back}) {
        const bool is_in_half = slot->ids[0] - arena_used_ < half;
        if (!is_inline(slot->key.tail >> 56, slot->count) & is_in_half) *slot = {};
      }
    }
  }

  int bucket_bits_;
  Pages<Bucket> buckets_;
  Pages<uint32_t> arena_;
  size_t arena_used_ = 0, half_end_ = arena_.size() / 2;
  bool has_turned_ = false;
};

}  // namespace kernel
