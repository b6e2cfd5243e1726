// BPE, as tokenizers, SentencePiece and tiktoken run it. They differ only in how a word becomes
// its first symbols, and in where the merges come from.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../alphabets.h"
#include "model.h"
#include "pair_merger.h"
#include "tables.h"
#include "whole_characters.h"

namespace kernel {

// This is what becomes of a character that has no piece, and no pieces for its bytes.
enum class Unknowns { kDropped, kOneEach, kFused, kFusedAndSpelled, kLeftToLibrary };

struct BytePairOptions {
  Alphabet alphabet;
  bool tries_whole_word;
  std::string prefix, suffix;
  std::vector<std::optional<uint32_t>> byte_ids;  // This is empty without byte fallback.
  Unknowns unknowns;
  uint32_t unknown_id;
};

struct BytePairModel final : Model, BytePairOptions {
  BytePairModel(std::shared_ptr<const Tables> read, const BytePairOptions& options)
      : BytePairOptions(options), tables(std::move(read)) {
    id_count = std::max<size_t>(tables->pieces.size(), unknown_id + size_t{1});
    byte_ids.resize(256);
    for (const auto id : byte_ids)
      id_count = std::max<size_t>(id_count, id.value_or(0) + size_t{1});
    if (id_count > PieceTable::kMostIds) throw Unsupported("its pieces are too many");
    if (prefix.empty() && suffix.empty()) note_characters();
  }

  std::unique_ptr<WordEncoder> new_encoder() const override;

  // Returns the bytes after which a space may be merged with what came before, or nothing if a
  // text may not be cut before its spaces at all.
  std::optional<std::string> space_joiners() const {
    if (alphabet == Alphabet::kBytes || tries_whole_word || symbol_of(' ') == kNoId) return {};
    const PieceTable& pieces = tables->pieces;
    const std::string_view space = pieces.piece(symbol_of(' '));
    const std::string_view unknown = unknown_id < pieces.size() ? pieces.piece(unknown_id) : "";
    // A dropped character makes neighbours of those on either side of it.
    if (unknowns == Unknowns::kDropped && !has_all_bytes()) return {};
    std::string joiners;
    for (size_t id = 0; id < pieces.size(); ++id) {
      const std::string_view piece = pieces.piece(id);
      for (size_t at = 0; (at = piece.find(space, at + 1)) != piece.npos;) {
        const std::string_view before = piece.substr(0, at);
        const bool follows_byte = at >= 6 && starts_with(before.substr(at - 6), "<0x");
        if (follows_byte || (!unknown.empty() && ends_with(before, unknown))) return {};
        const char last = ends_with(before, space) ? ' ' : before.back();
        if (joiners.find(last) == joiners.npos) joiners += last;
      }
    }
    return joiners;
  }

  // Returns kNoId unless the character, or the byte of a byte-level model, is a symbol as it is.
  uint32_t symbol_of(char32_t unit) const { return unit < symbols.size() ? symbols[unit] : kNoId; }

  const std::shared_ptr<const Tables> tables;
  std::vector<uint32_t> symbols;
  std::optional<WholeCharacters> whole_characters;  // Only a byte-level model has these.
  // Whether a character that is no symbol always starts as the pieces of the bytes in the text.
  bool always_falls_back = false;

 private:
  bool has_all_bytes() const { return !std::count(byte_ids.begin(), byte_ids.end(), std::nullopt); }

  void note_characters() {
    symbols = tables->characters;
    if (alphabet == Alphabet::kMarkedSpaces) symbols[' '] = symbols[kWordMarker];
    always_falls_back = has_all_bytes() && !tries_whole_word && symbols[' '] != kNoId;
    if (alphabet != Alphabet::kBytes) return;
    std::vector<uint32_t> of_bytes;
    for (const char32_t character : kByteCharacters) of_bytes.push_back(symbols[character]);
    symbols = of_bytes;
    whole_characters.emplace(*tables, symbols);
  }
};

class BytePairEncoder final : public WordEncoder {
 public:
  explicit BytePairEncoder(const BytePairModel& model)
      : model_(model), merger_(model.tables->merges) {}

  void look_ahead(const std::string_view* words, size_t count) override {
    size_t bytes = 0;
    for (size_t i = 0; i < count; ++i) bytes += words[i].size();
    uint32_t *symbols = symbols_.room(bytes), *results = results_.room(2 * bytes);
    texts_.clear();
    merged_.clear();
    next_ = 0;
    for (const std::string_view* word = words; word != words + count; ++word) {
      const size_t length = spell(*word, symbols);
      if (!length) continue;
      texts_.push_back(*word);
      merged_.push_back({symbols, length, results, results + length});
      symbols += length;
      results += 2 * length;
    }
    merger_.merge(merged_.data(), merged_.size());
  }

  Outcome encode(std::string_view word, bool, RunningScore&, Tokens& tokens) override {
    const Outcome outcome = append(word, tokens);
    if (word.size() > kMostScratchKept) {
      texts_.clear();
      for (Appender<uint32_t>* scratch : {&symbols_, &results_, &unusual_}) scratch->release();
      std::string().swap(spelled_);
    }
    return outcome;
  }

 private:
  // Returns the number of symbols, or 0 for a word that is not simply its characters merged.
  size_t spell(std::string_view word, uint32_t* symbols) const {
    if (model_.whole_characters) return spell_bytes(word, symbols);
    if (model_.symbols.empty()) return 0;
    size_t count = 0;
    for (size_t at = 0, end = 0; at < word.size(); at = end) {
      if (const uint32_t id = model_.symbol_of(decode(word, end)); id != kNoId) {
        symbols[count++] = id;
      } else if (model_.always_falls_back) {
        while (at < end) symbols[count++] = *model_.byte_ids[byte_at(word, at++)];
      } else {
        return 0;
      }
    }
    return is_looked_up(count, [&](size_t at) { return symbols[at]; }) ? 0 : count;
  }

  size_t spell_bytes(std::string_view word, uint32_t* symbols) const {
    const auto symbol_at = [&](size_t at) { return model_.symbols[byte_at(word, at)]; };
    if (is_looked_up(word.size(), symbol_at)) return 0;
    size_t count = 0;
    uint32_t all_bits = 0;
    for (size_t at = 0, end = 0; at < word.size(); at = end) {
      const char32_t character = decode(word, end);
      const uint32_t whole =
          character < 0x80 ? kNoId : model_.whole_characters->symbol(character, word, at, end);
      if (whole != kNoId) {
        symbols[count++] = whole;
      } else {
        while (at < end) all_bits |= symbols[count++] = symbol_at(at++);
      }
    }
    return all_bits == kNoId ? 0 : count;
  }

  // Says whether the word may be a piece that counts though merging would not make it.
  template <typename SymbolAt>
  bool is_looked_up(size_t count, SymbolAt symbol_at) const {
    return model_.tries_whole_word && model_.tables->may_be_unreachable(count, symbol_at);
  }

  Outcome append(std::string_view word, Tokens& tokens) {
    for (size_t i = next_; i < texts_.size(); ++i) {
      if (texts_[i].data() != word.data()) continue;
      tokens.entries.append(merged_[i].ids, merged_[i].made);
      next_ = i + 1;
      return kCacheable;
    }
    word = spelled_in(model_.alphabet, word, spelled_);
    const uint32_t id = model_.tries_whole_word ? model_.tables->pieces.find(word) : kNoId;
    if (id == kNoId) return append_unusual(word, tokens);
    tokens.entries.push(id);
    return kCacheable;
  }

  // This takes any word, such as one with affixes or with a character that is no piece.
  Outcome append_unusual(std::string_view word, Tokens& tokens) {
    unusual_.truncate(0);
    Outcome outcome = kCacheable;
    std::string symbol, unknown;
    // As in tokenizers, only a known piece or the word's end makes a pending unknown come out.
    const auto end_unknown = [&] {
      if (unknown.empty()) return;
      if (model_.unknowns == Unknowns::kFusedAndSpelled) {
        merge_symbols(tokens);
        tokens.entries.push(tokens.spelled_entry(model_.unknown_id, unknown));
        outcome.limit.reset();
      } else {
        unusual_.push(model_.unknown_id);
      }
      unknown.clear();
    };
    for (size_t at = 0, end; at < word.size(); at = end) {
      end = at + char_length(byte_at(word, at));
      symbol.assign(model_.prefix, 0, at ? symbol.npos : 0).append(word, at, end - at);
      if (end == word.size()) symbol += model_.suffix;
      const auto id_of = [&](char byte) { return model_.byte_ids[static_cast<uint8_t>(byte)]; };
      if (const uint32_t id = model_.tables->pieces.find(symbol); id != kNoId) {
        end_unknown();
        unusual_.push(id);
      } else if (std::all_of(symbol.begin(), symbol.end(), id_of)) {
        for (const char byte : symbol) unusual_.push(*id_of(byte));
      } else if (model_.unknowns == Unknowns::kLeftToLibrary) {
        outcome = kNeedsLibrary;
      } else if (model_.unknowns != Unknowns::kDropped) {
        if (model_.unknowns == Unknowns::kOneEach) end_unknown();
        unknown += symbol;
      }
    }
    end_unknown();
    merge_symbols(tokens);
    return outcome;
  }

  void merge_symbols(Tokens& tokens) {
    const size_t count = unusual_.size();
    uint32_t* const lengths = unusual_.room(count);
    PairMerger::Word word{unusual_.data(), count, tokens.entries.room(count), lengths};
    merger_.merge(&word, 1);
    tokens.entries.keep(word.made);
    unusual_.truncate(0);
  }

  const BytePairModel& model_;
  PairMerger merger_;
  // These are the words that `look_ahead` merged, and the first that has not been asked for.
  std::vector<std::string_view> texts_;
  std::vector<PairMerger::Word> merged_;
  size_t next_ = 0;
  Appender<uint32_t> symbols_, results_, unusual_;
  std::string spelled_;
};

inline std::unique_ptr<WordEncoder> BytePairModel::new_encoder() const {
  return std::make_unique<BytePairEncoder>(*this);
}

}  // namespace kernel
