"""The baseline: the library itself in a pool of processes, writing space-joined pieces.

usage: library_pool.py spm|hf MODEL_FILE INPUT OUTPUT WORKERS

It shares no code with tokenize-corpus, so its output is also the reference.
"""

import codecs
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

BLOCK_BYTES = 1 << 18

# Set before the fork, so that the model is loaded once.
to_pieces: Callable[[list[str]], list[list[str]]]


def load(backend: str, model: str) -> Callable[[list[str]], list[list[str]]]:
    if backend == "spm":
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor(model_file=model)
        return lambda lines: processor.encode(lines, out_type=str, num_threads=1)

    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(model)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda lines: [
        encoding.tokens for encoding in tokenizer.encode_batch(lines, add_special_tokens=False)
    ]


def blocks_of_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        while block := file.read(BLOCK_BYTES):
            yield block + file.readline()


def tokenize(block: bytes) -> bytes:
    lines = block.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
    return ("\n".join(map(" ".join, to_pieces(lines))) + "\n").encode()


if __name__ == "__main__":
    backend, model, source, target, workers = sys.argv[1:]
    to_pieces = load(backend, model)
    with multiprocessing.get_context("fork").Pool(int(workers)) as pool:  # noqa: SIM117
        with Path(target).open("wb") as output:
            output.writelines(pool.imap(tokenize, blocks_of_lines(Path(source))))
