"""Finding a study by its built-in name, path or URL."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any
from urllib.parse import urlsplit

from patchyard.storage.files.locations import locate
from patchyard.storage.files.web import download
from patchyard.studies.errors import InputError
from patchyard.studies.loading import builtin_studies, parse_study, parse_toml
from patchyard.studies.model import Study
from patchyard.studies.problems import suggestion

MAX_STUDY_BYTES = 1 << 20


def load_study(
    study: Study | Mapping[str, Any] | str | os.PathLike[str], overrides: Sequence[str] = ()
) -> Study:
    """The checked study for a built-in name, a TOML file, a dict or a Study, with KEY=VALUE
    overrides."""
    if isinstance(study, Mapping):
        return parse_study(deepcopy(dict(study)), "study", "", overrides)
    if isinstance(study, Study):
        if not overrides:
            return study
        return parse_study(study.model_dump(exclude_unset=True), study.name, "", overrides)
    given, builtin = os.fspath(study), builtin_studies()
    if given in builtin:
        return parse_study(parse_toml(builtin[given].encode(), given), given, "", overrides)
    if given.startswith(("http://", "https://")):
        return parse_study(parse_toml(_download(given), given), given, given, overrides)
    file = locate(given)
    if not file.is_file():
        raise InputError(
            f'"{given}" is neither a study file nor a built-in study. {suggestion(given, builtin)}'
        )
    if file.size() > MAX_STUDY_BYTES:
        raise InputError(f"{given} is over 1 MB, too large for a study. Give a TOML study file.")
    return parse_study(parse_toml(file.read(), given), given, file.parent.url, overrides)


def _download(url: str) -> bytes:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:
        raise InputError(
            'A study\'s URL is recorded, so it cannot hold a password or a "?" part. '
            "Put credentials in ~/.netrc."
        )
    try:
        return download(url, MAX_STUDY_BYTES)
    except ConnectionError as error:
        raise InputError(f"{url} cannot be fetched, since {error}. Check the URL.") from None
