"""The arguments of `mix`, and what it prints."""

import json
import re
from inspect import signature

import numpy as np
import pytest
from mixes import rows_in, tokens_in
from support import only_message, page, run

import tokenize_corpus
from tokenize_corpus.cli.main import COMMANDS, command_named
from tokenize_corpus.cli.mix import mix_command
from tokenize_corpus.commands.mix.job import labelled
from tokenize_corpus.options.checks import token_count


def printed(capfd, line):
    mix_command.main([*line.split(" "), "--workers", "1"], standalone_mode=False)
    return capfd.readouterr()


def test_the_plan_and_the_summary_show_what_was_asked_and_got(web, code, capfd):
    line = "w=web code --weight w=3 --weight code=1 --max-tokens 12k --split valid=0.05 out/"
    plan = printed(capfd, f"{line} --min-length 9 --dry-run").out
    assert re.search(r"source +tokens +dropped +held out +asked +got +taken +epochs\n", plan)
    assert re.search(r"source +documents +short\n +w +900 ", plan)
    assert re.search(rf"\n  w +{tokens_in(web):,} .* 75.00% +7[45]\.\d\d% ", plan)
    assert "nothing was written" in plan and "kB is needed" in plan
    planned = json.loads(printed(capfd, f"{line} --dry-run --json").out)
    summary = printed(capfd, line).err
    assert summary.startswith("wrote out/\n") and "--valid-data-path" in summary
    assert f" {planned['tokens']:,} tokens of {len(rows_in('out/train')):,} documents" in summary
    done = json.loads(printed(capfd, f"{line} --json").out)
    assert done["sources"] == planned["sources"] and done["up_to_date"]
    assert printed(capfd, f"{line} --quiet") == ("", "")
    assert printed(capfd, "train=web named").err.count("\n  train ") == 1
    assert "are padding (" in printed(capfd, "web --pack 1000 --pack-mode best-fit packed").err
    assert "share of the scatter stage" in printed(capfd, "web code --task 0/2 shared").err


def test_a_refusal_is_one_line_in_which_a_label_stays_text(web):
    stderr = run("mix", "web", "--weight", "\x1b[2J=1", "out", status=2).stderr
    assert only_message(stderr).startswith(r"error: --weight \x1b[2J: no source has that label")


def test_every_option_is_a_keyword():
    options = {option.opts[0].lstrip("-").replace("-", "_") for option in mix_command.params} - {
        "paths",
        "json",
        "quiet",
        "debug",
    }
    keywords = signature(tokenize_corpus.mix).parameters.keys() - {"sources", "output", "progress"}
    assert options == keywords


def test_counts_and_labels(work):
    given = ["7", "2k", "1.5M", "10B", "10t", "1_000", 3e9, 1e16, np.int64(5)]
    right = [7, 2000, 1_500_000, 10**10, 10**13, 1000, 3 * 10**9, 10**16, 5]
    assert [token_count("--max-tokens", count) for count in given] == right
    (work / "lang=en").mkdir()
    names = ["tok/web/", "a=tok/b", "c.bin", "d.txt.gz", "e/.manifest.json", "lang=en", "s3://b/f/"]
    assert [each.label for each in labelled(names)] == ["web", "a", "c", "d", "e", "lang=en", "f"]
    assert labelled({"a": ["x=1", work]}) == [("a", "x=1", True), ("a", str(work), True)]


BAD_OPTIONS = [
    ({"sources": []}, "no source was given"),
    ({"sources": None}, "cannot be a SOURCE"),
    ({"weight": "wbe=1"}, "no source has that label. Use one of: web, code"),
    ({"weight": "web=1"}, "only some sources, and not for code"),
    ({"weight": ["web=1", "code=1", "web=2"]}, "given twice"),
    ({"weight": {"web": 0, "code": 0}}, "every --weight is 0"),
    *(({"weight": text}, "give LABEL=W") for text in ("web", "web=-1", "web=nan", "web=inf", 0.5)),
    ({"weight": {"web": 1, "code": 1}, "alpha": 0}, "both set the shares"),
    ({"alpha": -1}, "--alpha -1"),
    ({"seed": -1}, "--seed -1"),
    ({"max_epochs": 0}, "--max-epochs 0"),
    *(({"max_tokens": count}, "not a number of tokens") for count in (0, "1.5", "10GB", "9e99")),
    ({"split": "../up=0.1"}, "becomes a folder's"),
    ({"split": "Train=0.1"}, "has a split of that name"),
    ({"split": ["a=0.1", "a=0.2"]}, "has a split of that name"),
    ({"split": "a=0"}, "would be empty"),
    ({"split": {"a": 0.7, "b": 0.3}}, "training split empty"),
    ({"split": "a=0.1", "output": "o.bin"}, "is one file"),
    ({"min_length": 9, "max_length": 8}, "is above --max-length"),
    ({"min_length": 900}, "no document is left"),
    ({"eos": True, "no_eos": True}, "does not go with"),
    ({"max_length": 1}, "leaves no room beside"),
    ({"overflow": "drop"}, "Pass --max-length"),
    ({"overflow": "cut", "max_length": 9}, "no such choice"),
    ({"pack_mode": "best-fit"}, "Pass --pack N"),
    ({"pack_tail": "pad"}, "Pass --pack N"),
    ({"pack": 8, "pack_mode": "best-fit", "pack_tail": "drop"}, "Leave out --pack-tail"),
    ({"format": "pieces"}, "cannot be written as pieces"),
    ({"format": "bin", "output": "-"}, "cannot be written to a stream"),
    ({"eos_token": "</s>"}, "Pass --model too"),
    ({"eos_token": "</s>", "model": "words.json"}, "no SOURCE is such"),
    ({"shard_tokens": 1, "alpha": 1, "max_epochs": 99}, "a mix can have 1,000,000"),
]


def test_bad_options_are_refused_before_any_work(mix, web, code, refused):
    for options, message in BAD_OPTIONS:
        refused(mix, message, **{"sources": ["web", "code"], "output": "out"} | options)


def test_the_suffix_of_output_chooses_the_format(mix, code, refused):
    assert mix("code", "a.parquet").trainer_line.startswith("datasets.")
    refused(mix, "several formats", sources="a.parquet", output="b.bin")


def test_a_file_that_llmc_cannot_count_is_refused_before_any_work(mix, code):
    with pytest.raises(tokenize_corpus.OutputError, match=r"more than llm.c's header can count"):
        mix("code", "b.bin", format="llmc", max_tokens="2.2B", max_epochs=300_000)


def test_the_examples_in_the_manual(demo_files, capfd):
    text = page("docs/mixing.md")
    for line in re.findall(r"^    tokenize-corpus (.*)", text, re.MULTILINE):
        words = line.split()
        name = words.pop(0) if words[0] in COMMANDS else "encode"
        command_named(name).main(words, standalone_mode=False)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    shown, said = capfd.readouterr()
    assert "matches its manifest and its sources" in said and "run2/valid/part-00000" in shown
