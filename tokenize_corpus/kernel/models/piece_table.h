// A model's pieces, by id and by text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "../errors.h"
#include "../unicode.h"
#include "../vocabulary.h"

namespace kernel {

class PieceTable {
 public:
  // Two ids and a rank must fit in 64 bits, and the largest id is reserved.
  static constexpr uint32_t kIdBits = 21, kMostIds = (1 << kIdBits) - 1;

  void add(uint32_t id, std::string_view piece) {
    if (id >= kMostIds || piece.size() > Vocabulary::kLongestPiece ||
        text_.size() + piece.size() >= UINT32_MAX || !is_valid_utf8(piece)) {
      throw Unsupported("its pieces are too many or too long");
    }
    if (id >= places_.size()) places_.resize(id + 1);
    if (places_[id].start) throw Unsupported("its ids repeat");
    places_[id] = {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(piece.size())};
    text_ += piece;
    longest_ = std::max(longest_, piece.size());
  }

  // Makes `find` work, once all pieces are added.
  void index() {
    slots_.resize(size_t{4} << (63 - __builtin_clzll(size() + 1)));
    for (uint32_t id = 0; id < size(); ++id) {
      if (!places_[id].start) continue;
      const size_t hash = std::hash<std::string_view>()(piece(id));
      Slot& slot = slots_[place_of(piece(id), hash)];
      if (slot.id != kNoId) throw Unsupported("its pieces repeat");
      slot = {tag_of(hash), id};
    }
  }

  size_t size() const { return places_.size(); }

  // An id that the model does not use has an empty piece.
  std::string_view piece(size_t id) const {
    return {text_.data() + places_[id].start, places_[id].length};
  }

  // Returns kNoId for a text that is no piece.
  uint32_t find(std::string_view text) const {
    if (text.size() > longest_) return kNoId;
    return slots_[place_of(text, std::hash<std::string_view>()(text))].id;
  }

 private:
  struct Place {
    uint32_t start = 0, length = 0;
  };
  struct Slot {
    uint32_t tag = 0, id = kNoId;
  };

  static uint32_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32); }

  size_t place_of(std::string_view text, size_t hash) const {
    for (size_t at = hash;; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.id == kNoId || (slot.tag == tag_of(hash) && piece(slot.id) == text)) return at;
    }
  }

  std::string text_ = " ";  // No piece starts at 0, which marks an unused id.
  std::vector<Place> places_;
  std::vector<Slot> slots_;
  size_t longest_ = 0;
};

}  // namespace kernel
