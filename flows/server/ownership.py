"""Whose study a run is, so that members who share a store root do not share a store."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from prefect.runtime import flow_run

from patchyard.storage.cache import fingerprint
from patchyard.storage.files.locations import Location, locate
from patchyard.storage.files.problems import writable
from patchyard.storage.results.reading import current, root_attributes, work_folder
from patchyard.studies.loading import builtin_studies
from patchyard.studies.model import Study


def source_of(study: object, loaded: Study, overrides: Sequence[str]) -> str:
    """A study's built-in name, path or URL, with its overrides. Editing its file changes none."""
    if not isinstance(study, str | os.PathLike):
        return f"a whole study, {fingerprint(loaded.model_dump(mode='json'))[:12]}"
    given = os.fspath(study)
    if given not in builtin_studies() and "://" not in given:
        given = locate(given).url
    return ", with ".join(filter(None, [given, "; ".join(overrides)]))


def own_store(usual: Location, source: str) -> Location:
    """The store of the study's name, unless another source has it. Then one named for this."""
    apart = usual.parent / f"{usual.name.removesuffix('.zarr')}-{fingerprint(source)[:6]}.zarr"
    if root_attributes(current(apart)):
        return apart
    if root := root_attributes(current(usual)):
        return usual if root.get("source") == source else apart
    # Runs that start together both find no store. The claim goes when the first is published.
    claim = work_folder(usual) / "progress/claim"
    with writable(f"the store {usual}"), suppress(FileExistsError):
        claim.write(source.encode(), exclusive=True)
    return usual if claim.read().decode() == source else apart


def signature(source: str) -> dict[str, str]:
    """The root attributes by which a store says which run wrote it."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return {"source": source, "run": flow_run.name, "run_id": str(flow_run.id), "date": date}
