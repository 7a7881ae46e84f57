"""Names for stimuli that tell a subject nothing, and that need no key to be read back."""

import hashlib
import itertools
import json
import re
from typing import Any, cast

from patchyard.storage.files.listing import listed
from patchyard.storage.files.problems import decoding
from patchyard.storage.readers.images import Collection

PAGE_MARKER = ".patchyard-experiment"
"""The file that marks the folder of an exported page."""

OPAQUE = re.compile(r"(?:.*[\\/])?([0-9a-f]{8}\.png)")


def opaque_names(collection: Collection, seed: int) -> tuple[str, ...]:
    """A distinct name such as 3f9a1c07.png for each image.

    It is a hash of the seed, the image's name and its source file, so trials of an image that has
    since changed no longer match it. That of a distorted copy also covers its steps. Saved trials
    depend on this formula: it must never change.
    """
    source, conditions, _ = collection.derivation or (collection, {"": ()}, None)
    digests = [file_digest(url) for url in source.files]
    if source.numbered:
        whole = digests[0] if len(digests) == 1 else _hash(digests)
        digests = [whole] * len(source)
    taken: dict[str, None] = {}
    for name, digest in zip(source.names, digests, strict=True):
        for steps in conditions.values():
            hashes = (_hash([seed, name, digest, again, *steps]) for again in itertools.count())
            tries = (f"{each[:8]}.png" for each in hashes)
            taken[next(opaque for opaque in tries if opaque not in taken)] = None
    return tuple(taken)


def _hash(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def file_digest(url: str) -> str:
    with decoding(url, "an image"), listed(url).open() as stream:
        return hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()
