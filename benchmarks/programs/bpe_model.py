"""Trains a SentencePiece BPE model with byte fallback, on a sample of a corpus.

usage: bpe_model.py default|llama VOCAB_SIZE INPUT PREFIX
"""

import sys
from typing import Any

from sentencepiece import SentencePieceTrainer

LLAMA: dict[str, Any] = {
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "split_digits": True,
}

if __name__ == "__main__":
    whitespace, size, source, prefix = sys.argv[1:]
    SentencePieceTrainer.train(
        input=source,
        model_prefix=prefix,
        model_type="bpe",
        vocab_size=int(size),
        byte_fallback=True,
        input_sentence_size=100_000,
        minloglevel=2,
        **(LLAMA if whitespace == "llama" else {}),
    )
