"""Has another tool write the ids of a file's records, in its fastest way that we know of.

usage: peer.py NAME MODEL_FILE INPUT OUTPUT WORKERS PATTERN

A record is a line, or in a .jsonl file its field `text`. PATTERN is empty but for a ranks file.

It runs in that tool's own environment. OUTPUT gets the ids as uint32, and OUTPUT.ends the end of
each record as uint64. Tools with threads take their number from RAYON_NUM_THREADS.
"""

import json
import multiprocessing
import os
import sys
from array import array
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from library_pool import blocks_of_lines

Rows = Sequence[Sequence[int]]
Block = tuple["array[int]", list[int]]

# Set before a fork, so that the model is loaded once.
to_ids: Callable[[list[str]], Rows]


def texts_of(block: bytes, is_json: bool = False) -> list[str]:
    lines = block.decode().removesuffix("\n").split("\n")
    return [json.loads(line)["text"] for line in lines] if is_json else lines


def tokenize(is_json: bool, block: bytes) -> Block:
    rows = to_ids(texts_of(block, is_json))
    return array("I", chain.from_iterable(rows)), list(map(len, rows))


def write(blocks: Iterable[Block], target: str) -> None:
    def lengths() -> Iterator[int]:
        with Path(target).open("wb") as output:
            for ids, own_lengths in blocks:
                output.write(ids)
                yield from own_lengths

    Path(f"{target}.ends").write_bytes(array("Q", accumulate(lengths())))


def tiktoken_encoder(model: Path, pattern: str) -> Callable[[str], list[int]]:
    from tiktoken import Encoding

    if pattern:
        lines = map(bytes.split, model.read_bytes().splitlines())
        ranks = {b64decode(token): int(rank) for token, rank in lines}
    else:
        tekken = json.loads(model.read_bytes())
        config = tekken["config"]
        pattern, first = config["pattern"], config["default_num_special_tokens"]
        used = tekken["vocab"][: config["default_vocab_size"] - first]
        ranks = {b64decode(token["token_bytes"]): first + token["rank"] for token in used}
    return Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}).encode_ordinary


def batch_encoder(name: str, model: str, pattern: str) -> Callable[[list[str]], Rows]:
    if name == "tiktoken":
        encode_one = tiktoken_encoder(Path(model), pattern)
        return lambda lines: list(map(encode_one, lines))
    if name == "sentencepiece":
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor(model_file=model)
        return lambda lines: processor.encode(lines, num_threads=1)
    if name == "transformers":
        from transformers import PreTrainedTokenizerFast

        wrapper = PreTrainedTokenizerFast(tokenizer_file=model)
        return lambda lines: [wrapper.encode(line, add_special_tokens=False) for line in lines]

    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(model)
    if name == "tokenizers":
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        tokenizer.no_truncation()
        tokenizer.no_padding()
        encode = tokenizer.encode_batch_fast
    else:
        encode = tokenizer.compile().encode_batch
    return lambda lines: [row.ids for row in encode(lines, add_special_tokens=False)]


def whole_file(name: str, model: str, source: str, target: str) -> None:
    """These two are fastest with a file, and hold all of its ids in memory."""
    if name == "tokie":
        from tokie import Tokenizer

        ids, bounds = Tokenizer.from_json(model).encode_files([source], separator=b"\n")
    else:
        import gigatoken

        files = gigatoken.TextFileSource([source], separator="\n")
        if source.endswith(".jsonl"):
            files = gigatoken.JsonlFileSource([source])
        rows = gigatoken.Tokenizer(model).encode_files(files)
        ids, bounds = rows.layout.content.data, rows.layout.offsets.data
    ids.tofile(target)
    bounds[1:].tofile(f"{target}.ends")


def datatrove(model: str, folder: str, target: str, workers: int) -> None:
    """`folder` has a file of JSON Lines for each worker. The ids are in its own format."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    steps = [JsonlReader(folder), DocumentTokenizer(target, model, shuffle_documents=False)]
    LocalPipelineExecutor(steps, tasks=workers, logging_dir=f"{target}/logs").run()


if __name__ == "__main__":
    name, model, source, target, workers, pattern = sys.argv[1:]
    if name == "datatrove":
        datatrove(model, source, target, int(workers))
    elif name in ("tokie", "gigatoken"):
        whole_file(name, model, source, target)
    else:
        to_ids = batch_encoder(name, model, pattern)
        work, blocks = partial(tokenize, source.endswith(".jsonl")), blocks_of_lines(Path(source))
        if name in ("sentencepiece", "tokenizers", "tiktoken"):
            with multiprocessing.get_context("fork").Pool(int(workers)) as pool:
                write(pool.imap(work, blocks), target)
        else:
            write(map(work, blocks), target)
