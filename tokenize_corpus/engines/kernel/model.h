// A Unigram tokenizer, in the form that the kernel runs. It never changes once built.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "character_map.h"
#include "errors.h"
#include "literals.h"
#include "piece_trie.h"
#include "vocabulary.h"

namespace kernel {

// The fields of UnigramRules, in unigram_rules.py.
struct Rules {
  bool sentencepiece;
  std::vector<std::string_view> pieces;
  std::vector<double> scores;
  uint32_t unknown_id;
  double unknown_score;
  std::string_view character_map;
  std::vector<uint32_t> byte_ids;
  std::map<std::string, int32_t> raw_cuts, normalized_cuts, verbatim;
};

struct Model : Vocabulary {
  explicit Model(const Rules& rules)
      : Vocabulary(rules.pieces, rules.unknown_id),
        sentencepiece(checked(rules).sentencepiece),
        unknown_score(rounded(rules, rules.unknown_score)),
        byte_ids(rules.byte_ids),
        character_map(rules.character_map),
        raw_cuts(rules.raw_cuts),
        normalized_cuts(rules.normalized_cuts),
        verbatim(rules.verbatim),
        trie(TrieBuilder(rules.pieces, rounded_scores(rules))),
        step_bound(std::abs(unknown_score) + 1),
        added_scores(rules.scores.begin(), rules.scores.end()) {
    // Otherwise a run of unknown characters could reach across a space.
    const uint32_t marker = trie.find(&kWordMarker, 1);
    if (marker == kRoot || trie.id_at(marker) == unknown_id) {
      throw Unsupported("it has no piece for the word marker alone");
    }
    if (sentencepiece) character_map.refuse_double_spaces();
    for (const double score : rules.scores) {
      if (score != kUnmatched) step_bound = std::max(step_bound, std::abs(score) + 1);
    }
    // An unknown character is scored once, however many bytes stand for it.
    for (size_t byte = 0; byte < byte_ids.size(); ++byte) {
      const bool is_first = !is_continuation(static_cast<uint8_t>(byte));
      added_scores[byte_ids[byte]] = is_first ? static_cast<float>(unknown_score) : 0;
    }
  }

  const bool sentencepiece;
  const double unknown_score;
  const std::vector<uint32_t> byte_ids;
  const CharacterMap character_map;
  const Literals raw_cuts, normalized_cuts, verbatim;
  const PieceTrie trie;
  // No token moves SentencePiece's running score by more, rounding included.
  double step_bound;
  // What each id adds to that score.
  std::vector<float> added_scores;

 private:
  static const Rules& checked(const Rules& rules) {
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
    for (const auto* literals : {&rules.raw_cuts, &rules.normalized_cuts, &rules.verbatim}) {
      for (const auto& [text, id] : *literals) {
        consistent &= id == kAskLibrary || static_cast<size_t>(id) < size;
      }
    }
    if (!consistent) throw Unsupported("its vocabulary is inconsistent");
    return rules;
  }

  static double rounded(const Rules& rules, double score) {
    return rules.sentencepiece ? static_cast<float>(score) : score;
  }

  static std::vector<double> rounded_scores(const Rules& rules) {
    std::vector<double> scores = rules.scores;
    for (double& score : scores) score = rounded(rules, score);
    return scores;
  }
};

}  // namespace kernel
