"""A worker's part: runs each tokenizer on a chunk, and explains the records that differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, islice
from operator import ne

from tokenize_corpus.commands.compare.alignment import lines_by_word, words_of
from tokenize_corpus.commands.compare.causes import NORMALISATION, Explainer
from tokenize_corpus.commands.compare.findings import Difference, Probe
from tokenize_corpus.engine.loading import LoadedTokenizer
from tokenize_corpus.rows import Tokens
from tokenize_corpus.tokenizer.library import Library, occurring
from tokenize_corpus.util.records import END_OF_TEXT, Records
from tokenize_corpus.util.sums import Efficiency, Summable

EXAMPLES_KEPT = 20
_LONGEST_UNKNOWN = 40


@dataclass
class Disagreement(Summable):
    records: int = 0
    causes: Counter[str] = field(default_factory=Counter)


@dataclass
class Findings(Summable):
    """The counts for one chunk, or for many. Their size does not grow with the differences."""

    records: int = 0
    found: Disagreement = field(default_factory=Disagreement)
    # The differences that remain when the advised tokenizer takes the left one's place.
    advised: Disagreement = field(default_factory=Disagreement)
    # The number of chunks that hold each added token.
    tokens_seen: Counter[str] = field(default_factory=Counter)
    mended_by_nfkc: int = 0


@dataclass
class ChunkReport:
    findings: Findings
    # These two lists have an entry for each side.
    fits: list[Efficiency]
    unknowns: list[Counter[str]]
    # Each example comes with its record's place in the chunk.
    examples: list[tuple[int, Difference]]


class FirstExamples:
    """Admits the first few differences of each cause as examples, no two of them alike."""

    def __init__(self) -> None:
        self._seen: dict[str, set[tuple[tuple[str, ...], ...]]] = {}

    def admits(self, difference: Difference) -> bool:
        seen = self._seen.setdefault(difference.cause, set())
        key = difference.left, difference.right
        if len(seen) == EXAMPLES_KEPT or key in seen:
            return False
        seen.add(key)
        return True


@dataclass(frozen=True)
class Comparer:
    left: LoadedTokenizer
    right: LoadedTokenizer
    # There is no explainer if the vocabularies differ.
    explainer: Explainer | None
    # The left tokenizer, set to cut the text at `cuts`, which are the right one's added tokens.
    advised: LoadedTokenizer | None
    cuts: Sequence[str]
    measures_fit: bool

    @property
    def libraries(self) -> tuple[Library, Library]:
        return self.left.library, self.right.library

    def compare(self, records: Records) -> ChunkReport:
        sides = self.left, self.right
        tokens = [side.engine.encode(records) for side in sides]
        left, right = map(_lines, tokens)
        texts = records.data.split(records.terminator)[:-1]
        differing = list(compress(count(), map(ne, left, right)))
        causes: dict[int, set[str]] = {number: set() for number in differing}
        examples, first = [], FirstExamples()
        for number, difference in self._explained(self.left, texts, left, right, differing):
            if difference.cause not in causes[number] and first.admits(difference):
                examples.append((number, difference))
            causes[number].add(difference.cause)
        findings = Findings(len(texts), _tallied(causes))
        findings.tokens_seen = Counter(occurring(self.cuts, records.data.decode(errors="replace")))
        if self.explainer:
            unlike = (texts[n] for n in causes if NORMALISATION in causes[n])
            findings.mended_by_nfkc = sum(map(self.explainer.agree_after_nfkc, unlike))
        if self.advised and findings.tokens_seen:
            cut = _lines(self.advised.engine.encode(records))
            causes = {number: set() for number in compress(count(), map(ne, cut, right))}
            for number, difference in self._explained(self.advised, texts, cut, right, [*causes]):
                causes[number].add(difference.cause)
        findings.advised = _tallied(causes)
        words = sum(len(text.split()) for text in texts) if self.measures_fit else 0
        size, counts = len(records.data) - len(texts), [side.counts() for side in tokens]
        return ChunkReport(
            findings,
            [Efficiency(words, size, side.tokens, side.unknown_tokens) for side in counts],
            [self._unknowns(*pair, texts) for pair in zip(sides, tokens, strict=True)],
            examples,
        )

    def probe(self, name: str, text: str) -> Probe:
        left, right = (library.encode([text])[0].pieces for library in self.libraries)
        report = self.compare(Records(text.encode() + END_OF_TEXT, END_OF_TEXT))
        causes = tuple(sorted(report.findings.found.causes))
        return Probe(name=name, text=text, left=tuple(left), right=tuple(right), causes=causes)

    def _explained(
        self,
        first: LoadedTokenizer,
        texts: list[bytes],
        left: list[bytes],
        right: list[bytes],
        numbers: list[int],
    ) -> Iterator[tuple[int, Difference]]:
        if not self.explainer or not numbers:
            return
        words = [words_of(texts[number]) for number in numbers]
        # The fast engine takes no sample at the offset below: these records were sampled already.
        data = END_OF_TEXT.join([*chain.from_iterable(words), b""])
        each_alone = Records(data, END_OF_TEXT, (1 << 40) + 1)
        alone = [iter(_lines(side.engine.encode(each_alone))) for side in (first, self.right)]
        for number, record_words in zip(numbers, words, strict=True):
            a = lines_by_word(left[number], list(islice(alone[0], len(record_words))))
            b = lines_by_word(right[number], list(islice(alone[1], len(record_words))))
            if a is None or b is None:
                record_words, a, b = [texts[number]], [left[number]], [right[number]]
            in_record = left[number].count(b" ") + 1
            for word, *lines in compress(zip(record_words, a, b, strict=True), map(ne, a, b)):
                for difference in self.explainer.explain(word, lines[0], lines[1], in_record):
                    yield number, difference

    def _unknowns(self, side: LoadedTokenizer, tokens: Tokens, texts: list[bytes]) -> Counter[str]:
        unknowns: Counter[str] = Counter()
        if self.measures_fit and tokens.counts().unknown_tokens:
            field = b" %d " % (side.library.unknown_id or 0)
            for text, ids in zip(texts, tokens.id_lines().split(b"\n"), strict=False):
                if field in b" %b " % ids:
                    in_record = side.library.unknown_texts(text.decode())
                    unknowns.update(unknown[:_LONGEST_UNKNOWN] for unknown in in_record)
        return unknowns


def _lines(tokens: Tokens) -> list[bytes]:
    return tokens.piece_lines().split(b"\n")[:-1]


def _tallied(causes: dict[int, set[str]]) -> Disagreement:
    return Disagreement(len(causes), Counter(chain.from_iterable(causes.values())))
