"""Sorts text as R does in an English session, where it follows the Unicode collation algorithm.

Letters are compared first, and accents and then case only break ties. This covers the Latin alphabets and
the common punctuation and symbols. Other characters go by their class and then by their code point.
"""

import unicodedata
from typing import Any

# Both lists are in the order that R's sort() gives under ICU's en_US rules.
_SYMBOLS = "\t\n\r _-‐–—,;:!¡?¿.·'‘’‚\"“”„«»()[]{}§¶@*/\\&#%‰†‡•`^°©®←→↑↓↔+±÷×<=>¬|¦~−∞≈≤≥¤¢$£¥€"
_ACCENTS = (
    "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335\u0309\u031b"
    "\u0323\u0326"
)
# Unicode does not decompose these letters, but they sort as other letters with an accent.
_EXPANSIONS = str.maketrans(
    {
        "æ": "a\u036fe",
        "œ": "o\u036fe",
        "ø": "o\u0338",
        "đ": "d\u0335",
        "ð": "d\u036f",
        "ł": "l\u0335",
        "ħ": "h\u0335",
    }
)


def _primary_rank(character: str) -> tuple[float, int]:
    """Rank a character without its accents: punctuation, symbols, currencies, digits and then letters."""
    if character in _SYMBOLS:
        return _SYMBOLS.index(character), 0
    if character.isalnum():
        return len(_SYMBOLS) + character.isalpha(), ord(character)
    category = unicodedata.category(character)
    after = "€" if category == "Sc" else "≥" if category[0] == "S" else "•"
    return _SYMBOLS.index(after), ord(character)


def _accent_rank(character: str) -> int:
    """Rank an accent. Any character that is not an accent has rank 0."""
    if not unicodedata.combining(character):
        return 0
    return 1 + _ACCENTS.index(character) if character in _ACCENTS else ord(character)


def collation_key(text: str) -> tuple[Any, ...]:
    """Return the key that sorts `text` by its letters, then its accents, and then its case, lower first."""
    decomposed = unicodedata.normalize("NFKD", text)
    folded = decomposed.casefold().translate(_EXPANSIONS)
    letters = [_primary_rank(character) for character in folded if not unicodedata.combining(character)]
    case = [character.isupper() for character in decomposed.replace("ß", "sS")]  # ß comes after ss.
    return letters, list(map(_accent_rank, folded)), case, text
