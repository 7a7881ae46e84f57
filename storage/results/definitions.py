"""How a new study relates to the results in a store.

A group's definition is nested JSON tables of all that decides its results, with inputs as hashes of
their content. A study extends a group if it only adds to tables of `members`, such as the shots.
Any other key is a setting.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from patchyard.storage.results.ledger import Ledger

if TYPE_CHECKING:
    import xarray as xr

AT_LEAST = "at least"  # a key whose number may grow
NOTES = "free notes"  # a key whose value is stored with the results, and may change freely
CODE = "code"  # a key with the version of each kind of code behind the results
UNHASHED = "unhashed:"  # starts the stand-in for a hash, until workers have read the inputs
CONTENT = "content"  # a key whose value is a hash

# What each later version of a kind of group's own code puts right. The first version is 1.
CORRECTIONS = {
    "networks": [
        "features were wrong for masked autoencoders, EfficientNet and MobileViT, for settings in "
        "processor_config.json or above an ONNX file, for untrained MobileNets, for a size that "
        "is not whole patches, and for some maps with their channels last"
    ],
    "recognition": [
        "the stored intervals were over splits alone, and copies of an image, or by default its "
        "group, could be in both training and test"
    ],
    "predictions": [
        "copies of an image could vouch for it in the held-out error, and a classifier of prepared "
        "faces kept the average of the faces that it labelled, not of those it was fitted to"
    ],
    "choices": [
        "intervals were too narrow for few subjects or groups and for the number of models, "
        "ceilings and `explained` could be inflated, κ was pooled over conditions, copies of a "
        "stimulus could lie in two folds, and a psychometric function could have the wrong guess "
        "rate or axis, or levels that its model never saw"
    ],
    "observers": [
        "differences between subjects entered its correlations, ceilings and binned figures, and "
        "intervals could leave their range",
        "intervals were too narrow for few subjects or groups and for the number of models, "
        "ceilings were inflated where each subject saw few stimuli, and κ was pooled over "
        "conditions",
    ],
}


class Content(str):
    """A hash that knows the files that it is of."""

    files: Sequence[str] = ()


class Members(dict[str, Any]):
    """A table that a later study may add to."""


def members(values: Iterable[Any] | Mapping[str, Any]) -> Members:
    """From the members' names, or from the definition of each."""
    return Members(values if isinstance(values, Mapping) else {str(name): True for name in values})


def notes(known: "xr.Dataset", *names: str) -> list[Any]:
    """What a group shows and its settings do not decide: its attributes, and these variables."""
    coordinates = sorted(str(name) for name in known.coords)
    return [known.attrs, coordinates, *(known[x].values.tolist() for x in names if x in known)]


def as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value))


def own_code(path: str) -> dict[str, int]:
    """The version of the code that writes a group."""
    kind = path.partition("/")[0]
    return {f"{kind} group": 1 + len(CORRECTIONS.get(kind, ()))}


def missed_corrections(path: str, old: Mapping[str, Any]) -> list[str]:
    (name,) = own_code(path)
    return CORRECTIONS.get(path.partition("/")[0], [])[old.get(CODE, {}).get(name, 1) - 1 :]


def other_code(path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """How the code that made a group differs from that of `new`, or nothing if it is the same."""
    before = old.get(CODE, dict.fromkeys(new[CODE], 1))  # the first release recorded no versions
    changed = [kind for kind, version in new[CODE].items() if before.get(kind, version) != version]
    if changed and (missed := missed_corrections(path, old)):
        return "; ".join(missed)
    return f"the code for {', '.join(changed)} has changed" if changed else ""


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], place: str
) -> Iterator[tuple[str, bool]]:
    """Each way in which `new` asks for something else, and whether a result would be lost."""
    listed = isinstance(new, Members)
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if (not listed and key in (NOTES, CODE)) or str(after).startswith(UNHASHED):
            continue
        if key not in new:
            yield f"{place} {key} would be dropped", True
        elif key not in old and (listed or isinstance(after, Members)):
            yield f"{place} {key} would be added", False
        elif isinstance(after, Ledger) and isinstance(before, dict):
            yield from after.changes(before, f"{place} {key}")
        elif isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{place} {key}")
        elif before == as_stored(after):
            continue
        elif key == AT_LEAST:
            falls = new[key] < old[key]
            yield f"{place} would {'fall' if falls else 'rise'} from {before} to {after}", falls
        elif key == CONTENT:
            files = after.files if isinstance(after, Content) else ()
            whose = f" of {files[0]}" if len(files) == 1 else ""
            yield f"{place} would change: the content{whose} differs", True
        else:
            yield f"{place} {key} would change from {_show(before)} to {_show(after)}", True


def _show(value: Any) -> str:
    return "none" if value is None else f"{value!s:.60}"
