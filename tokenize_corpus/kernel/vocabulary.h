// What it takes to count and write any tokenizer's ids.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "errors.h"
#include "spellings.h"

namespace kernel {

// In place of an added token's id: leave the record to the library.
constexpr int32_t kAskLibrary = -1;
constexpr uint32_t kNoId = UINT32_MAX;

class Vocabulary {
 public:
  static constexpr size_t kLongestPiece = 4096;

  Vocabulary(const std::vector<std::string_view>& pieces, uint32_t unknown)
      : unknown_id(unknown),
        piece_spellings(Spellings::of_pieces(checked(pieces))),
        id_spellings(Spellings::of_ids(pieces.size())),
        size_(pieces.size()) {}

  size_t size() const { return size_; }

  const uint32_t unknown_id;  // Or kNoId.
  const Spellings piece_spellings, id_spellings;

 private:
  static const std::vector<std::string_view>& checked(const std::vector<std::string_view>& pieces) {
    constexpr size_t kMostPieces = size_t{1} << 24;
    const auto is_long = [](std::string_view piece) { return piece.size() > kLongestPiece; };
    if (pieces.size() > kMostPieces || std::any_of(pieces.begin(), pieces.end(), is_long)) {
      throw Unsupported("its pieces are too many or too long");
    }
    return pieces;
  }

  const size_t size_;
};

}  // namespace kernel
