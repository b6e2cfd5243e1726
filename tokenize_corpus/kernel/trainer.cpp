// The Python face of the BPE trainer; _trainer.pyi describes it. Its steps come from _kernel.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "trainer/merge_learner.h"
#include "trainer/word_counter.h"

namespace py = pybind11;
using namespace kernel;

namespace {

template <typename Cell>
void learn_with(Learned& learned, WordTable& words, Alphabet alphabet, size_t size,
                uint64_t least_count, const Report& report) {
  MergeLearner<Cell> learner(learned, size, report);
  learner.lay_out(words, CharacterIds(learned.tokens, alphabet));
  words.release();
  learner.learn(least_count);
}

auto learn(Words& words, Alphabet alphabet, std::vector<std::string> tokens, size_t size,
           uint64_t least_count, const Report& report) {
  Learned learned{std::move(tokens), {}};
  if (learned.tokens.size() < size) {
    const auto with_cells = size <= UINT16_MAX ? learn_with<uint16_t> : learn_with<uint32_t>;
    with_cells(learned, words.table, alphabet, size, least_count, report);
  }
  return std::pair(std::move(learned.tokens), std::move(learned.merges));
}

std::map<std::string, uint64_t> take_counts(Words& words, Alphabet alphabet) {
  std::map<std::string, uint64_t> counts;
  std::string spelled;
  words.table.for_each([&](std::string_view word, uint64_t count) {
    counts[std::string(spelled_in(alphabet, word, spelled))] += count;
  });
  words.table.release();
  return counts;
}

}  // namespace

PYBIND11_MODULE(_trainer, module) {
  const auto without_gil = py::call_guard<py::gil_scoped_release>();
  py::register_local_exception<Unsupported>(module, "Unsupported");
  py::register_local_exception<TooManyWords>(module, "TooManyWords");

  py::class_<Words, std::shared_ptr<Words>>(module, "Words")
      .def(py::init<size_t, size_t>())
      .def("__len__", [](const Words& words) { return words.table.size(); })
      .def("size_in_bytes", [](const Words& words) { return words.table.bytes(); })
      .def("take_counts", &take_counts)
      .def("characters", [](const Words& words,
                            Alphabet alphabet) { return count_characters(words.table, alphabet); })
      .def("learn", &learn, without_gil);

  py::class_<WordCounter>(module, "WordCounter")
      .def(py::init<const std::vector<StepMaker>&, std::shared_ptr<Words>>())
      .def("count",
           [](WordCounter& counter, const py::bytes& records, uint8_t terminator,
              const std::vector<uint64_t>& weights) {
             const std::string_view text = records;
             const py::gil_scoped_release released;
             counter.count(text, static_cast<char>(terminator), weights);
           })
      .def("hand_over", &WordCounter::hand_over, without_gil);
}
