"""`compare`, against the two libraries run directly."""

import codecs
import json
import os
import pty
import random
import re
import shlex
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from support import (
    ROOT,
    SYMBOLS,
    TIES,
    HfOracle,
    SpmOracle,
    edited_model,
    ids_of,
    only_message,
    page,
    prose,
    run,
    skip_outside_ci,
    wide_tokenizer,
)

from tokenize_corpus import InputError, TokenizerError, compare, export

ODD = [
    *(*TIES, *SYMBOLS, "<s>", "<unk>", "<mask>", "＜/s＞", "<new>", "<0x41>", "▁", "die", "日本語"),
    *("𓀀", "ﬁ", "½", "¨", "\u0323\u0302", "\u0301", "e\u0301", "\u1112\u1161\u11ab", "ｶﾞ"),
    *("か\u3099", "👩\u200d🔧", "❤\ufe0f", *"\x85\xa0\u200b\t\x0b\x1c\0\ufeff\u2028\u0600\r\n"),
    *[" "] * 25,
]


def awkward(count):
    generator = random.Random(6)
    return ["".join(generator.choices(ODD, k=generator.randint(0, 12))) for _ in range(count)]


def write(lines, name="in.txt"):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def hf_oracle(model, special):
    """transformers misreads some of these models, so the library runs the exported conversion."""
    export("oracle.json", to="hf", model=model, overwrite=True)
    return HfOracle("oracle.json", special)


@pytest.mark.parametrize("name", ["plain", "swiss", "bytes", "bpe", "bpe_symbols", "llama"])
def test_counts_equal_the_libraries_and_nearly_all_have_a_cause(name, work, models):
    model = models[name]
    texts, special = awkward(2000), ["<new>", "<medium>"]
    result = compare(iter(texts), model=model, special_token=special, chunk_size="9kB")
    spm = SpmOracle(model)
    hf = (
        hf_oracle(model, special)
        if name in ("bytes", "bpe", "bpe_symbols", "llama")
        else HfOracle(model, special)
    )
    pairs = [(spm(text)[1], hf(text)[1]) for text in texts]
    assert (result.records, result.differing) == (len(texts), sum(a != b for a, b in pairs))
    assert [side.tokens for side in result.sides] == [sum(len(p[n]) for p in pairs) for n in (0, 1)]
    assert (
        result.causes.get("other", 0) <= result.differing / 100 < sum(result.causes.values()) / 100
    )
    assert ("unknown characters" in result.causes) == (name == "bpe")
    for example in result.examples:
        assert pairs[example.line - 1][0] != pairs[example.line - 1][1]
    assert max(Counter(example.cause for example in result.examples).values()) == 20


@pytest.mark.slow
def test_the_table_in_the_manual(xlmr_model, models):
    def text_of(cell):
        return re.sub(
            r"\\[xu]\w{2}(?:(?<=\\u..)\w{2})?",
            lambda m: codecs.decode(m[0], "unicode_escape"),
            cell,
        )

    rows = re.findall(
        r"^\| ([a-z ]+) \| `(.*)` \| `(.*)` \| `(.*)` \|$", page("docs/compare.md"), re.M
    )
    assert len(rows) == 8
    for model, own in ((xlmr_model, rows[:6]), (models["swiss"], rows[6:])):
        texts = [text_of(row[1]) for row in own]
        result = compare(iter(texts), model=model, special_token="<medium>")
        assert {e.line: e.cause for e in result.examples} == dict(enumerate((r[0] for r in own), 1))
        for column, oracle in ((2, SpmOracle(model)), (3, HfOracle(model, ["<medium>"]))):
            assert [" ".join(oracle(t)[1]) for t in texts] == [text_of(row[column]) for row in own]


def test_exactly_the_decomposed_lines_are_listed(work, model):
    lines = ["한국어 문장", "がっこうへ行く", "plain", "ひらかな"]
    decomposed = [unicodedata.normalize("NFD", line) for line in lines]
    result = compare([write(lines), write(["", *decomposed], "nfd.txt")], model=model)
    assert (result.differing, result.causes) == (2, {"normalisation": 2})
    assert {(e.file, e.line) for e in result.examples} == {("nfd.txt", 2), ("nfd.txt", 3)}
    assert "U+304C against U+304B U+3099" in [example.evidence for example in result.examples]
    assert "2 of the 2 records" in result.advice[-1]


def test_the_extra_marker_after_an_added_token(work, models):
    model = models.train("de", user_defined_symbols=["<de>"])
    [example] = compare(iter(["a x<de>y b"]), model=model, special_token="<de>").examples
    assert (example.cause, example.text) == ("spacing around a special token", "x<de>y")
    assert (example.before[-1], example.left, example.right) == ("<de>", ("y",), ("▁y",))


def test_a_span_in_a_long_line_is_cut_down(work, models):
    padding = "die" * 500
    [example] = compare(iter([f"a {padding}<s>{padding} b"]), model=models["plain"]).examples
    assert "<s>" in example.text
    assert len(example.text) < 70
    assert max(map(len, (example.before, example.left, example.right, example.after))) <= 6


def test_a_difference_in_scores_is_no_tie(work, model):
    def edit(proto):
        next(piece for piece in proto.pieces if piece.piece == "▁die").score = -99

    other = edited_model(model, work / "other.model", edit)
    assert compare(iter(["die", "a"]), model=model, against=other).causes == {"other": 1}


@pytest.mark.parametrize(("name", "engine"), [("plain", "library"), ("swiss", "auto")])
def test_the_advice_holds_when_it_is_followed(name, work, models, engine):
    lines = [*prose(3, 300), "<s> <new>x"]
    special = ["<new>", "<year>"]
    options = {"model": models[name], "special_token": special, "engine": engine}
    result = compare(write(lines), **options)
    assert compare("in.txt", chunk_size=300, workers=3, **options) == result
    flags, rest = re.fullmatch(r"`(.*)` equals HF on (.*)", result.advice[0]).groups()
    run("--model", models[name], *shlex.split(flags), "--format", "ids", "in.txt", "out.txt")
    hf = HfOracle(models[name], special)
    left = sum(ids != hf(line)[0] for ids, line in zip(ids_of("out.txt"), lines, strict=True))
    assert left < result.differing
    assert rest.startswith(f"all but {left} record" if left else "every record")


def test_without_input_the_tokens_and_the_probes(models):
    model = models["swiss"]
    result = compare(model=model, special_token=["<medium>", "<new>"])
    spm, hf = SpmOracle(model), HfOracle(model, ["<medium>", "<new>"])
    medium, new, *_ = result.special_tokens
    assert (medium.ids, medium.kinds) == ((3, 4), ("user-defined", "added"))
    assert (new.ids, new.kinds) == ((None, hf("<new>")[0][0]), ("absent", "added"))
    assert [probe.name for probe in new.probes] == [
        "spaced",
        "glued",
        "doubled",
        "at the start",
        "at the end",
    ]
    for probe in (*result.probes, *medium.probes, *new.probes):
        assert (list(probe.left), list(probe.right)) == (spm(probe.text)[1], hf(probe.text)[1])
        assert bool(probe.causes) == (probe.left != probe.right)
    mapping = {
        entry.left + n: entry.right + n
        for entry in result.id_layout
        if entry.left is not None
        for n in range(entry.count)
    }
    pieces = map(spm.processor.id_to_piece, range(len(spm.processor)))
    assert mapping == dict(enumerate(map(hf.tokenizer.token_to_id, pieces)))


def test_two_vocabularies(work, model):
    words = wide_tokenizer("words.json", {"w0": 0, "die": 1})
    inputs = [write(["die die", "die xlll"], "a.txt"), write(["𓀀 xlll xlll"], "b.txt")]
    result = compare(inputs, model=model, against=words)
    assert (result.same_vocabulary, result.causes, result.differing) == (False, {}, 3)
    first, second = result.sides
    assert [
        (f.file, f.tokens_per_word, f.bytes_per_token, f.unknown_rate) for f in second.inputs
    ] == [
        ("a.txt", 1, 15 / 4, 1 / 4),
        ("b.txt", 1, 14 / 3, 1),
    ]
    assert first.inputs[1].tokens == len(SpmOracle(model)("𓀀 xlll xlll")[0])
    assert (first.unknowns, list(second.unknowns.items())) == ({"𓀀": 1}, [("xlll", 3), ("𓀀", 1)])
    assert (
        "tokens/word"
        in run("compare", "--model", model, "--against", words, *inputs).stdout.decode()
    )
    with pytest.raises(TokenizerError, match="--against"):
        compare(inputs, model=words)


def test_check_json_and_bad_input(work, model, refused):
    arguments = ["compare", "--model", model, "--check"]
    assert "0 of 1 records differ" in run(*arguments, write(["die"])).stdout.decode()
    report = json.loads(run(*arguments, "--json", write(["die", "<s>"]), status=1).stdout)
    assert (report["records"], report["differing"]) == (2, 1)
    assert report["causes"] == {"special token spelled out": 1}
    Path("bad.txt").write_bytes(b"\xff\n<s>\n")
    assert "bad.txt, line 1: invalid UTF-8" in only_message(
        run(*arguments, "bad.txt", status=1).stderr
    )
    result = compare("bad.txt", model=model, on_error="skip", html="page.html")
    assert (result.bad_records, result.examples[0].line) == (1, 2)
    compare("in.txt", model=model, html="page.html")
    refused(lambda: compare("in.txt", model=model, html="bad.txt"), "not written by this tool")
    refused(lambda: compare("in.txt", model=model, html="in.txt", overwrite=True), "would destroy")
    Path("in.jsonl").write_text('{"body": "a"}\n')
    with pytest.raises(InputError, match="no record has any text"):
        compare("in.jsonl", model=model, on_error="skip")


def test_only_our_own_colours_reach_a_terminal(work, models):
    name = write(["\x1b[2J<s>\x1b]0;x\x07\u202e"], "\x1b[1m.txt")
    reader, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": ""}
    run("compare", "--model", models["identity"], name, stdout=terminal, env=environment)
    os.close(terminal)
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    assert "\x1b[36m" in shown
    assert "\\x1b[1m.txt, line 1: \\x1b[2J<s>\\x1b]0;x\\x07\\u202e" in shown
    assert re.sub(r"\x1b\[(0|1|2|33|36)m|\r\n", "", shown).isprintable()
    assert "\x1b" not in run("compare", "--model", models["identity"], name).stdout.decode()


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("chromium is not on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


def test_the_page_in_a_browser(work, models, browser):
    markup = "<img/src=x/onerror=alert(1)></style><s>&amp;"
    lines = [*(ROOT / "examples/awkward.txt").read_text().split("\n"), markup]
    options = {"model": models["swiss"], "special_token": ["<medium>", "<script>"]}
    result = compare(write(lines, "<i>.txt"), html="page.html", **options)
    tab, requests = browser.new_page(viewport={"width": 420, "height": 800}), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(Path("page.html").absolute().as_uri())
    assert len(requests) == 1
    assert tab.locator("img, script, s, i").count() == 0
    assert markup in tab.locator(".source").all_inner_texts()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 420
    assert tab.locator("article:visible").count() == len(result.examples)
    for cause, count in result.causes.items():
        row = tab.locator("label", has_text=cause)
        row.click()
        assert row.locator(".figure").inner_text() == str(count)
        titles = tab.locator("article:visible h3").all_inner_texts()
        assert len(titles) == sum(example.cause == cause for example in result.examples)
        assert all(title.startswith(cause) for title in titles)
    tab.locator("label", has_text="any cause").click()
    tab.set_viewport_size({"width": 1200, "height": 800})
    card = tab.locator("article", has_text="נפתח").first
    left, right = (
        [chip.bounding_box()["x"] for chip in row.locator(".chip").all()]
        for row in card.locator("tr").all()
    )
    assert (left, right) == (sorted(left), sorted(right))  # In token order, whatever the script.
    assert left[0] == right[0]
