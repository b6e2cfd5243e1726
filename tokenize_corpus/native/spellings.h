// How each id is written in a text output.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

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

// Fields back to back. One is written by copying a fixed block and keeping its length.
class Spellings {
 public:
  static constexpr size_t kBlock = 32;

  static Spellings of_pieces(const std::vector<std::string_view>& pieces) {
    return Spellings(pieces.size(), [&](size_t id) { return field_of(pieces[id]); });
  }

  static Spellings of_ids(size_t count) {
    return Spellings(count, [](size_t id) { return std::to_string(id) += ' '; });
  }

  // kBlock bytes can be read from its start.
  std::string_view operator[](uint32_t id) const {
    return {text_.data() + starts_[id], starts_[id + 1] - starts_[id]};
  }

 private:
  template <typename Field>
  Spellings(size_t count, Field field) : starts_{0} {
    for (size_t id = 0; id < count; ++id) {
      text_ += field(id);
      starts_.push_back(static_cast<uint32_t>(text_.size()));
    }
    text_.append(kBlock, '\0');
  }

  std::string text_;
  std::vector<uint32_t> starts_;
};

}  // namespace kernel
