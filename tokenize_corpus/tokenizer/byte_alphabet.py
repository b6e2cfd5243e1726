"""GPT-2's byte alphabet, which spells each byte as one visible character, such as Ġ for a space."""

from codecs import charmap_build, charmap_decode, charmap_encode

_VISIBLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_INVISIBLE = [byte for byte in range(0x100) if byte not in _VISIBLE]
# A visible byte stands for itself. The others take the characters from U+0100 on, in order.
ALPHABET = "".join(
    chr(byte if byte in _VISIBLE else 0x100 + _INVISIBLE.index(byte)) for byte in range(0x100)
)
_BYTES = charmap_build(ALPHABET)


def spell(token: bytes) -> str:
    return charmap_decode(token, "strict", ALPHABET)[0]


def bytes_of(piece: str) -> bytes | None:
    """Return the bytes that `piece` spells, or None if it has a character outside the alphabet."""
    try:
        return charmap_encode(piece, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None
