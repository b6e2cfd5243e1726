"""An option is one declaration. A wrong value is a usage error, and never a misreading."""

import inspect
from functools import partial

import options_page
import pytest

import tokenize_corpus
from tokenize_corpus import UsageError, encode
from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.main import COMMANDS, command_named
from tokenize_corpus.options.base import Option, option, takes
from tokenize_corpus.options.checks import size
from tokenize_corpus.options.settings import Settings


def test_one_declaration_gives_the_flag_the_keyword_the_check_and_the_setting():
    class Extended(Settings):
        page_size: Option[int | str, int] = option(
            size, "SIZE", "The size of a page.", default="1kB", recorded=True
        )

    function, seen = takes(Extended)(lambda options: options), []
    flags = command(Extended, "[INPUT...]")(lambda _, given, __: seen.append(function(**given)))
    flags.main(["--page-size", "2KiB"], standalone_mode=False)
    assert seen == [function(page_size=2048)] != [function()]
    with pytest.raises(UsageError, match="--page-size big: not a size"):
        function(page_size="big")
    recorded = Extended.of(seen[0]).recorded()
    assert recorded["page_size"] == Extended.from_recorded(recorded).page_size == 2048
    assert "page_size" not in Extended.of(function()).recorded()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_a_keyword(name):
    flags = {flag.opts[0] for flag in command_named(name).params[1:]}
    keywords = inspect.signature(getattr(tokenize_corpus, name)).parameters
    only_display = {"--quiet", "--debug", "--json", "--check", "--version"}
    assert flags - {f"--{keyword.replace('_', '-')}" for keyword in keywords} <= only_display


def test_the_manuals_page_of_options_is_current():
    assert options_page.PAGE.read_text() == options_page.content(), "run: make format"


@pytest.mark.parametrize("inputs", [None, 7, {"de": ["eins"]}, b"in.txt", [None], ["in.txt", 7]])
def test_inputs_of_another_kind(inputs, corpus, model, refused):
    refused(partial(encode, inputs, "out.txt", model=model), "(?i)input")


@pytest.mark.parametrize(
    "wrong",
    [{"output": None}, {"model": None}, {"workers": 1.5}, {"workers": "two"}, {"shard_size": None}],
    ids=str,
)
def test_options_of_another_kind(wrong, corpus, model, refused):
    options = {"output": "out", "model": model, "format": "bin"} | wrong
    refused(partial(encode, "in.txt", **options), "(?i)" + next(iter(wrong)).replace("_", "-"))
