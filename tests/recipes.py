"""The trainer's options for each small SentencePiece model that the tests use."""

from support import SYMBOLS

BPE = {"model_type": "bpe"}
BYTES = {"byte_fallback": True, "vocab_size": 700}
IDENTITY = {"normalization_rule_name": "identity"}
RECIPES = {
    "plain": {},
    "swiss": {"user_defined_symbols": SYMBOLS},
    # Symbols that can lose in the search, that the normaliser would change, or with a marker.
    "symbols": {"user_defined_symbols": ["nterna", "ll", "ﬁ", "\t", "▁die", "<b>", "<b><i>"]},
    "bytes": BYTES,
    "identity": IDENTITY,
    "folding": {"normalization_rule_name": "nfkc_cf"},
    "own_mask": {"user_defined_symbols": ["<mask>"], "control_symbols": ["<sep>"]},
    "t5_ids": {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "no_controls": {"bos_id": -1, "eos_id": -1},
    "phrases": {"split_by_whitespace": False},
    "no_prefix": {"add_dummy_prefix": False},
    "suffix": {"treat_whitespace_as_suffix": True},
    "bpe": BPE,
    "bpe_symbols": BPE | BYTES | {"user_defined_symbols": SYMBOLS},
    "llama": BPE
    | BYTES
    | IDENTITY
    | {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
    "llama_no_prefix": BPE
    | IDENTITY
    | {"remove_extra_whitespaces": False, "add_dummy_prefix": False},
    "bpe_identity": BPE | IDENTITY,
    "bpe_phrases": BPE | {"split_by_whitespace": False},
    "bpe_spaces": BPE | {"remove_extra_whitespaces": False},
    "bpe_no_prefix": BPE | {"add_dummy_prefix": False},
    "characters": {"model_type": "char"},
}
