// A Unigram model, in the form that the kernel runs.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "../alphabets.h"
#include "../errors.h"
#include "../steps/map_normalizers.h"
#include "model.h"
#include "piece_trie.h"

namespace kernel {

// These are the fields of UnigramRules, in rules/unigram.py.
struct UnigramRules {
  bool sentencepiece;
  std::vector<std::string_view> pieces;
  std::vector<double> scores;
  uint32_t unknown_id;
  double unknown_score;
  std::vector<uint32_t> byte_ids;
  std::optional<Alphabet> alphabet;
  std::string_view character_map;
  LiteralIds normalized_cuts, verbatim;
  LibraryNormalizer normalize;
};

struct UnigramModel final : Model {
  explicit UnigramModel(const UnigramRules& rules)
      : sentencepiece(checked(rules).sentencepiece),
        unknown_id(rules.unknown_id),
        unknown_score(rounded(rules, rules.unknown_score)),
        byte_ids(rules.byte_ids),
        alphabet(rules.alphabet),
        character_map(rules.character_map),
        normalized_cuts(rules.normalized_cuts),
        verbatim(rules.verbatim),
        normalize(rules.normalize),
        trie(TrieBuilder(rules.pieces, rounded_scores(rules))) {
    id_count = rules.pieces.size();
    // Otherwise a run of unknown characters could reach across a space.
    if (!alphabet && trie.find(&kWordMarker, 1).value_or(unknown_id) == unknown_id) {
      throw Unsupported("it has no piece for the word marker alone");
    }
    if (!sentencepiece) return;
    character_map.refuse_double_spaces();
    score_steps = {std::abs(unknown_score) + 1, {rules.scores.begin(), rules.scores.end()}};
    for (const double score : rules.scores) {
      if (score != kUnmatched) score_steps.bound = std::max(score_steps.bound, std::abs(score) + 1);
    }
    // An unknown character is scored once, however many bytes stand for it.
    for (size_t byte = 0; byte < byte_ids.size(); ++byte) {
      const bool is_first = !is_continuation(static_cast<uint8_t>(byte));
      score_steps.by_id[byte_ids[byte]] = is_first ? static_cast<float>(unknown_score) : 0;
    }
  }

  std::unique_ptr<WordEncoder> new_encoder() const override;

  const bool sentencepiece;
  const uint32_t unknown_id;
  const double unknown_score;
  const std::vector<uint32_t> byte_ids;
  const std::optional<Alphabet> alphabet;
  const CharacterMap character_map;
  const Literals normalized_cuts, verbatim;
  const LibraryNormalizer normalize;
  const PieceTrie trie;

 private:
  static const UnigramRules& checked(const UnigramRules& rules) {
    const size_t size = rules.pieces.size();
    // Sums must stay finite, or some position of a word would never be reached.
    const auto is_sane = [](double score) { return std::abs(score) < 1e20; };
    const auto is_usable = [&](double score) { return score == kUnmatched || is_sane(score); };
    if (!is_sane(rules.unknown_score) ||
        !std::all_of(rules.scores.begin(), rules.scores.end(), is_usable)) {
      throw Unsupported("it has an extreme score");
    }
    bool consistent = rules.scores.size() == size && rules.unknown_id < size &&
                      (rules.byte_ids.empty() || rules.byte_ids.size() == 256);
    for (const uint32_t id : rules.byte_ids) consistent &= id < size;
    for (const auto* literals : {&rules.normalized_cuts, &rules.verbatim}) {
      for (const auto& [text, id] : *literals) {
        consistent &= id == kAskLibrary || static_cast<size_t>(id) < size;
      }
    }
    if (!consistent) throw Unsupported("its vocabulary is inconsistent");
    return rules;
  }

  static double rounded(const UnigramRules& rules, double score) {
    return rules.sentencepiece ? static_cast<float>(score) : score;
  }

  static std::vector<double> rounded_scores(const UnigramRules& rules) {
    std::vector<double> scores = rules.scores;
    for (double& score : scores) score = rounded(rules, score);
    return scores;
  }
};

}  // namespace kernel
