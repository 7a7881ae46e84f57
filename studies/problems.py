"""Pydantic's findings, reworded for someone who wrote a TOML file."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

_PATTERNS = {
    "responses": 'a key is a small letter, a digit, or an arrow such as "arrowleft"',
    "stimulus_name": 'it needs "{}" where the stimulus goes, as in "face_{}"',
    "separator": "a quotation mark or a line end cannot separate cells",
}


def suggestion(wrong: str, choices: Collection[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest choice, or lists them."""
    if close := get_close_matches(wrong.lower(), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from {', '.join(choices)}." if choices else otherwise


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The sections that a type can hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    models = [model]
    for part in map(str, location):
        fields = [each.model_fields[part] for each in models if part in each.model_fields]
        inner = [found for field in fields for found in models_in(field.annotation)]
        tagged = [each for each in models if part in (each.__name__, _tag(each))]
        models = inner or tagged or models
    return list(dict.fromkeys(key for each in models for key in each.model_fields))


def _tag(model: type[BaseModel]) -> Any:
    return getattr(model.model_fields.get("type"), "default", None)


def _path(finding: ErrorDetails, content: Any) -> tuple[str | int, ...]:
    """The finding's location, without the names that pydantic gives to the branches of unions."""
    path: list[str | int] = []
    for part in finding["loc"]:
        in_list = isinstance(content, list) and isinstance(part, int) and part < len(content)
        if in_list or (isinstance(content, dict) and part in content):
            path.append(part)
            content = content[part]
    return (*path, finding["loc"][-1]) if finding["type"] == "missing" else tuple(path)


def _reason(finding: ErrorDetails, model: type[BaseModel]) -> str:
    message = finding["msg"]
    match finding["type"]:
        case "extra_forbidden":
            keys = _keys_at(model, finding["loc"][:-1])
            return f"unknown key. {suggestion(str(finding['loc'][-1]), keys)}"
        case "missing":
            return "this is required. Add it."
        case "union_tag_not_found":
            return 'the key "type" is required. Add it, as in type = "pixels".'
        case "union_tag_invalid":
            return '"type" must be text, as in type = "pixels".'
        case "string_pattern_mismatch":
            reasons = (reason for key, reason in _PATTERNS.items() if key in finding["loc"][-3:])
            return next(reasons, 'a name can hold only letters, digits, "-" and "_". Rename it.')
        case "value_error":
            return message.removeprefix("Value error, ")
        case "model_type" | "dict_type" | "model_attributes_type":
            return "should be a table"
    return message.removeprefix("Input ")


def describe(
    error: ValidationError, content: Any, model: type[BaseModel], within: Sequence[str] = ()
) -> list[str]:
    """One problem for each key of `content` that `model` refused."""
    found: dict[tuple[str | int, ...], list[ErrorDetails]] = {}
    for finding in error.errors():
        found.setdefault(_path(finding, content), []).append(finding)
    inside = {path[:length] for path in found for length in range(1, len(path))}
    problems = []
    for path, findings in found.items():
        if path in inside:  # the other branches of a union, of which one was nearly right
            continue
        worded = [each for each in findings if each["type"] == "value_error"]
        reason = " or ".join(dict.fromkeys(_reason(each, model) for each in worded or findings))
        if reason.startswith("should"):
            reason = f"{findings[0]['input']!r:.80} {reason}"
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in (*within, *path))
        if not reason.endswith((".", "?")):
            reason += "."
        problems += (f"{place[1:]}: {reason}" if place else reason).splitlines()
    return problems
