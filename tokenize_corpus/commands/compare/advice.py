"""What to do about the differences. Every figure here was counted on the corpus."""

import shlex
from collections.abc import Sequence

from tokenize_corpus.commands.compare.causes import NORMALISATION, TIE
from tokenize_corpus.commands.compare.chunks import Comparer, Disagreement, Findings


def advice_for(comparer: Comparer, findings: Findings, given: Sequence[str]) -> tuple[str, ...]:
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
            advice.append(f"For exactly HF's tokens, use `--backend hf` ({hf.engine.name} engine).")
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
