"""What the server tells the page after a change, and the site's messages in words that need no terminal."""

import logging
import re

import msgspec

from doorsight.edge.errors import DoorsightError

log = logging.getLogger(__name__)

# The site's advice is written for its commands. Where the page has its own way, that is named instead.
PAGE_WORDS = {
    r"until `doorsight train` finds a photo of them": "until you add a photo",
    r"`doorsight pick` a photo of (.+) first": r"rename or erase \1 first",
    r"Until `doorsight sync` calls a door current": "Until Doors calls a door up to date",
    r"`doorsight remove --undo` brings": "Reinstate brings",
    r"`doorsight roster` reads a membership export": "Upload a membership export as a roster",
    r"run `forget` again": "erase them again",
    r"with --dates|give --dates again": "under Choose the columns",
    r", with --\w+|, or --cropped for face crops": "",
    r" with --number and --name": "",
    r"give --encoding": "save it as CSV UTF-8",
    r"Give it once, as in `doorsight sync.*": "Give it under Doors, with Address.",
    r"set rotation = \d+ under \[camera\], or turn": "turn",
    r"lower min_face under \[watch\]": "set the distance again in the live view",
    r"its `bind`": "its address",
    r"allow it with --yes": "press Review",
    r"[:;] sync again": "",
}


class PageReply(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the page is to do next."""

    text: str = ""
    bad: bool = False  # it was done only in part
    dialog: str | None = None  # the HTML of a question that has to be answered first, or of a longer message
    cancel: str | None = None  # the token that takes back what was done before that question
    go: str | None = None  # the address to show next


def page_words(text: object) -> str:
    words = str(text)
    for pattern, replacement in PAGE_WORDS.items():
        words = re.sub(pattern, replacement, words)
    return words


def explanation(error: Exception) -> str:
    if isinstance(error, DoorsightError):
        return page_words(error)
    if isinstance(error, OSError):
        return f"Can't use {error.filename or 'the disk'} ({error.strerror}); fix that, and try again."
    log.error("Something unexpected went wrong.", exc_info=error)
    return "Something unexpected went wrong; the program's output has the details."
