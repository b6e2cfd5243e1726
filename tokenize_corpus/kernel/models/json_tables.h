// Reads the pieces and merges of a tokenizer.json.
#pragma once

#include <charconv>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "../json_strings.h"
#include "tables.h"

namespace kernel {

// This runs while the library reads the same text, so it must survive any bytes. What it returns
// is used only if the library accepts them.
class JsonTables {
 public:
  static std::shared_ptr<Tables> read(std::string_view json) {
    JsonTables reader(json.substr(starts_with(json, "\xEF\xBB\xBF") ? 3 : 0));
    reader.members([&](std::string_view key) { key == "model" ? reader.model() : reader.skip(); });
    require(reader.seen_.count("vocab"));
    reader.pieces_.index();
    if (!reader.merges_text_.empty()) reader.read_merges();
    return std::make_shared<Tables>(std::move(reader.pieces_), reader.merges_,
                                    reader.other_symbols_);
  }

 private:
  explicit JsonTables(std::string_view json) : rest_(json) {}

  static void require(bool condition) {
    if (!condition) throw Unsupported("its vocabulary is in a form that the kernel cannot read");
  }

  void model() {
    require(seen_.empty());
    members([&](std::string_view key) {
      require(seen_.emplace(key).second);
      if (key == "vocab") return members([&](std::string_view piece) { add_piece(piece); });
      const bool is_affix = key == "continuing_subword_prefix" || key == "end_of_word_suffix";
      if ((is_affix || key == "unk_token") && peek() == '"') {
        const std::string_view value = string(left_);
        if (key == "continuing_subword_prefix") prefix_bytes_ = value.size();
        // With an affix, any piece may be made of more than characters.
        if (!value.empty()) other_symbols_.emplace_back(is_affix ? "" : value);
        return;
      }
      if (key == "merges") merges_text_ = rest_;  // They may come before the pieces.
      skip();
    });
  }

  void add_piece(std::string_view piece) {
    uint32_t id = 0;
    peek();
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), id);
    require(error == std::errc());
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    pieces_.add(id, piece);
  }

  // A merge is a list of two pieces, or in older files one string with a space between them.
  void read_merges() {
    rest_ = merges_text_;
    items('[', ']', [&] {
      if (accept('[')) {
        const std::string_view left = string(left_);
        require(accept(','));
        add_merge(left, string(right_));
        return require(accept(']'));
      }
      const std::string_view both = string(left_);
      if (starts_with(both, "#version")) return;
      const size_t space = both.find(' ');
      require(space != both.npos);
      add_merge(both.substr(0, space), both.substr(space + 1));
    });
  }

  void add_merge(std::string_view left, std::string_view right) {
    require(!left.empty() && right.size() > prefix_bytes_);
    joined_.assign(left).append(right, prefix_bytes_);
    const Merge merge{pieces_.find(left), pieces_.find(right), pieces_.find(joined_),
                      static_cast<uint32_t>(merges_.size())};
    require(merge.left != kNoId && merge.right != kNoId && merge.result != kNoId);
    merges_.push_back(merge);
  }

  char peek() {
    while (!rest_.empty() && byte_at(rest_, 0) <= ' ') rest_.remove_prefix(1);
    require(!rest_.empty());
    return rest_[0];
  }

  bool accept(char sign) {
    if (peek() != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view quoted() {
    require(accept('"'));
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? size_t{2} : 1;
    require(end < rest_.size());
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::string_view string(std::string& scratch) {
    const std::string_view text = quoted();
    if (text.find('\\') == text.npos) return text;
    scratch.clear();
    require(append_unescaped(scratch, text));
    return scratch;
  }

  template <typename OnItem>
  void items(char opening, char closing, OnItem on_item) {
    require(accept(opening));
    if (accept(closing)) return;
    do {
      on_item();
    } while (accept(','));
    require(accept(closing));
  }

  template <typename OnMember>
  void members(OnMember on_member) {
    std::string scratch;
    items('{', '}', [&] {
      const std::string_view key = string(scratch);
      require(accept(':'));
      on_member(key);
    });
  }

  void skip() {
    for (size_t depth = 0;;) {
      const char sign = peek();
      const bool closes = sign == ']' || sign == '}';
      if (depth == 0 && (closes || sign == ',')) return;
      depth = depth + (sign == '[' || sign == '{') - closes;
      sign == '"' ? void(quoted()) : rest_.remove_prefix(1);
    }
  }

  std::string_view rest_, merges_text_;
  std::set<std::string> seen_;
  std::string left_, right_, joined_;
  size_t prefix_bytes_ = 0;
  std::vector<std::string> other_symbols_ = {"<0x"};
  PieceTable pieces_;
  std::vector<Merge> merges_;
};

}  // namespace kernel
