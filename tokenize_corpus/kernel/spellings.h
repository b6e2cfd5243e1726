// How each id is written in a text output.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "buffers.h"

namespace kernel {

// A piece as a field of a line, with the space that follows it. The escapes are those of
// piece_line, in library_engine.py.
inline std::string field_of(std::string_view piece) {
  std::string field;
  for (const char c : piece) {
    if (c == ' ' || c == '\r' || c == '\n') {
      field += c == ' ' ? "<0x20>" : c == '\r' ? "<0x0D>" : "<0x0A>";
    } else {
      field += c;
    }
  }
  return field += ' ';
}

class Spellings {
 public:
  // Written by copying all of it, and keeping `length` bytes.
  struct Short {
    char text[15];
    uint8_t length;  // 0 if the field is too long for this.
  };

  static Spellings of_pieces(const std::vector<std::string_view>& pieces) {
    return Spellings(pieces.size(), [&](size_t id) { return field_of(pieces[id]); });
  }

  static Spellings of_ids(size_t count) {
    return Spellings(count, [](size_t id) { return std::to_string(id) += ' '; });
  }

  const Short* shorts() const { return shorts_.data(); }

  std::string_view field(uint32_t id) const {
    if (shorts_[id].length) return {shorts_[id].text, shorts_[id].length};
    Long place;
    std::memcpy(&place, shorts_[id].text, sizeof place);
    return {long_fields_.data() + place.start, place.length};
  }

 private:
  // Kept in a Short's text.
  struct Long {
    uint32_t start, length;
  };

  template <typename Field>
  Spellings(size_t count, Field field_for) : shorts_(count) {
    for (size_t id = 0; id < count; ++id) {
      const std::string field = field_for(id);
      if (field.size() <= sizeof(Short::text)) {
        shorts_[id].length = static_cast<uint8_t>(field.copy(shorts_[id].text, field.size()));
      } else {
        const Long place{static_cast<uint32_t>(long_fields_.size()),
                         static_cast<uint32_t>(field.size())};
        std::memcpy(shorts_[id].text, &place, sizeof place);
        long_fields_ += field;
      }
    }
  }

  Pages<Short> shorts_;
  std::string long_fields_;
};

}  // namespace kernel
