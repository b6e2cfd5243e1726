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
  static constexpr size_t kInlineIds = 3;
  // This many bytes from the start of a word must be readable.
  static constexpr size_t kKeyBytes = 16;
  // A key's hash is the sum of its quarters, each times one of these.
  static constexpr uint32_t kFactors[4] = {0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F};

  // A word of up to 15 bytes and its length; or the start of a longer one, a hash and its length.
  struct Key {
    uint64_t head, tail;
  };

  // A short word with 1 to kInlineIds ids has them here. For any other, `count` is 0, and `ids` has
  // the place and the number of its ids in the arena. The bytes of a long word follow them there.
  struct Value {
    uint32_t ids[kInlineIds];
    uint16_t count;
    uint16_t limit;  // See RunningScore.

    bool is_empty() const { return !(ids[0] | count); }
  };

  // One cache line. A new word comes in at the front, and pushes the oldest out at the back.
  struct Bucket {
    Key keys[2];
    Value values[2];

    // Returns an empty value if the key is not here. It takes no branch.
    const Value& value_of(const Key& key) const {
      static const Value kEmpty{};
      const Value* value = &kEmpty;
      for (const size_t i : {1u, 0u}) {
        const uint64_t difference = (keys[i].head ^ key.head) | (keys[i].tail ^ key.tail);
#ifdef __x86_64__
        asm("test %1, %1; cmovz %2, %0" : "+r"(value) : "r"(difference), "r"(values + i) : "cc");
#else
        value = difference ? value : values + i;
#endif
      }
      return *value;
    }
  };
  static_assert(sizeof(Bucket) == 64);

  // A word on its way to `find`, while its cache line arrives. If it is not cacheable, the key's
  // head is its length, and the low half of the key's tail is free for the caller's use.
  struct Lookup {
    Key key;
    const char* start;
    uint32_t bucket;

    static Lookup uncached(std::string_view text, uint32_t note = 0) {
      return {{text.size(), note}, text.data(), 0};
    }
    bool is_cacheable() const { return key.tail >> 56; }
    std::string_view text() const { return {start, is_cacheable() ? key.tail >> 56 : key.head}; }
  };

  explicit WordCache(size_t bytes)
      : bucket_bits_(63 - __builtin_clzll(std::clamp<size_t>(bytes / 96, 2, 1 << 30))),
        buckets_(size_t{1} << bucket_bits_),
        half_(std::clamp<size_t>(bytes / 6 / sizeof(uint32_t), 32, 1 << 30)) {}

  // This moves to a cache of another size, with the words that take no room in the arena.
  void resize(size_t bytes) {
    WordCache next(bytes);
    for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      const auto& [keys, values] = buckets_[bucket];
      for (const size_t i : {1u, 0u}) {
        if (values[i].count) next.put(next.bucket_of(keys[i]), keys[i], values[i]);
      }
    }
    *this = std::move(next);
  }

  const Bucket* buckets() const { return buckets_.data(); }
  int hash_shift() const { return 32 - bucket_bits_; }

  Lookup prepare(std::string_view word) const {
    if (word.size() > longest_word(word)) return Lookup::uncached(word);
    const Key key = word.size() < kKeyBytes ? short_key(word) : long_key(word);
    const uint32_t bucket = bucket_of(key);
    __builtin_prefetch(&buckets_[bucket]);
    return {key, word.data(), bucket};
  }

  const Value* find(const Lookup& lookup) const {
    const Value& value = buckets_[lookup.bucket].value_of(lookup.key);
    if (value.is_empty()) return nullptr;
    const std::string_view word = lookup.text();
    if (word.size() < kKeyBytes) return &value;
    const auto* stored = reinterpret_cast<const char*>(&arena_[value.ids[0] + value.ids[1]]);
    return has_same_rest(stored, word) ? &value : nullptr;
  }

  // Says whether `find` is likely to succeed for a word that is not inline, and fetches what it
  // keeps in the arena.
  bool peek(const Lookup& lookup) const {
    const Value& value = buckets_[lookup.bucket].value_of(lookup.key);
    __builtin_prefetch(arena_.data() + value.ids[0]);
    __builtin_prefetch(arena_.data() + value.ids[0] + value.ids[1] + (lookup.key.tail >> 58));
    return !value.is_empty();
  }

  void append(const Value& value, Appender<uint32_t>& ids) const {
    if (value.count) {
      std::memcpy(ids.room(kInlineIds), value.ids, sizeof value.ids);
      ids.keep(value.count);
    } else {
      ids.append_padded(&arena_[value.ids[0]], value.ids[1]);
    }
  }

  void insert(const Lookup& lookup, const uint32_t* ids, size_t count, uint16_t limit) {
    if (!lookup.is_cacheable()) return;
    const std::string_view word = lookup.text();
    Value value{{}, 0, limit};
    if (word.size() < kKeyBytes && count && count <= kInlineIds) {
      for (; value.count < count; ++value.count) value.ids[value.count] = ids[value.count];
    } else {
      const size_t stored_bytes = word.size() < kKeyBytes ? 0 : word.size();
      const size_t needed = count + (stored_bytes + 3) / 4;
      if (needed + 1 >= half_) return;
      if (needed >= half_end_ - arena_used_) reuse_other_half();
      value.ids[0] = static_cast<uint32_t>(arena_used_);
      value.ids[1] = static_cast<uint32_t>(count);
      std::memcpy(std::copy_n(ids, count, &arena_[arena_used_]), word.data(), stored_bytes);
      arena_used_ += needed;
    }
    put(lookup.bucket, lookup.key, value);
  }

 private:
  uint32_t bucket_of(const Key& key) const {
    const uint64_t hash = key.head * kFactors[0] + (key.head >> 32) * kFactors[1] +
                          key.tail * kFactors[2] + (key.tail >> 32) * kFactors[3];
    return static_cast<uint32_t>(hash) >> hash_shift();
  }

  void put(uint32_t bucket, const Key& key, const Value& value) {
    auto& [keys, values] = buckets_[bucket];
    if (keys[0].tail) keys[1] = keys[0], values[1] = values[0];
    keys[0] = key;
    values[0] = value;
  }

  // Longer words almost never repeat, being unspaced sentences. Ruled lines and deep indents do.
  static size_t longest_word(std::string_view word) {
    return is_ascii(load8(word.data())) ? 255 : 64;
  }

  // The key has shown that the first 8 bytes and the length agree.
  static bool has_same_rest(const char* stored, std::string_view word) {
    const auto differ = [&](size_t at) {
      at = std::min(at, word.size() - 8);
      return load8(stored + at) ^ load8(word.data() + at);
    };
    uint64_t different = differ(8) | differ(16) | differ(24);
    for (size_t at = 32; at < word.size(); at += 32) {
      different |= differ(at) | differ(at + 8) | differ(at + 16) | differ(at + 24);
    }
    return !different;
  }

  static Key short_key(std::string_view word) {
    static constexpr char kMask[2 * kKeyBytes + 1] =
        "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
    const char* mask = kMask + kKeyBytes - word.size();
    return {load8(word.data()) & load8(mask),
            (load8(word.data() + 8) & load8(mask + 8)) | uint64_t{word.size()} << 56};
  }

  static Key long_key(std::string_view word) {
    const auto eight = [&](size_t at) {
      return load8(word.data() + std::min(at, word.size() - 8));
    };
    uint64_t hash = mix(mix(eight(8)) ^ eight(16)) ^ eight(24);
    for (size_t at = 32; at < word.size(); at += 16)
      hash = mix(mix(hash) ^ eight(at)) ^ eight(at + 8);
    return {eight(0), mix(hash) >> 8 | uint64_t{word.size()} << 56};
  }

  static uint64_t mix(uint64_t value) {
    value *= 0x9E3779B97F4A7C15;
    return value ^ value >> 32;
  }

  // The arena's halves are filled in turn. Only the words in the older one are forgotten.
  void reuse_other_half() {
    const size_t start = half_end_ == half_ ? half_ : 0;
    arena_used_ = start + 1;
    half_end_ = start + half_;
    if (!std::exchange(has_turned_, true)) return;
    for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      auto& [keys, values] = buckets_[bucket];
      for (size_t i = 0; i < 2; ++i) {
        if (!values[i].count & (values[i].ids[0] - start < half_)) keys[i] = {}, values[i] = {};
      }
    }
  }

  int bucket_bits_;
  Pages<Bucket> buckets_;
  size_t half_;
  // No word is at place 0, which marks an empty value. Copies and prefetches may go past the end.
  Pages<uint32_t> arena_{2 * half_ + 64};
  size_t arena_used_ = 1, half_end_ = half_;
  bool has_turned_ = false;
};

}  // namespace kernel
