// The tokens of a chunk, and their rendering as text or arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "buffers.h"
#include "vocabulary.h"

namespace kernel {

struct Framing {
  std::optional<uint32_t> bos, eos;
  bool skip_empty = false;
};

struct Counts {
  size_t records = 0, tokens = 0, unknown_tokens = 0, skipped_records = 0;
};

class Tokens {
 public:
  explicit Tokens(std::shared_ptr<const Vocabulary> vocabulary)
      : vocabulary_(std::move(vocabulary)) {}

  // An entry is an id, or kSpelled plus the index of a token that carries its own text.
  Appender<uint32_t> entries;
  // Where each record ends, among the entries and in the text.
  std::vector<size_t> record_ends, text_ends;

  // For a token whose piece the id does not tell, such as an unknown one.
  uint32_t spelled_entry(uint32_t id, std::string_view piece) {
    if (spelled_.size() >= kSpelled) throw std::bad_alloc();
    spelled_.push_back({id, field_of(piece)});
    return kSpelled | static_cast<uint32_t>(spelled_.size() - 1);
  }

  void push_from_library(uint32_t id, std::string_view piece) {
    if (id >= vocabulary_->size()) throw std::out_of_range("an id is not in the vocabulary");
    const bool is_usual = field_of(piece) == vocabulary_->piece_spellings.field(id);
    entries.push(is_usual ? id : spelled_entry(id, piece));
  }

  size_t record_start(size_t record) const { return record ? record_ends[record - 1] : 0; }

  size_t record_at(size_t byte) const {
    const auto found = std::lower_bound(text_ends.begin(), text_ends.end(), byte);
    return static_cast<size_t>(found - text_ends.begin());
  }

  Counts counts(const Framing& framing) const {
    check(framing);
    Counts counts;
    for (size_t record = 0; record < record_ends.size(); ++record) {
      ++(is_skipped(record, framing) ? counts.skipped_records : counts.records);
    }
    const uint32_t unknown = vocabulary_->unknown_id;
    const size_t added = size_t{framing.bos.has_value()} + framing.eos.has_value();
    const size_t added_unknown = size_t{framing.bos == unknown} + (framing.eos == unknown);
    counts.tokens = entries.size() + counts.records * added;
    counts.unknown_tokens = counts.records * added_unknown;
    if (unknown == kNoId) return counts;
    const auto is_unknown = [&](uint32_t entry) { return id_of(entry) == unknown; };
    const uint32_t *first = entries.data(), *last = first + entries.size();
    counts.unknown_tokens +=
        static_cast<size_t>(spelled_.empty() ? std::count(first, last, unknown)
                                             : std::count_if(first, last, is_unknown));
    return counts;
  }

  // One line for each record in [first, last).
  void write_lines(Appender<char>& out, bool pieces, const Framing& framing, size_t first,
                   size_t last) const {
    for_each_record(
        framing, first, last,
        [&](const uint32_t* run, size_t count) { write_fields(out, pieces, run, count); },
        [&](size_t count) {
          if (count) out.truncate(out.size() - 1);
          out.push('\n');
        });
  }

  // There must be room for as many ids and lengths as `counts` gives.
  template <typename Id>
  void write_arrays(Id* ids, uint32_t* lengths, const Framing& framing) const {
    for_each_record(
        framing, 0, record_ends.size(),
        [&](const uint32_t* run, size_t count) {
          const auto id = [&](uint32_t entry) { return static_cast<Id>(id_of(entry)); };
          const auto plain = [](uint32_t entry) { return static_cast<Id>(entry); };
          ids = spelled_.empty() ? std::transform(run, run + count, ids, plain)
                                 : std::transform(run, run + count, ids, id);
        },
        [&](size_t count) { *lengths++ = static_cast<uint32_t>(count); });
  }

 private:
  static constexpr uint32_t kSpelled = 0x80000000;

  struct Spelled {
    uint32_t id;
    std::string field;
  };

  uint32_t id_of(uint32_t entry) const {
    return entry < kSpelled ? entry : spelled_[entry - kSpelled].id;
  }

  bool is_skipped(size_t record, const Framing& framing) const {
    return framing.skip_empty && record_start(record) == record_ends[record];
  }

  void check(const Framing& framing) const {
    if (std::max(framing.bos.value_or(0), framing.eos.value_or(0)) >= vocabulary_->size()) {
      throw std::out_of_range("BOS or EOS is not in the vocabulary");
    }
  }

  template <typename OnRun, typename OnEnd>
  void for_each_record(const Framing& framing, size_t first, size_t last, OnRun on_run,
                       OnEnd on_end) const {
    check(framing);
    for (size_t record = first; record < last; ++record) {
      const size_t end = record_ends.at(record), start = record_start(record);
      if (is_skipped(record, framing)) continue;
      if (framing.bos) on_run(&*framing.bos, 1);
      on_run(entries.data() + start, end - start);
      if (framing.eos) on_run(&*framing.eos, 1);
      on_end(end - start + framing.bos.has_value() + framing.eos.has_value());
    }
  }

  void write_fields(Appender<char>& out, bool pieces, const uint32_t* run, size_t count) const {
    constexpr size_t kStretch = 256, kLookAhead = 16;
    const Spellings& spellings = pieces ? vocabulary_->piece_spellings : vocabulary_->id_spellings;
    const Spellings::Short* const shorts = spellings.shorts();
    const uint32_t* const end = run + count;
    while (run != end) {
      // Short fields go through a local cursor, which the compiler can keep in a register.
      const uint32_t* const stop = run + std::min(kStretch, static_cast<size_t>(end - run));
      char* const start = out.room(kStretch * sizeof *shorts);
      char* cursor = start;
      for (; run != stop && *run < kSpelled && shorts[*run].length; ++run) {
        if (end - run > std::ptrdiff_t{kLookAhead})
          __builtin_prefetch(shorts + run[kLookAhead] % kSpelled);
        const size_t length = shorts[*run].length;
        std::memcpy(cursor, shorts + *run, sizeof *shorts);
        cursor += length;
      }
      out.keep(static_cast<size_t>(cursor - start));
      if (run == stop) continue;
      const uint32_t entry = *run++, id = id_of(entry);
      const std::string_view field = entry >= kSpelled && pieces
                                         ? std::string_view(spelled_[entry - kSpelled].field)
                                         : spellings.field(id);
      out.append(field.data(), field.size());
    }
  }

  std::shared_ptr<const Vocabulary> vocabulary_;
  std::vector<Spelled> spelled_;
};

}  // namespace kernel
