// Cuts records into words for a tokenizer that is not Unigram; word_rules.py says where it may.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "literals.h"
#include "separators.h"
#include "unicode.h"
#include "vocabulary.h"

namespace kernel {

class WordCutter {
 public:
  WordCutter(bool keeps_space, const std::map<std::string, int32_t>& glued, bool portable)
      : keeps_space_(keeps_space), glued_(glued), portable_(portable) {}

  // `text` must have kScanBytes readable bytes after it.
  void start(std::string_view text, char terminator) {
    text_ = text;
    terminator_ = terminator;
    scanned_ = word_start_ = uncut_until_ = 0;
    literal_ = glued_.find(text, 0, static_cast<uint8_t>(terminator));
  }

  bool done() const { return scanned_ >= text_.size(); }

  // Calls on_word(word, whether it ends its record) for those that end in the next block.
  template <typename OnWord>
  void scan_block(OnWord on_word) {
    const char* block = text_.data() + scanned_;
    uint64_t separators =
        portable_ ? portable_separators(block, terminator_) : vector_separators(block, terminator_);
    for (; separators; separators &= separators - 1) {
      const size_t at = scanned_ + static_cast<size_t>(__builtin_ctzll(separators));
      if (at >= text_.size()) break;
      const bool ends_record = text_[at] != ' ';
      if (!ends_record && !may_cut(at)) continue;
      on_word(std::string_view(text_.data() + word_start_, at - word_start_), ends_record);
      word_start_ = at + (ends_record || !keeps_space_);
    }
    scanned_ += kScanBytes;
  }

 private:
  bool may_cut(size_t space) {
    while (literal_.length && literal_.start <= space + 1) pass_literal();
    if (space < uncut_until_ || space == word_start_ || text_[space + 1] == terminator_) {
      return false;
    }
    const uint8_t last = byte_at(text_, space - 1);
    return last < 0x80 ? last > ' ' : !ends_in_wide_space(space);
  }

  // Invalid bytes may give either answer: their word is rejected in any case.
  bool ends_in_wide_space(size_t end) const {
    for (const size_t length : {size_t{2}, size_t{3}}) {
      size_t start = end - length;
      if (end < length || char_length(byte_at(text_, start)) != length) continue;
      const char32_t character = decode(text_, start);
      if (is_whitespace(character) || character == 0x180E) return true;  // Once a space too.
    }
    return false;
  }

  void pass_literal() {
    size_t end = literal_.start + literal_.length;
    if (literal_.id == kAskLibrary && end >= uncut_until_) end = text_.find(terminator_, end);
    uncut_until_ = std::max(uncut_until_, end + 1);
    literal_ = glued_.find(text_, literal_.start + 1, static_cast<uint8_t>(terminator_));
  }

  const bool keeps_space_;
  const Literals glued_;
  const bool portable_;
  std::string_view text_;
  char terminator_ = '\n';
  size_t scanned_ = 0, word_start_ = 0, uncut_until_ = 0;
  Literals::Match literal_;
};

}  // namespace kernel
