"""Numbers with their nouns."""

import re


def counted(count: int, plural: str) -> str:
    """A number and a phrase, whose first plural noun is singular after 1: "1 row left out"."""
    if count != 1:
        return f"{count:,} {plural}"
    endings = {"uli": "ulus", "ies": "y", "sses": "ss", "s": ""}
    return "1 " + re.sub(r"(uli|ies|sses|s)\b", lambda end: endings[end[0]], plural, count=1)
