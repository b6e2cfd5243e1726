// What the encoder needs of a model: the tokens of a word that the cache lacks.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "../tokens.h"
#include "running_score.h"

namespace kernel {

struct Outcome {
  // The word cannot be tokenized here, so the library must take its record.
  bool needs_library = false;
  // If the word's ids can be cached, this is the running score under which they hold.
  std::optional<uint16_t> limit;
};

constexpr Outcome kCacheable{false, RunningScore::kNoLimit};
constexpr Outcome kNeedsLibrary{true, std::nullopt};

// This holds one caller's scratch memory for a model.
class WordEncoder {
 public:
  virtual ~WordEncoder() = default;
  // Announces the words that `encode` will probably be given next, in their order. It is called
  // before each run of such calls.
  virtual void look_ahead(const std::string_view*, size_t) {}
  // Appends the word's tokens. `to_cache` says whether a limit is of any use.
  virtual Outcome encode(std::string_view word, bool to_cache, RunningScore& score,
                         Tokens& tokens) = 0;
};

// A model never changes once it is built, and must outlive its encoders.
struct Model {
  virtual ~Model() = default;
  virtual std::unique_ptr<WordEncoder> new_encoder() const = 0;

  size_t id_count = 0;  // The model writes only ids below this.
  ScoreSteps score_steps;
};

}  // namespace kernel
