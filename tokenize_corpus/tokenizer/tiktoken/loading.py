"""Builds a Definition from an encoding's name, a ranks file or a tekken.json, and checks it."""

import hashlib
from codecs import BOM_UTF8
from dataclasses import replace

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.model_files import ModelFiles, read_model_file
from tokenize_corpus.tokenizer.tiktoken.definition import Definition
from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES
from tokenize_corpus.tokenizer.tiktoken.patterns import check_pattern
from tokenize_corpus.tokenizer.tiktoken.ranks_file import read_ranks_file
from tokenize_corpus.tokenizer.tiktoken.recognition import is_json
from tokenize_corpus.tokenizer.tiktoken.tekken import read_tekken
from tokenize_corpus.util.errors import TokenizerError, UsageError


def load_definition(files: ModelFiles, options: TokenizerOptions) -> Definition:
    if files.encoding:
        options.refuse_pattern()
        return files.encoding.fetch()
    if not (path := files.tiktoken):
        raise TokenizerError(
            f"--backend tiktoken needs a ranks file, a tekken.json or an encoding's name, and "
            f"{options.model} is none of these. Give one to --model, or leave out --backend."
        )
    content = read_model_file(path)
    text, warnings = content.removeprefix(BOM_UTF8), []
    if is_json(text):
        options.refuse_pattern()
        definition = read_tekken(path, text)
        warnings = check_pattern(definition.pattern, f"the pattern in {path}", TokenizerError)
    else:
        definition = read_ranks_file(path, text, options.pattern)
        if options.pattern not in FAMILIES:
            warnings = check_pattern(definition.pattern, "--pattern", UsageError)
    sha256 = hashlib.sha256(content).hexdigest()
    return replace(definition, sha256=sha256, warnings=(*definition.warnings, *warnings))
