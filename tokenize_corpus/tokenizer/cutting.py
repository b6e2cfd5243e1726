"""Cuts records at the user's special tokens, for libraries that do not do so themselves."""

import re
from collections.abc import Callable, Mapping

from tokenize_corpus.tokenizer.library import Encoded, Token
from tokenize_corpus.util.errors import RecordError


class SpecialCuts:
    """Finds the leftmost token, and of those the longest. Each stretch between is encoded alone."""

    def __init__(self, tokens: Mapping[str, Token]) -> None:
        self._tokens = tokens
        longest_first = sorted(tokens, key=len, reverse=True)
        self._pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

    def encode(
        self, texts: list[str], encode_stretches: Callable[[list[str]], list[Encoded]]
    ) -> list[Encoded]:
        if not self._tokens:
            return encode_stretches(texts)
        # Each cut text is: stretch, token, stretch, ..., stretch.
        cut_texts = [self._pattern.split(text) for text in texts]
        try:
            stretches = iter(encode_stretches([s for parts in cut_texts for s in parts[::2]]))
        except RecordError as error:
            records = [index for index, parts in enumerate(cut_texts) for _ in parts[::2]]
            raise RecordError(error.kind, records[error.index], error.problem) from error
        results = []
        for parts in cut_texts:
            ids, pieces = result = next(stretches)
            for token in map(self._tokens.__getitem__, parts[1::2]):
                stretch = next(stretches)
                ids += [token.id, *stretch.ids]
                pieces += [token.piece, *stretch.pieces]
            results.append(result)
        return results
