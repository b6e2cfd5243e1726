"""One run of `compare`: adds up what the workers find, and makes the report."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tokenize_corpus.commands.compare.alignment import id_ranges
from tokenize_corpus.commands.compare.causes import NORMALISATION, TIE
from tokenize_corpus.commands.compare.chunks import (
    ChunkReport,
    Comparer,
    Disagreement,
    Findings,
    FirstExamples,
)
from tokenize_corpus.commands.compare.findings import (
    CompareResult,
    Example,
    Fit,
    SideReport,
    SpecialToken,
)
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.pipeline.parts import Processed, tallied_parts
from tokenize_corpus.run.pipeline.tally import Part, Tally
from tokenize_corpus.run.results import OnProgress, ReadResult
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.records import Records
from tokenize_corpus.util.sums import Efficiency

PROBES = {
    "plain text": "Hello, world 2020!",
    "control token": "was <s>9</s> now",
    "full-width control token": "＜/s＞",
    "decomposed accents": "Vie\u0323\u0302t",
    "Hangul as jamo": "\u1112\u1161\u11ab",
    "half-width kana": "ｶﾞ",
    "ligature, full width": "ﬁ Ａ",
    "runs of spaces": "  a \t b ",
    "next line": "a\u0085b",
    "zero-width space": "a\u200bb",
    "unknown characters": "a𓀀𓀁b",
    "repeats": "a b c xlll",
}
_PLACES = {
    "spaced": "a {0} b",
    "glued": "a{0}b",
    "doubled": "a {0}{0} b",
    "at the start": "{0} a",
    "at the end": "a {0}",
}
_UNKNOWNS_COUNTED = 50_000
_UNKNOWNS_REPORTED = 50
_OWN_TOKENS_SHOWN = 8


@dataclass
class CompareJob:
    comparer: Comparer
    options: tuple[TokenizerOptions, TokenizerOptions]
    plan: Plan
    shows_probes: bool

    def __post_init__(self) -> None:
        self._tally = Tally(self.plan.inputs)
        self._findings = Findings()
        self._fits = [[Efficiency()] * len(self.plan.inputs) for _ in self.options]
        self._unknowns: list[Counter[str]] = [Counter() for _ in self.options]
        self._examples: list[Example] = []
        self._first_examples = FirstExamples()

    def run(self, workers: int, progress: OnProgress | None, warnings: list[str]) -> CompareResult:
        with tallied_parts(self.plan, self._process, self._tally, workers, progress) as parts:
            for part in parts:
                self._add(part)
        if problem := self._tally.no_text_problem():
            raise InputError(problem)
        empty = [] if self._findings.records else ["there was no record to compare."]
        return self._result(self._tally.result(*empty, *warnings))

    def _process(self, records: Records) -> Processed:
        report = self.comparer.compare(records)
        counts = Counts(report.findings.records, report.fits[0].tokens)
        return Processed(report, counts, [number for number, _ in report.examples])

    def _add(self, part: Part) -> None:
        report: ChunkReport = part.rendered
        index = part.end.input
        assert part.origins
        for (_, difference), line in zip(report.examples, part.origins.lines, strict=True):
            if self._first_examples.admits(difference):
                number = self._tally.inputs[index].lines - part.lines + line + 1
                name = self.plan.inputs[index].name
                self._examples.append(Example(**asdict(difference), file=name, line=number))
        self._findings += report.findings
        for side, unknowns in enumerate(self._unknowns):
            self._fits[side][index] += report.fits[side]
            unknowns.update(report.unknowns[side])
            if len(unknowns) > 2 * _UNKNOWNS_COUNTED:
                self._unknowns[side] = Counter(dict(unknowns.most_common(_UNKNOWNS_COUNTED)))

    def _result(self, reading: ReadResult) -> CompareResult:
        comparer, findings = self.comparer, self._findings
        ranked = sorted(findings.found.causes.items(), key=lambda item: (-item[1], item[0]))
        order = [cause for cause, _ in ranked]
        probes = PROBES.items() if self.shows_probes else ()
        return CompareResult(
            records=findings.records,
            differing=findings.found.records,
            causes=dict(ranked),
            same_vocabulary=comparer.explainer is not None,
            sides=(self._side(0), self._side(1)),
            id_layout=id_ranges(*comparer.libraries) if comparer.explainer else (),
            examples=tuple(sorted(self._examples, key=lambda example: order.index(example.cause))),
            special_tokens=self._special_tokens(),
            probes=tuple(comparer.probe(name, text) for name, text in probes),
            advice=_advice(comparer, findings, self.options[1].special_tokens),
            **vars(reading),
        )

    def _special_tokens(self) -> tuple[SpecialToken, ...]:
        """Probe the given tokens, the model's symbols, and its other tokens that the text has."""
        comparer, given = self.comparer, self.options[1].special_tokens
        seen = (t for t in comparer.cuts if self.shows_probes or t in self._findings.tokens_seen)
        own = dict.fromkeys([*comparer.left.library.uncut_symbols, *seen])
        shown = [*given, *[token for token in own if token not in given][:_OWN_TOKENS_SHOWN]]
        kinds = [library.special_kinds() for library in comparer.libraries]
        tables = []
        for token in shown:
            ids = tuple(library.token_id(token) for library in comparer.libraries)
            others = ("absent" if number is None else "ordinary" for number in ids)
            sides = tuple(side.get(token, other) for side, other in zip(kinds, others, strict=True))
            probes = tuple(comparer.probe(n, text.format(token)) for n, text in _PLACES.items())
            tables.append(SpecialToken(token=token, ids=ids, kinds=sides, probes=probes))
        return tuple(tables)

    def _side(self, side: int) -> SideReport:
        comparer = self.comparer
        encoder, fits = (comparer.left, comparer.right)[side], self._fits[side]
        total, by_input = sum(fits, Efficiency()), zip(self.plan.inputs, fits, strict=True)
        return SideReport(
            label="AB"[side] if comparer.measures_fit else encoder.library.backend,
            model=self.options[side].model,
            backend=encoder.library.backend,
            engine=encoder.engine.name,
            vocab_size=encoder.library.id_count(),
            tokens=total.tokens,
            unknown_tokens=total.unknown_tokens,
            inputs=tuple(
                Fit(file=source.name, tokens=fit.tokens, **fit.rates())
                for source, fit in (by_input if comparer.measures_fit else ())
            ),
            unknowns=dict(self._unknowns[side].most_common(_UNKNOWNS_REPORTED)),
        )


def _advice(comparer: Comparer, findings: Findings, given: Sequence[str]) -> tuple[str, ...]:
    """Say what to do about the differences. Every figure was counted on the corpus."""
    advice = []
    if comparer.advised and findings.records:
        library, hf = comparer.advised.library, comparer.right
        # A token that the corpus lacks changes nothing, unless it needs an id.
        tokens = dict.fromkeys([*given, *(t for t in comparer.cuts if t in findings.tokens_seen)])
        flags = ["--backend", "spm", "--id-layout", str(library.id_layout)]
        flags += (part for token in tokens for part in ("--special-token", token))
        same_ids = library.vocabulary() == hf.library.vocabulary()
        what = "HF" if same_ids else "HF's pieces, though not its ids,"
        advice.append(f"`{shlex.join(flags)}` equals {what} on {_extent(findings.advised)}.")
        if findings.advised.records:
            controls = (findings.tokens_seen.keys() & hf.library.control_tokens) - set(given)
            exact = "--backend hf" + " --match-specials" * bool(controls)
            advice.append(f"For exactly HF's tokens, use `{exact}` ({hf.engine.name} engine).")
    if findings.mended_by_nfkc:
        advice.append(
            f"Put in Unicode NFKC first, {findings.mended_by_nfkc:,} of the "
            f"{findings.found.causes[NORMALISATION]:,} records that are normalised differently "
            "are normalised alike."
        )
    return tuple(advice)


def _extent(rest: Disagreement) -> str:
    if not rest.records:
        return "every record"
    extent = f"all but {rest.records:,} record{'s' * (rest.records > 1)}"
    if set(rest.causes) == {TIE}:
        return f"{extent}, all ties"
    causes = ", ".join(f"{cause}: {count:,}" for cause, count in rest.causes.most_common())
    return f"{extent} ({causes})" if causes else extent
