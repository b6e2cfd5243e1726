"""Trains a tiny SentencePiece model with user-defined symbols, for `make demo`.

usage: train_model.py TEXT MODEL
"""

import sys
from pathlib import Path

import sentencepiece


def main(text: str, model: str) -> None:
    with Path(model).open("wb") as writer:
        sentencepiece.SentencePieceTrainer.train(
            input=text,
            model_writer=writer,
            vocab_size=350,
            hard_vocab_limit=False,
            character_coverage=1.0,
            user_defined_symbols=["</s>", "<medium>", "<year>", "<month>"],
            minloglevel=2,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
