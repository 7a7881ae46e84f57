"""People's judgments of similarity: rated pairs, triplets and matrices."""

from patchyard.storage.readers.images import Collection
from patchyard.storage.readers.similarity.matrices import read_matrices
from patchyard.storage.readers.similarity.rows import Judged, read_rows
from patchyard.storage.readers.trials.stimuli import StimulusIndex
from patchyard.studies.similarity import Comparisons, Matrices

__all__ = ["Judged", "read_similarity"]


def read_similarity(section: Comparisons, collection: Collection, seed: int = 0) -> Judged:
    """The judgments that say something about two or three different images."""
    stimuli = StimulusIndex(section, collection, seed)
    read = read_matrices if isinstance(section, Matrices) else read_rows
    return read(stimuli).informative(section.files[0])
