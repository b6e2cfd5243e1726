import pytest

from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.checks import size
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.pipeline.parts import Processed, parts_of
from tokenize_corpus.run.pipeline.tally import Tally


def _texts(records):
    texts = records.texts()
    return Processed(texts, Counts(records=len(texts)))


@pytest.fixture
def texts_in():
    """The texts that reach an engine. With no model and no output, it suits a long sweep."""

    def texts_in(named, chunk_size="1MB", **keywords):
        options = InputOptions(**keywords)
        inputs = inputs_named(options, named).inputs
        plan = Plan(inputs, read_options(options, inputs), size("--chunk-size", chunk_size))
        tally, texts = Tally(inputs), []
        with parts_of(plan, _texts, tally, workers=1) as parts:
            for part in parts:
                tally.add(part)
                texts += part.rendered
        return texts

    return texts_in
