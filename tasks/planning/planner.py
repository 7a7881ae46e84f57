"""What every part of a plan draws on: the study, its opened inputs and their hashes."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, cast

from patchyard.storage.cache import cache_entry, fingerprint
from patchyard.storage.images import Collection, open_collection
from patchyard.storage.listing import listed
from patchyard.storage.locations import Location, locate
from patchyard.storage.results.definitions import UNHASHED
from patchyard.storage.results.groups import RELEASE
from patchyard.studies.datasets import ImageSource
from patchyard.studies.errors import InputError
from patchyard.studies.model import Study
from patchyard.tasks.planning.units import Stage, code_of

T = TypeVar("T")


def places(study: Study, store: str | None, cache: str | None) -> tuple[Location, Location]:
    """The store and the cache, with their defaults."""
    results = locate(store or f"runs/{study.name}.zarr")
    cached = locate(cache) if cache else results.parent / "cache"
    if f"{cached}/".startswith(f"{results}/") or cached.is_file():
        raise InputError(f"{cached} cannot be the cache. Give --cache a folder outside the store.")
    return results, cached


def hash_files(urls: Sequence[str]) -> dict[str, str]:
    """The SHA-256 of each file."""
    hashes = {}
    for url in urls:
        try:
            with listed(url).open() as file:
                hashes[url] = hashlib.file_digest(cast(Any, file), "sha256").hexdigest()
        except FileNotFoundError:
            raise InputError(
                f"{url} is not there for the workers. Keep inputs on storage that they all see."
            ) from None
    return hashes


class Planner:
    """A study is planned twice by the same code.

    The first plan reads headers and tables, to check and cost the study before any server starts;
    its hashes are stand-ins. Workers then hash `files`, and the second plan has the real keys.
    """

    def __init__(self, study: Study, cache: Location) -> None:
        self.study, self.cache = study, cache
        self.files: dict[str, None] = {}
        self._hashes: Mapping[str, str] | None = None
        self._opened: dict[Hashable, Any] = {}
        self._planned: dict[Hashable, Any] = {}

    @property
    def hashed(self) -> bool:
        return self._hashes is not None

    def use_hashes(self, hashes: Mapping[str, str]) -> None:
        self._hashes = hashes
        self._planned.clear()

    def opened(self, key: Hashable, read: Callable[[], T]) -> T:
        """Read an input once for both plans."""
        return cast(T, _once(self._opened, key, read))

    def planned(self, key: Hashable, plan: Callable[[], T]) -> T:
        """Make a part of this plan once, however many analyses share it."""
        return cast(T, _once(self._planned, key, plan))

    def collection(self, source: ImageSource) -> Collection:
        return self.opened(source.model_dump_json(), lambda: open_collection(source))

    def content(self, files: Sequence[str], reading: Any = None) -> str:
        """One hash for the bytes of these files, in order, and the way that they are read."""
        if self._hashes is None:
            self.files.update(dict.fromkeys(files))
            return UNHASHED + fingerprint(files, reading)
        return fingerprint([self._hashes[url] for url in files], reading)

    def stage(self, kind: str, version: int, needs: Sequence[Stage], *identity: Any) -> Stage:
        """A stage that reads `needs`, and so has a key that follows from theirs.

        Raise `version` with any change to what it computes. `identity` holds all else that decides
        its bytes: hashes of content, settings, arrays, and its division into units.
        """
        keys = [need.key for need in needs]
        entry = cache_entry(self.cache, kind, RELEASE, version, keys, *identity)
        return Stage(entry, needs, entry.key, code_of(needs) | {kind: version})


def _once(memory: dict[Hashable, Any], key: Hashable, make: Callable[[], Any]) -> Any:
    if key not in memory:
        try:
            memory[key] = make()
        except InputError as error:
            memory[key] = error
    if isinstance(memory[key], InputError):
        raise memory[key]
    return memory[key]
