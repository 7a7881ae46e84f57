"""Reading some images of a collection that do not follow one another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from patchyard.storage.cache import Array
from patchyard.storage.readers.images import Batch, Collection


@dataclass(frozen=True)
class Scattered:
    """A Batch of any rising rows. A file that cannot seek is read once."""

    parts: Sequence[tuple[Batch, Sequence[int]]]
    """Batches, each with the number of its images to pass over before each that is wanted."""

    @classmethod
    def of(cls, collection: Collection, rows: Array, colour: bool = False) -> Self:
        batch = partial(collection.batch, colour=colour)
        if collection.seekable:
            return cls([(batch(row, row + 1), [0]) for row in rows.tolist()])
        return cls([(batch(0, len(collection)), (np.diff(rows, prepend=-1) - 1).tolist())])

    def read(self) -> Iterator[Array]:
        for batch, gaps in self.parts:
            images = batch.read()
            for gap in gaps:
                yield next(islice(images, gap, None))
