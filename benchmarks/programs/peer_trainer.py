"""Another tool's trainer: byte-level BPE with GPT-2's pattern, on a file with a text on each line.

usage: peer_trainer.py gigabpe|gigatoken|rustbpe VOCAB_SIZE INPUT
"""

import sys
from pathlib import Path

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def trained_size(name: str, size: int, source: Path) -> int:
    if name == "gigabpe":
        import gigabpe  # type: ignore[import-not-found]

        return len(gigabpe.train_bpe([str(source)], vocab_size=size, pretokenizer="bytelevel")[0])
    if name == "gigatoken":
        import gigatoken

        return len(gigatoken.train_bpe(source, size, [])[0])
    import rustbpe  # type: ignore[import-not-found]

    tokenizer = rustbpe.Tokenizer()
    with source.open(encoding="utf-8", newline="\n") as lines:
        tokenizer.train_from_iterator((line[:-1] for line in lines), size, pattern=GPT2)
    return int(tokenizer.vocab_size)


if __name__ == "__main__":
    name, size, source = sys.argv[1:]
    if (reached := trained_size(name, int(size), Path(source))) != int(size):
        sys.exit(f"{name} made {reached} entries, not {size}")
