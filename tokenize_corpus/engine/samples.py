"""The texts on which the fast engine is compared with the library."""

from collections.abc import Iterator
from typing import NamedTuple

from tokenize_corpus.engine.rules import Rules
from tokenize_corpus.util.records import Records

# On average this many bytes are checked in every stride: 0.02% of the input. That takes
# tokenizers about a tenth of the time that the kernel needs for all of it.
_STRIDE = 1 << 18
_BYTES_PER_STRIDE = 48
# There are more points near the start, so that a small input is checked too.
_EARLY_POINTS = [0, *(1 << power for power in range(5, 18))]
_LONGEST_EARLY = 1 << 15
# The libraries need hundreds of bytes of memory for each byte of a record.
_LONGEST = 1 << 17

_AWKWARD = (
    "",
    "  Grüezi  mitenand!\t(2020) ",
    "Vie\u0323\u0302t e\u0301 \u0301a \u1112\u1161\u11ab ｶﾞ ﬁ™ ½ ¨a ＜/s＞",
    "a\u00a0b\u200bc\u200dd\u0085e\x0bf\x00g\ufeffh\r\ni\u2028j",
    "a𓀀𓀁b 𓀂 <unk>𓀀 <s> </s><mask> <0x41>",
    "I've  12 345 cats,\n\n  don't\t 'll ²3 ",
    "▁a b▁c ▁▁d ▁",
    "日本語の文章には、空白がありません。" * 3,
)
_TIES = "xlll 0000 1111111 ..... ----- wwww aaaaa ***** ===== 99999 ((( !!!!!"
_PIECES_PROBED = 1000
_MOST_LITERALS = 20


class Sample(NamedTuple):
    start: int
    text: str
    # This is False if `text` is only the head of a very long record.
    whole: bool


def sample_of(records: Records) -> Iterator[Sample]:
    """Yield the records that cover fixed offsets of the input.

    A long record is likelier to cover a point, and costs more to check, so it is skipped more
    often.
    """
    data, terminator, offset = records.data, records.terminator, records.offset
    regular = range(-(-max(offset, 1) // _STRIDE) * _STRIDE, offset + len(data), _STRIDE)
    early = [point for point in _EARLY_POINTS if offset <= point < offset + len(data)]
    start = 0
    end = -1
    taken = False
    for point in (*early, *regular):
        if point - offset > end:
            start = data.rfind(terminator, 0, point - offset) + 1
            end = data.index(terminator, point - offset)
            taken = False
        if not taken and _is_due(point, end - start):
            taken = True
            head = data[start : min(end, start + _LONGEST)]
            yield Sample(start, head.decode(errors="ignore"), whole=len(head) == end - start)


def _is_due(point: int, length: int) -> bool:
    if point < _STRIDE:
        return point == 0 or length <= _LONGEST_EARLY
    return point // _STRIDE % (length // _BYTES_PER_STRIDE + 1) == 0


def probes_for(rules: Rules) -> list[str]:
    """Return the self-test's texts: awkward Unicode, the tokenizer's own tokens, and ties."""
    literals = rules.literals[-_MOST_LITERALS:]
    ids = range(len(rules.vocabulary))
    pieces = map(rules.vocabulary.field, ids[:: len(ids) // _PIECES_PROBED + 1])
    # Ties are likeliest in runs of the model's commonest characters.
    commonest = map(rules.vocabulary.field, ids[:_PIECES_PROBED])
    letters = [piece for piece in commonest if len(piece) == 1][:30]
    ties = " ".join([_TIES, *(f"x{letter * 3} {letter * 5}" for letter in letters)])
    probes = [
        *_AWKWARD,
        *(f"{token}a {token} b{token}{token}c {token}" for token in literals),
        "".join(pieces).replace("▁", " "),
        ties,
    ]
    # This text is long enough for SentencePiece to reset its running score.
    if rules.has_running_score:
        probes.append(f"{ties} {'𓀀' * 300} ".replace("▁", " ") * 20)
    return probes
