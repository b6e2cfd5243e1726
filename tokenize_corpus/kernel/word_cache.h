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
  };

  // A short word with 1 to kInlineIds ids has them here. For any other, `count` is 0, and `ids` has
  // the place and the number of its ids in the arena. The bytes of a long word follow them there.
  struct Slot {
    Key key;
    uint32_t ids[kInlineIds];
    uint16_t count;
    uint16_t limit;  // See RunningScore.
  };

  // One cache line. A new word comes in at the front, and pushes the oldest out at the back.
  struct Bucket {
    Slot front, back;
  };
  static_assert(sizeof(Bucket) == 64);

  explicit WordCache(size_t bytes = 1 << 18)
      : bucket_bits_(63 - __builtin_clzll(std::max<size_t>(2, bytes * 2 / 3 / sizeof(Bucket)))),
        buckets_(size_t{1} << bucket_bits_),
        half_(std::clamp<size_t>(bytes / 6 / sizeof(uint32_t), 32, INT32_MAX / 2)) {}

  // A word on its way to `find`, while its cache line arrives. If it is not cacheable, the key's
  // head is its length, and the low half of the key's tail is free for the caller's use.
  struct Lookup {
    Key key;
    const char* start;
    const Bucket* bucket;

    static Lookup uncached(std::string_view text, uint32_t note = 0) {
      static const Bucket kEmpty{};
      return {{text.size(), note}, text.data(), &kEmpty};
    }
    bool is_cacheable() const { return key.tail >> 56; }
    std::string_view text() const { return {start, is_cacheable() ? key.tail >> 56 : key.head}; }
  };

  // Returns a function that fills a Lookup in place. It holds copies of the cache's fields, which
  // the compiler can then keep in registers.
  auto preparer() const {
    return [buckets = buckets_.data(), shift = 64 - bucket_bits_](std::string_view word,
                                                                  Lookup& lookup) {
      Key key;
      if (__builtin_expect(word.size() < kKeyBytes, true)) {
        key = short_key(word.data(), word.size());
      } else if (word.size() <= kLongestWord) {
        key = long_key(word.data(), word.size());
      } else {
        lookup = Lookup::uncached(word);
        return;
      }
      lookup.key.head = key.head;
      lookup.key.tail = key.tail;
      lookup.start = word.data();
      lookup.bucket = buckets + ((key.head * kGolden + key.tail * kOdd) >> shift);
      __builtin_prefetch(lookup.bucket);
    };
  }

  // Returns the slot with the lookup's key, or else an empty one. No branch is taken, since the
  // processor could not predict it.
  static const Slot& probe(const Lookup& lookup) {
    static const Slot kNone{};
    const auto differs = [&](const Slot& slot) {
      return (slot.key.head ^ lookup.key.head) | (slot.key.tail ^ lookup.key.tail);
    };
    const auto& [front, back] = *lookup.bucket;
    return *if_zero(differs(front), &front, if_zero(differs(back), &back, &kNone));
  }

  const Slot* find(const Lookup& lookup) const {
    const Slot& slot = probe(lookup);
    if (!slot.key.tail) return nullptr;
    const std::string_view word = lookup.text();
    if (word.size() < kKeyBytes) return &slot;
    const auto* stored = reinterpret_cast<const char*>(&arena_[slot.ids[0] + slot.ids[1]]);
    return has_same_rest(stored, word) ? &slot : nullptr;
  }

  // Says whether `find` is likely to succeed for a word that is not inline, and fetches what it
  // keeps in the arena.
  bool peek(const Lookup& lookup) const {
    const Slot& slot = probe(lookup);
    __builtin_prefetch(arena_.data() + slot.ids[0]);
    __builtin_prefetch(arena_.data() + slot.ids[0] + slot.ids[1] + (slot.key.tail >> 58));
    return slot.key.tail;
  }

  void append(const Slot& slot, Appender<uint32_t>& ids) const {
    if (slot.count) {
      std::memcpy(ids.room(kInlineIds), slot.ids, sizeof slot.ids);
      ids.keep(slot.count);
    } else {
      ids.append_padded(&arena_[slot.ids[0]], slot.ids[1]);
    }
  }

  void insert(const Lookup& lookup, const uint32_t* ids, size_t count, uint16_t limit) {
    if (!lookup.is_cacheable()) return;
    const std::string_view word = lookup.text();
    Slot slot{lookup.key, {}, 0, limit};
    if (word.size() < kKeyBytes && count && count <= kInlineIds) {
      for (; slot.count < count; ++slot.count) slot.ids[slot.count] = ids[slot.count];
    } else {
      const size_t stored_bytes = word.size() < kKeyBytes ? 0 : word.size();
      const size_t needed = count + (stored_bytes + 3) / 4;
      if (needed >= half_) return;
      if (needed >= half_end_ - arena_used_) reuse_other_half();
      slot.ids[0] = static_cast<uint32_t>(arena_used_);
      slot.ids[1] = static_cast<uint32_t>(count);
      std::memcpy(std::copy_n(ids, count, &arena_[arena_used_]), word.data(), stored_bytes);
      arena_used_ += needed;
    }
    Bucket& bucket = buckets_[static_cast<size_t>(lookup.bucket - buckets_.data())];
    if (bucket.front.key.tail) bucket.back = bucket.front;
    bucket.front = slot;
  }

 private:
  static constexpr uint64_t kGolden = 0x9E3779B97F4A7C15, kOdd = 0xC2B2AE3D27D4EB4F;

  static const Slot* if_zero(uint64_t value, const Slot* chosen, const Slot* other) {
#ifdef __x86_64__
    asm("test %1, %1; cmovz %2, %0" : "+r"(other) : "r"(value), "r"(chosen) : "cc");
    return other;
#else
    return value ? other : chosen;
#endif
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

  static Key short_key(const char* word, size_t length) {
    static constexpr char kMask[2 * kKeyBytes + 1] =
        "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
    const char* mask = kMask + kKeyBytes - length;
    return {load8(word) & load8(mask),
            (load8(word + 8) & load8(mask + 8)) | uint64_t{length} << 56};
  }

  static Key long_key(const char* word, size_t length) {
    uint64_t hash = mix(load8(word + length - 8)) ^ load8(word + 8);
    for (size_t i = 16; i + 8 < length; i += 8) hash = mix(hash) ^ load8(word + i);
    return {load8(word), mix(hash) >> 8 | uint64_t{length} << 56};
  }

  static uint64_t mix(uint64_t value) {
    value *= kGolden;
    return value ^ value >> 32;
  }

  // The arena's halves are filled in turn. Only the words in the older one are forgotten.
  void reuse_other_half() {
    arena_used_ = half_end_ == half_ ? half_ : 0;
    half_end_ = arena_used_ + half_;
    if (!std::exchange(has_turned_, true)) return;
    for (size_t i = 0; i < buckets_.size(); ++i) {
      for (Slot* slot : {&buckets_[i].front, &buckets_[i].back}) {
        if (!slot->count & (slot->ids[0] - arena_used_ < half_)) *slot = {};
      }
    }
  }

  int bucket_bits_;
  Pages<Bucket> buckets_;
  size_t half_;
  Pages<uint32_t> arena_{2 * half_ + kPadding<uint32_t>};
  size_t arena_used_ = 0, half_end_ = half_;
  bool has_turned_ = false;
};

}  // namespace kernel
