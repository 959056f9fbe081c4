"""Users' text: the one spelling of a name, and making any text safe to print."""

import unicodedata

from doorsight.edge.errors import DoorsightError

MAX_NAME_LENGTH = 100


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)


def normalized(typed: str) -> str:
    """A person's name as it is stored."""
    return composed(typed.strip())


def folded(typed: str) -> str:
    """A name as it is searched for."""
    return normalized(typed).casefold()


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
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)
