"""The `spm` backend: the SentencePiece library."""
