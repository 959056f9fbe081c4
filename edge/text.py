"""Users' text: the one spelling of a name, and making any text safe to print or to put in a spreadsheet."""

import re
import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches

from doorsight.edge.errors import DoorsightError

MAX_NAME_LENGTH = 100
JOINERS = "\u200c\u200d"  # unseen, but part of the spelling in Persian and in Indic scripts
WITHOUT_JOINERS = str.maketrans("", "", JOINERS)
BLANKS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # letters and marks that are drawn as nothing
STROKED = str.maketrans("\u00f8\u0142\u0111\u0127\u0131", "oldhi")  # Unicode does not take these apart
FORMULA_STARTS = ("=", "+", "-", "@")


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)


def normalized(typed: str) -> str:
    """A person's name as it is stored: with single plain spaces, and without what can't be seen."""
    if typed.isascii():
        return re.sub(" +", " ", typed).strip()
    if typed.isprintable() and set(BLANKS).isdisjoint(typed):  # Most names need no look at each letter.
        return composed(re.sub(" +", " ", typed).strip())
    visible = "".join(c for c in typed if c in JOINERS or (unicodedata.category(c) != "Cf" and c not in BLANKS))
    spaced = "".join(" " if unicodedata.category(c) == "Zs" else c for c in visible)
    return composed(re.sub(" +", " ", spaced).strip().strip(JOINERS + " "))


def folded(typed: str) -> str:
    """Equal for the spellings of one name."""
    return normalized(typed.translate(WITHOUT_JOINERS)).casefold()


def searchable(typed: str) -> str:
    """A name as it is searched for, without case or accents."""
    letters = unicodedata.normalize("NFKD", folded(typed)).translate(STROKED)
    return "".join(c for c in letters if not unicodedata.combining(c))


def did_you_mean(typed: str, known: Mapping[str, str]) -> str:
    """The end of a sentence about an unknown name. `known` maps folded spellings to the names to suggest."""
    close = get_close_matches(folded(typed), known, 1)
    return f"did you mean {known[close[0]]!r}?" if close else "check the spelling."


def spellings(name: str) -> tuple[str, str]:
    """The forms in which a name may have been stored."""
    return composed(name), unicodedata.normalize("NFD", name)


def checked_name(name: str) -> str:
    """Return the name of a person, door or client in its composed form, if it can be one."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise DoorsightError(f"{name[:40]!r} can't be a name: use 1 to {MAX_NAME_LENGTH} printable characters.")
    return composed(name)


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or start a new line in a log."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def as_cell(value: object) -> object:
    """Mark text as text where a spreadsheet would run it as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
