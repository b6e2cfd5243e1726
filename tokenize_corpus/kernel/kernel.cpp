// The Python face of the kernel; _kernel.pyi describes it.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <future>

#include "encoder.h"
#include "json_lines.h"
#include "models/byte_pairs.h"
#include "models/json_tables.h"
#include "models/unigram.h"
#include "models/word_pieces.h"
#include "python_strings.h"
#include "steps/cutting.h"
#include "steps/normalizing.h"
#include "steps/rewriting.h"

namespace py = pybind11;
using namespace kernel;
using namespace py::literals;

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

LiteralIds literals_of(const py::object& texts) {
  LiteralIds literals;
  for (const py::handle text : texts) literals[text.cast<std::string>()] = 0;
  return literals;
}

// Tables are built by a thread of their own, while Python loads the library.
class PendingTables {
 public:
  template <typename Build>
  explicit PendingTables(Build build, py::object source = {})
      : source_(std::move(source)),
        result_(std::async(std::launch::async | std::launch::deferred, std::move(build))) {}

  std::shared_ptr<const Tables> get() const {
    const py::gil_scoped_release released;
    return result_.get();
  }

 private:
  py::object source_;  // It owns what the thread reads. Destroying the result waits for the thread.
  std::shared_future<std::shared_ptr<Tables>> result_;
};

PendingTables tables_of_json(const py::object& json) {
  return PendingTables([text = json.cast<std::string_view>()] { return JsonTables::read(text); },
                       json);
}

PendingTables tables_of_ranks(const py::list& pieces, std::vector<uint32_t> ranks) {
  PieceTable table;
  std::string spelled;
  for (uint32_t id = 0; id < pieces.size(); ++id) {
    const py::object piece = pieces[id];
    if (piece.is_none()) continue;
    const Alphabet alphabet =
        py::isinstance<py::bytes>(piece) ? Alphabet::kBytes : Alphabet::kPlain;
    table.add(id, spelled_in(alphabet, piece.cast<std::string_view>(), spelled));
  }
  return PendingTables([own = std::move(table), order = std::move(ranks)]() mutable {
    return tables_from_ranks(std::move(own), order);
  });
}

std::shared_ptr<Vocabulary> vocabulary_of_tables(const PendingTables& pending,
                                                 const std::map<uint32_t, std::string>& others,
                                                 std::optional<uint32_t> unknown_id) {
  const auto tables = pending.get();
  std::vector<std::string_view> pieces;
  for (size_t id = 0; id < tables->pieces.size(); ++id) pieces.push_back(tables->pieces.piece(id));
  for (const auto& [id, piece] : others) {
    if (id >= PieceTable::kMostIds) throw Unsupported("its ids are too large");
    if (id >= pieces.size()) pieces.resize(id + 1);
    pieces[id] = piece;
  }
  return std::make_shared<Vocabulary>(pieces, unknown_id.value_or(kNoId));
}

std::shared_ptr<UnigramModel> unigram_model(const py::object& source) {
  // These own the bytes that the rules point into.
  const py::list pieces = source.attr("pieces");
  const py::bytes character_map = source.attr("character_map");
  UnigramRules rules;
  rules.sentencepiece = source.attr("sentencepiece").cast<bool>();
  rules.pieces = views_of(pieces);
  rules.scores = source.attr("scores").cast<std::vector<double>>();
  rules.unknown_id = source.attr("unknown_id").cast<uint32_t>();
  rules.unknown_score = source.attr("unknown_score").cast<double>();
  rules.byte_ids = source.attr("byte_ids").cast<std::vector<uint32_t>>();
  rules.alphabet = source.attr("alphabet").cast<std::optional<Alphabet>>();
  rules.character_map = character_map;
  rules.normalized_cuts = source.attr("normalized_cuts").cast<LiteralIds>();
  rules.verbatim = literals_of(source.attr("verbatim"));
  rules.normalize = source.attr("normalize").cast<LibraryNormalizer>();
  return std::make_shared<UnigramModel>(rules);
}

std::shared_ptr<Tokenizer> tokenizer_of(std::shared_ptr<Vocabulary> vocabulary,
                                        std::vector<StepMaker> steps, std::shared_ptr<Model> model,
                                        const py::function& encode) {
  using Row = std::pair<std::vector<uint32_t>, py::list>;
  // pybind11's wrapper takes the GIL when it is copied or destroyed.
  const auto ask = encode.cast<std::function<Row(size_t, std::string_view)>>();
  const auto append = [ask](size_t index, std::string_view record, Tokens& tokens) {
    const py::gil_scoped_acquire held;
    const auto [ids, pieces] = ask(index, record);
    for (size_t i = 0; i < ids.size(); ++i) {
      tokens.push_from_library(ids[i], pieces[i].cast<std::string>());
    }
  };
  return std::make_shared<Tokenizer>(
      Tokenizer{std::move(vocabulary), std::move(steps), std::move(model), append});
}

py::bytes lines(const Tokens& tokens, bool pieces, const Framing& framing, size_t first,
                size_t last) {
  // Kept between calls, since fresh memory for each chunk costs a page fault every 4 kB.
  // The GIL guards it.
  static Appender<char> out;
  out.truncate(0);
  tokens.write_lines(out, pieces, framing, first, last);
  py::bytes text(out.data(), out.size());
  // The lines of the largest ordinary chunk take a few times its size.
  if (out.size() > 4 * kMostScratchKept) out.release();
  return text;
}

template <typename Id>
py::tuple arrays_of(const Tokens& tokens, const Framing& framing) {
  const Counts counts = tokens.counts(framing);
  const py::bytearray ids(nullptr, counts.tokens * sizeof(Id));
  const py::bytes lengths(nullptr, counts.records * sizeof(uint32_t));
  tokens.write_arrays(reinterpret_cast<Id*>(PyByteArray_AsString(ids.ptr())),
                      reinterpret_cast<uint32_t*>(PyBytes_AsString(lengths.ptr())), framing);
  return py::make_tuple(ids, lengths);
}

py::tuple arrays(const Tokens& tokens, const Framing& framing, size_t id_width) {
  if (id_width == sizeof(uint16_t)) return arrays_of<uint16_t>(tokens, framing);
  if (id_width == sizeof(uint64_t)) return arrays_of<uint64_t>(tokens, framing);
  return arrays_of<uint32_t>(tokens, framing);
}

py::object json_texts(const py::bytes& data, const std::vector<std::string>& path) {
  const std::string_view lines = data;  // Python ends its bytes with a zero.
  PyObject* texts = py::bytes(nullptr, lines.size() + kScanBytes).release().ptr();
  char* const start = PyBytes_AS_STRING(texts);
  const char* const end = with_vectors(
      [&](auto vectors) { return JsonLines<decltype(vectors)>(lines, path, start).read(); });
  if (_PyBytes_Resize(&texts, end ? end - start : 0)) throw py::error_already_set();
  const auto owned = py::reinterpret_steal<py::object>(texts);
  return end ? owned : py::none();
}

// Calls work(characters, length) with the type in which the string holds them.
template <typename Work>
auto with_characters(PyObject* text, const Work& work) {
  const auto length = static_cast<size_t>(PyUnicode_GET_LENGTH(text));
  return with_vectors([&](auto) {
    if (PyUnicode_KIND(text) == 1) return work(PyUnicode_1BYTE_DATA(text), length);
    if (PyUnicode_KIND(text) == 2) return work(PyUnicode_2BYTE_DATA(text), length);
    return work(PyUnicode_4BYTE_DATA(text), length);
  });
}

py::object joined_texts(const py::tuple& texts) {
  size_t size = texts.size();
  for (const py::handle text : texts) {
    // Asking for the length also makes a string of an old C extension ready to be read.
    const Py_ssize_t length = PyUnicode_Check(text.ptr()) ? PyUnicode_GetLength(text.ptr()) : -1;
    if (length < 0) return PyErr_Clear(), py::none();
    const std::optional<size_t> own =
        PyUnicode_IS_ASCII(text.ptr())
            ? static_cast<size_t>(length)
            : with_characters(text.ptr(), [](auto... all) { return utf8_size(all...); });
    if (!own) return py::none();
    size += *own;
  }
  py::bytes joined(nullptr, size);
  char* out = PyBytes_AS_STRING(joined.ptr());
  for (const py::handle text : texts) {
    out = PyUnicode_IS_ASCII(text.ptr())
              ? std::copy_n(static_cast<const char*>(PyUnicode_DATA(text.ptr())),
                            PyUnicode_GET_LENGTH(text.ptr()), out)
              : with_characters(text.ptr(), [out](auto... all) { return write_utf8(out, all...); });
    *out++ = kEndOfText;
  }
  return std::move(joined);
}

void bind_vectors(py::module_& module) {
  py::enum_<Vectors>(module, "Vectors")
      .value("Portable", Vectors::kPortable)
      .value("Avx2", Vectors::kAvx2)
      .value("Avx512", Vectors::kAvx512);
  module.def("use_vectors",
             [](Vectors wanted) { return chosen_vectors = std::min(wanted, widest_vectors()); });
}

void bind_steps(py::module_& module) {
  py::enum_<Behavior>(module, "Behavior")
      .value("Isolated", Behavior::kIsolated)
      .value("Removed", Behavior::kRemoved)
      .value("Contiguous", Behavior::kContiguous)
      .value("MergedWithPrevious", Behavior::kMergedWithPrevious)
      .value("MergedWithNext", Behavior::kMergedWithNext)
      .value("LeftToLibrary", Behavior::kLeftToLibrary);
  py::enum_<When>(module, "When")
      .value("Always", When::kAlways)
      .value("IfMissing", When::kIfMissing)
      .value("IfMissingFromRecord", When::kIfMissingFromRecord);
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def(py::init<std::vector<Program::Instruction>, uint32_t, std::vector<Program::Remover>,
                    char32_t>());

  py::class_<StepMaker>(module, "Step");
  module.def("cut_at_tokens", [](const LiteralIds& ids) {
    return step_maker<CutAtTokens>(std::make_shared<const Literals>(ids));
  });
  module.def("cut_at_spaces", &step_maker<CutAtSpaces, bool, std::string>, "drop"_a,
             "joiners"_a = "");
  module.def("split", &step_maker<Split, Pattern, Behavior, bool>, "pattern"_a, "behavior"_a,
             "invert"_a = false);
  module.def("prepend", &step_maker<Prepend, std::string, When>);
  module.def("replace", &step_maker<Replace, Pattern, std::string>);
  module.def("squeeze_spaces", &step_maker<SqueezeSpaces, bool>, "keep_leading"_a);
  module.def("spell_bytes", &step_maker<SpellBytes>);
  module.def("normalize_clusters",
             &step_maker<NormalizeClusters, LibraryNormalizer, NormalizeClusters::Flags>);
  module.def("map_as_tokenizers", [](std::string_view map, LibraryNormalizer normalize) {
    return step_maker<MapAsTokenizers>(std::make_shared<const CharacterMap>(map), normalize);
  });
  module.def("map_as_sentencepiece", [](std::string_view content, const py::object& verbatim) {
    const auto map = std::make_shared<const CharacterMap>(content);
    map->refuse_double_spaces();
    return step_maker<MapAsSentencePiece>(map,
                                          std::make_shared<const Literals>(literals_of(verbatim)));
  });
}

void bind_models(py::module_& module) {
  py::enum_<Alphabet>(module, "Alphabet")
      .value("Plain", Alphabet::kPlain)
      .value("MarkedSpaces", Alphabet::kMarkedSpaces)
      .value("Bytes", Alphabet::kBytes);
  py::enum_<Unknowns>(module, "Unknowns")
      .value("Dropped", Unknowns::kDropped)
      .value("OneEach", Unknowns::kOneEach)
      .value("Fused", Unknowns::kFused)
      .value("FusedAndSpelled", Unknowns::kFusedAndSpelled)
      .value("LeftToLibrary", Unknowns::kLeftToLibrary);

  py::class_<PendingTables>(module, "Tables")
      .def_static("of_json", &tables_of_json)
      .def_static("of_ranks", &tables_of_ranks)
      .def("wait", [](const PendingTables& pending) { pending.get(); })
      .def("piece",
           [](const PendingTables& pending, size_t id) {
             const PieceTable& pieces = pending.get()->pieces;
             return id < pieces.size() ? pieces.piece(id) : "";
           })
      .def("find", [](const PendingTables& pending, std::string_view piece) {
        const uint32_t id = pending.get()->pieces.find(piece);
        return id == kNoId ? std::nullopt : std::optional(id);
      });

  py::class_<Vocabulary, std::shared_ptr<Vocabulary>>(module, "Vocabulary")
      .def(py::init(&vocabulary_of_tables))
      .def(py::init([](const py::list& pieces, uint32_t unknown_id) {
        return std::make_shared<Vocabulary>(views_of(pieces), unknown_id);
      }))
      .def("__len__", &Vocabulary::size)
      .def("field", [](const Vocabulary& vocabulary, uint32_t id) {
        if (id >= vocabulary.size()) throw py::index_error();
        const std::string_view field = vocabulary.piece_spellings.field(id);
        return field.substr(0, field.size() - 1);
      });

  py::class_<Model, std::shared_ptr<Model>>(module, "Model");
  py::class_<UnigramModel, Model, std::shared_ptr<UnigramModel>>(module, "Unigram")
      .def(py::init(&unigram_model));
  py::class_<WordPieceModel, Model, std::shared_ptr<WordPieceModel>>(module, "WordPieces")
      .def(py::init([](const PendingTables& tables, Alphabet alphabet,
                       std::optional<uint32_t> unknown_id, std::optional<std::u32string> prefix,
                       size_t longest_word) {
        return std::make_shared<WordPieceModel>(*tables.get(), alphabet, unknown_id, prefix,
                                                longest_word);
      }));
  py::class_<BytePairModel, Model, std::shared_ptr<BytePairModel>>(module, "BytePairs")
      .def(py::init([](const PendingTables& tables, Alphabet alphabet, Unknowns unknowns,
                       uint32_t unknown_id, std::vector<std::optional<uint32_t>> byte_ids,
                       bool tries_whole_word, std::string prefix, std::string suffix) {
             return std::make_shared<BytePairModel>(
                 tables.get(), BytePairOptions{alphabet, tries_whole_word, prefix, suffix, byte_ids,
                                               unknowns, unknown_id});
           }),
           "tables"_a, "alphabet"_a, "unknowns"_a, "unknown_id"_a = 0, "byte_ids"_a = py::tuple(),
           "tries_whole_word"_a = false, "prefix"_a = "", "suffix"_a = "")
      .def("cut_at_spaces", [](const BytePairModel& model) -> std::vector<StepMaker> {
        const std::optional<std::string> joiners = model.space_joiners();
        if (!joiners) return {};
        return {step_maker<CutAtSpaces>(false, *joiners)};
      });
}

void bind_encoder(py::module_& module) {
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
      .def("arrays", &arrays);

  py::class_<Tokenizer, std::shared_ptr<Tokenizer>>(module, "Tokenizer")
      .def(py::init(&tokenizer_of));

  py::class_<Encoder>(module, "Encoder")
      .def(py::init<std::shared_ptr<Tokenizer>, size_t>())
      .def("encode", [](Encoder& encoder, const py::bytes& records, uint8_t terminator) {
        const std::string_view text = records;
        const py::gil_scoped_release released;
        return encoder.encode(text, static_cast<char>(terminator));
      });
}

}  // namespace

PYBIND11_MODULE(_kernel, module) {
  py::register_exception<Unsupported>(module, "Unsupported");
  py::register_exception<InvalidUtf8>(module, "InvalidUtf8");
  module.def("json_texts", &json_texts);
  module.def("joined_texts", &joined_texts);
  bind_vectors(module);
  bind_steps(module);
  bind_models(module);
  bind_encoder(module);
}
