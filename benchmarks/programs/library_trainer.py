"""The baseline for training: the library's own call, on every line that is not blank.

usage: library_trainer.py spm|hf VOCAB_SIZE INPUT OUTPUT

The lines are shuffled, as the tool's are, since their order changes the trainers' speed.
"""

import random
import sys
from pathlib import Path


def train(backend: str, size: int, lines: list[str], output: str) -> None:
    if backend == "spm":
        from sentencepiece import SentencePieceTrainer

        SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_prefix=output,
            vocab_size=size,
            max_sentence_length=1 << 20,
            minloglevel=2,
        )
    else:
        from tokenizers import ByteLevelBPETokenizer

        tokenizer = ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(lines, size, min_frequency=0, show_progress=False)
        tokenizer.save(output)


if __name__ == "__main__":
    backend, size, source, target = sys.argv[1:]
    with Path(source).open(encoding="utf-8-sig", newline="\n") as file:
        lines = [line.rstrip("\r\n") for line in file if not line.isspace()]
    random.Random(0).shuffle(lines)
    train(backend, int(size), lines, target)
