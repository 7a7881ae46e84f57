"""The names that the last release's docs show stay. A line leaves only with a changelog entry."""

from pathlib import Path

import surface

from patchyard.methods.learners import LEARNERS
from patchyard.storage.readers.builtin import list_builtin
from patchyard.studies.loading import builtin_studies

PINNED = Path(__file__).with_name("surface.txt")


def choices(schema):
    """The literal values that a JSON schema allows."""
    yield from schema.get("enum", [schema["const"]] if "const" in schema else [])
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from choices(inner)


def promises():
    for name, command in surface.commands():
        yield f"command {name}"
        for each in command.params:
            yield from (
                f"command {name} {word}" + " (required)" * each.required for word in each.opts
            )
    for path, model in surface.sections():
        properties = model.model_json_schema()["properties"]
        for key in model.model_fields:
            yield f"key {path} {key}"
            yield from (f"key {path} {key} takes {each}" for each in choices(properties[key]))
    for schema, stored in surface.schemas():
        for name, (dims, kind, _, unit) in stored.items():
            yield f"variable {schema.path} {name}({' '.join(dims)}) {kind} {unit}".strip()
    for name, public in surface.python_names():
        yield f"python {name}"
        for place, each in enumerate(surface.parameters(public)):
            bare = each.replace(default=each.empty)
            yield f"python {name} {'*' if each.kind == each.KEYWORD_ONLY else place} {bare}"
    yield from (f"study {name}" for name in builtin_studies())
    yield from (f"data {entry.name}" for entry in list_builtin())
    yield from (f"learner {name}" for name in LEARNERS)


def test_nothing_that_was_promised_has_changed():
    assert set(PINNED.read_text("utf-8").splitlines()) - set(promises()) == set()


def test_every_meaning_is_that_of_a_stored_variable():
    unused = {
        each.path: each.variables.keys() - stored.keys() for each, stored in surface.schemas()
    }
    # Only observers have ratings and pairs.
    assert {path: names for path, names in unused.items() if names} == {
        "choices/<name>": {"trial_rating", "trial_pair"}
    }
