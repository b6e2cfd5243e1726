// The Python face of the kernel; _kernel.pyi describes it.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "caching_encoder.h"
#include "encoder.h"
#include "json_strings.h"

namespace py = pybind11;
using namespace kernel;

namespace {

// The list owns the bytes.
std::vector<std::string_view> views_of(const py::list& texts) {
  std::vector<std::string_view> views;
  for (const py::handle text : texts) {
    Py_ssize_t size;
    const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (!bytes) throw py::error_already_set();
    views.emplace_back(bytes, static_cast<size_t>(size));
  }
  return views;
}

std::map<std::string, int32_t> literals_of(const py::object& texts) {
  std::map<std::string, int32_t> literals;
  for (const py::handle text : texts) literals[text.cast<std::string>()] = 0;
  return literals;
}

std::vector<uint32_t> numbers_of(std::string_view bytes) {
  std::vector<uint32_t> numbers(bytes.size() / sizeof(uint32_t));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(uint32_t));
  return numbers;
}

std::shared_ptr<Model> build_model(const py::object& source) {
  // These own the bytes that the rules point into.
  const py::list pieces = source.attr("pieces");
  const py::bytes character_map = source.attr("character_map");
  Rules rules;
  rules.sentencepiece = source.attr("sentencepiece").cast<bool>();
  rules.pieces = views_of(pieces);
  rules.scores = source.attr("scores").cast<std::vector<double>>();
  rules.unknown_id = source.attr("unknown_id").cast<uint32_t>();
  rules.unknown_score = source.attr("unknown_score").cast<double>();
  rules.character_map = character_map;
  rules.byte_ids = source.attr("byte_ids").cast<std::vector<uint32_t>>();
  rules.raw_cuts = source.attr("raw_cuts").cast<decltype(rules.raw_cuts)>();
  rules.normalized_cuts = source.attr("normalized_cuts").cast<decltype(rules.normalized_cuts)>();
  rules.verbatim = literals_of(source.attr("verbatim"));
  return std::make_shared<Model>(rules);
}

template <typename T>
py::bytes bytes_of(const Appender<T>& values) {
  return py::bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

py::bytes lines(const Tokens& tokens, bool pieces, const Framing& framing, size_t first,
                size_t last) {
  // Kept between calls, since fresh memory for each chunk costs a page fault every 4 kB.
  // The GIL guards it.
  static Appender<char> out;
  out.truncate(0);
  tokens.write_lines(out, pieces, framing, first, last);
  py::bytes text = bytes_of(out);
  if (out.size() > kMostScratchKept) out.release();
  return text;
}

std::unique_ptr<Encoder> build_encoder(std::shared_ptr<Model> model, LibraryNormalizer normalizer,
                                       const py::function& encode, bool portable) {
  const auto append = [encode](size_t index, std::string_view record, Tokens& tokens) {
    const auto [ids, pieces] = encode(index, record).cast<std::pair<py::sequence, py::list>>();
    for (size_t i = 0; i < ids.size(); ++i) {
      tokens.push_from_library(ids[i].cast<uint32_t>(), pieces[i].cast<std::string>());
    }
  };
  return std::make_unique<Encoder>(std::move(model), std::move(normalizer), append, portable);
}

std::unique_ptr<CachingEncoder> build_caching_encoder(const py::object& source,
                                                      const py::function& encode, bool portable) {
  const py::list pieces = source.attr("pieces");
  WordRules rules;
  rules.pieces = views_of(pieces);
  rules.unknown_id = source.attr("unknown_id").cast<std::optional<uint32_t>>().value_or(kNoId);
  rules.keeps_space = source.attr("keeps_space").cast<bool>();
  rules.glued = source.attr("glued").cast<decltype(rules.glued)>();
  rules.added = literals_of(source.attr("added"));
  rules.isolated = source.attr("isolated").cast<std::u32string>();
  if (const py::object parts = source.attr("word_pieces"); !parts.is_none()) {
    rules.word_pieces = {parts.attr("plain").cast<std::u32string>(),
                         parts.attr("prefix").cast<std::u32string>(),
                         parts.attr("longest_word").cast<size_t>(),
                         parts.attr("scores").cast<std::vector<double>>()};
  }
  if (const py::object pairs = source.attr("byte_pairs"); !pairs.is_none()) {
    rules.byte_pairs = {pairs.attr("byte_ids").cast<std::vector<uint32_t>>(),
                        pairs.attr("merges").cast<std::vector<uint32_t>>(),
                        pairs.attr("digits_together").cast<size_t>(),
                        pairs.attr("kinds").cast<CharacterKinds>()};
  }
  const auto ask = [encode](const std::vector<std::string_view>& words) {
    using Answer = std::tuple<py::bytes, py::bytes, std::map<size_t, std::string>>;
    const auto [ids, lengths, spelled] = encode(words).cast<Answer>();
    return EncodedWords{numbers_of(ids), numbers_of(lengths), spelled};
  };
  return std::make_unique<CachingEncoder>(rules, ask, portable);
}

void check_character_map(const py::bytes& content) {
  const CharacterMap map{std::string_view(content)};
  map.refuse_double_spaces();
  if (map.makes("\u2581")) throw Unsupported("its character map makes word markers");
}

template <typename AnyEncoder>
std::unique_ptr<Tokens> encode(AnyEncoder& encoder, const py::bytes& records, uint8_t terminator) {
  return encoder.encode(records, static_cast<char>(terminator));
}

py::object unquote(const py::bytes& lines, const py::bytes& values, uint8_t terminator) {
  std::string out;
  out.reserve(std::string_view(values).size());
  if (!unquote_lines(lines, values, static_cast<char>(terminator), out)) return py::none();
  return py::bytes(out);
}

}  // namespace

PYBIND11_MODULE(_kernel, module) {
  py::register_exception<Unsupported>(module, "Unsupported");
  py::register_exception<InvalidUtf8>(module, "InvalidUtf8");

  module.def("unquote_lines", &unquote);
  module.def("check_character_map", &check_character_map);

  py::class_<Model, std::shared_ptr<Model>>(module, "Model").def(py::init(&build_model));

  py::class_<Framing>(module, "Framing")
      .def(py::init<std::optional<uint32_t>, std::optional<uint32_t>, bool>());

  py::class_<Tokens>(module, "Tokens")
      .def("record_at", &Tokens::record_at)
      .def("counts",
           [](const Tokens& tokens, const Framing& framing) {
             const Counts c = tokens.counts(framing);
             return py::make_tuple(c.records, c.tokens, c.unknown_tokens, c.skipped_records);
           })
      .def("lines",
           [](const Tokens& tokens, bool pieces, const Framing& framing) {
             return lines(tokens, pieces, framing, 0, tokens.record_ends.size());
           })
      .def("line", [](const Tokens& tokens, bool pieces,
                      size_t record) { return lines(tokens, pieces, {}, record, record + 1); })
      .def("arrays", [](const Tokens& tokens, const Framing& framing) {
        Appender<uint32_t> ids, lengths;
        ids.room(tokens.entries.size() + 2 * tokens.record_ends.size());
        tokens.write_arrays(ids, lengths, framing);
        return py::make_tuple(bytes_of(ids), bytes_of(lengths));
      });

  py::class_<Encoder>(module, "Encoder")
      .def(py::init(&build_encoder))
      .def("start_cache", &Encoder::start_cache)
      .def("encode", &encode<Encoder>);

  py::class_<CachingEncoder>(module, "CachingEncoder")
      .def(py::init(&build_caching_encoder))
      .def("start_cache", &CachingEncoder::start_cache)
      .def("encode", &encode<CachingEncoder>);
}
