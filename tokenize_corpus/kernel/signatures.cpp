// The module _signatures, with which `mix` removes copies and benchmark text.
// _signatures.pyi describes what it offers.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "signatures/stages.h"

namespace py = pybind11;

namespace signatures {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

void require(bool holds) {
  if (!holds) throw std::invalid_argument("the arrays do not fit one another");
}

template <typename... Vectors>
py::tuple arrays_of(const Vectors&... values) {
  return py::make_tuple(Array<typename Vectors::value_type>(values.size(), values.data())...);
}

std::vector<Document> documents_in(const Array<uint32_t>& ids, const Array<int64_t>& starts,
                                   const Array<int64_t>& stops) {
  require(starts.size() == stops.size());
  std::vector<Document> documents;
  for (py::ssize_t at = 0, count = starts.size(), size = ids.size(); at < count; ++at) {
    const int64_t start = starts.data()[at], stop = stops.data()[at];
    require(0 <= start && start <= stop && stop <= size);
    documents.push_back({ids.data() + start, static_cast<size_t>(stop - start)});
  }
  return documents;
}

py::tuple sign(Signer& signer, const Array<uint32_t>& ids, const Array<int64_t>& starts,
               const Array<int64_t>& stops, const Array<uint64_t>& ranks) {
  require(ranks.size() == starts.size());
  Entries entries;
  const uint64_t* rank = ranks.data();
  for (const Document& each : documents_in(ids, starts, stops)) signer.sign(each, *rank++, entries);
  return arrays_of(entries.keys, entries.ranks, entries.lengths, entries.words);
}

py::tuple match(const Array<uint64_t>& keys, const Array<uint64_t>& ranks,
                const Array<int64_t>& lengths, const Array<uint32_t>& words, double similarity) {
  require(keys.size() == ranks.size() && keys.size() == lengths.size());
  Matcher matcher(similarity);
  Pairs pairs;
  constexpr size_t kKinds[] = {kItemWords, kHashWords, kBandWords};
  std::vector<Member> groups[3];
  const size_t word_count = words.size();
  for (size_t at = 0, count = keys.size(), offset = 0; at < count; ++at) {
    const size_t kind = std::find(kKinds, kKinds + 3, lengths.data()[at]) - kKinds;
    require(kind < 3 && offset + kKinds[kind] <= word_count);
    groups[kind].push_back({ranks.data()[at], 0, words.data() + offset});
    offset += kKinds[kind];
    if (at + 1 < count && keys.data()[at + 1] == keys.data()[at]) continue;
    for (size_t each = 0; each < 3; ++each) {
      matcher.match(groups[each], kKinds[each], pairs);
      groups[each].clear();
    }
  }
  return arrays_of(pairs.ranks, pairs.partners, pairs.reasons);
}

py::tuple decide(Decider& decider, const Array<uint64_t>& ranks, const Array<uint64_t>& partners,
                 const Array<uint8_t>& reasons) {
  require(ranks.size() == partners.size() && ranks.size() == reasons.size() && decider.documents());
  Pairs removed;
  std::vector<Decider::Cause> causes;
  for (size_t at = 0, count = ranks.size(); at < count; ++at) {
    causes.emplace_back(reasons.data()[at], partners.data()[at]);
    if (at + 1 < count && ranks.data()[at + 1] == ranks.data()[at]) continue;
    decider.decide(ranks.data()[at], causes, removed);
    causes.clear();
  }
  return arrays_of(removed.ranks, removed.partners, removed.reasons);
}

Array<uint8_t> reasons(const Decider& decider, uint64_t first, uint64_t count) {
  require(first <= decider.documents() && count <= decider.documents() - first);
  Array<uint8_t> result(count);
  uint8_t* next = result.mutable_data();
  for (uint64_t at = first; at < first + count; ++at) *next++ = decider.reason_of(at);
  return result;
}

}  // namespace
}  // namespace signatures

PYBIND11_MODULE(_signatures, module) {
  using namespace signatures;
  module.attr("SHORTEST_ITEM") = kShortestItem;
  py::class_<Benchmarks, std::shared_ptr<Benchmarks>>(module, "Benchmarks")
      .def(py::init([](const Array<uint32_t>& ids, const Array<int64_t>& starts,
                       const Array<int64_t>& stops) {
        return std::make_shared<Benchmarks>(documents_in(ids, starts, stops));
      }));
  py::class_<Signer>(module, "Signer")
      .def(py::init<bool, std::optional<double>, std::shared_ptr<Benchmarks>, uint64_t>())
      .def("sign", &sign);
  module.def("match", &match);
  py::class_<Decider>(module, "Decider")
      .def(py::init<uint64_t>())
      .def("decide", &decide)
      .def("reasons", &reasons)
      .def("most_matched", &Decider::most_matched);
}
