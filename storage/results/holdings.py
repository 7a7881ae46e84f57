"""Which of a study's groups a store already holds, and what a run would do to the others."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from patchyard.storage.locations import Location
from patchyard.storage.results.damage import damaged_groups
from patchyard.storage.results.definitions import (
    NOTES,
    as_stored,
    changed_code,
    differences,
    members,
)
from patchyard.storage.results.groups import RELEASE, Group, Layout
from patchyard.storage.results.reading import current, root_attributes
from patchyard.studies.errors import InputError
from patchyard.studies.model import Study

_LISTED = 8
_DESCRIPTIVE = ("datasets/",)  # groups that describe inputs, and hold no result of their own


def stored_definitions(store: Location, *, complete: bool) -> dict[str, Any]:
    """The definitions of a store's finished groups, or of its unfinished ones."""
    paths = (root_attributes(store) or {}).get("groups", [])
    groups = {path: Group(store, path).attrs for path in paths}
    return {
        path: json.loads(attrs["definition"])
        for path, attrs in groups.items()
        if attrs.get("complete") is complete
    }


def refuse_loss(store: Location, layouts: Sequence[Layout], *, overwrite: bool) -> None:
    """Raise InputError if writing these groups would replace anything that it may not."""
    if root_attributes(current(store)) is None:
        if store.is_file() or any(not name.endswith(".partial") for name, _ in store.walk()):
            raise InputError(
                f"{store} exists and is not a patchyard store, so it is never replaced. "
                "Give another --store."
            )
    elif not overwrite:
        held = stored_definitions(current(store), complete=True)
        results = {path: held[path] for path in held if not path.startswith(_DESCRIPTIVE)}
        wanted = members({layout.path: layout.definition for layout in layouts})
        if lost := [text for text, loss in differences(results, wanted, " ") if loss]:
            more = [f"  and {len(lost) - _LISTED} more"] if len(lost) > _LISTED else []
            lines = [
                f"{store} holds results that this study would change or drop:",
                *lost[:_LISTED],
                *more,
                "Give another --store, or --overwrite to replace them.",
            ]
            raise InputError("\n".join(lines))


@dataclass(frozen=True)
class Holdings:
    kept: frozenset[str] = frozenset()
    """The groups that stay as they are. Until the inputs are hashed, that is a hope."""
    notices: Sequence[str] = ()
    """What the user should know of groups that are damaged, or were made by other code."""


def holdings(store: Location, layouts: Sequence[Layout], study: Study) -> Holdings:
    store, kept, notices = current(store), set(), []
    if (root := root_attributes(store)) is None:
        return Holdings()
    held, damaged = stored_definitions(store, complete=True), damaged_groups(store, root)
    notices += [f"{path}: {why}, so it is computed again." for path, why in damaged.items()]
    for layout in layouts:
        if (old := held.get(path := layout.path)) is None:
            continue
        new = layout.definition
        if Group(store, path).attrs["release"] == RELEASE:
            same_notes = old.get(NOTES) == as_stored(new.get(NOTES))
        else:  # each release takes its own notes, so the study must say whether they changed
            same_notes = is_same_study(root["study"], study, layout.place)
        stays = same_notes and path not in damaged and not any(differences(old, new, path))
        if stays:
            kept.add(path)
        if code := ", ".join(changed_code(old, new)):
            notices.append(
                f"{path} stays as other code computed it ({code}). --overwrite computes it again."
                if stays
                else f"{path} was computed by other code ({code}). All of its figures are computed "
                "again, so that old and corrected ones do not mix."
            )
    return Holdings(frozenset(kept), notices)


def is_same_study(stored: str, study: Study, place: Sequence[str] = ()) -> bool:
    """Whether a store's study says the same at this place, wherever its files now are."""
    try:
        both = [each.model_dump() for each in (Study.model_validate_json(stored), study)]
    except ValidationError:
        return False
    for key in place:
        both = [table.get(key, {}) for table in both]
    return [*_settings(both[0])] == [*_settings(both[1])]


def _settings(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _settings(each)
    elif not str(value).startswith(("/", "s3://")):
        yield value
