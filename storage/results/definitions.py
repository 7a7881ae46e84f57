"""Whether a new study only adds to the results in a store.

A group's definition is nested JSON tables of all that decides its results, with inputs as hashes of
their content. A new definition extends an old one if it has every old key with the same value. So
a list that may grow, such as the shots, is a table with a key for each member.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

AT_LEAST = "at least"  # a key whose number may grow
NOTES = "free notes"  # a key whose value is stored with the results, and may change freely
UNHASHED = "unhashed:"  # starts the stand-in for a hash, until workers have read the inputs
CONTENT = "content"  # a key whose value is a hash


class Members(dict[str, Any]):
    """A table that a later study may add to."""


def members(values: Iterable[Any] | Mapping[str, Any]) -> Members:
    """From the members' names, or from the definition of each."""
    return Members(values if isinstance(values, Mapping) else {str(name): True for name in values})


def conflicts(old: Mapping[str, Any], new: Mapping[str, Any], place: str) -> Iterator[str]:
    """Each way in which `new` would change or drop what `old` gave."""
    for key, before in old.items():
        after = new.get(key)
        if key == NOTES or str(after).startswith(UNHASHED):
            continue
        if key not in new:
            yield f"{place} {key} would be dropped"
        elif isinstance(before, dict) and isinstance(after, dict):
            yield from conflicts(before, after, f"{place} {key}")
        elif key == AT_LEAST:
            if after < before:
                yield f"{place} would fall from {before} to {after}"
        elif before != after and key == CONTENT:
            yield f"{place} would change: the content differs"
        elif before != after:
            yield f"{place} {key} would change from {_show(before)} to {_show(after)}"


def _show(value: Any) -> str:
    return "none" if value is None else f"{value!s:.60}"
