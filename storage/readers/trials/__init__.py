"""People's answers, from the files that experiment software writes."""

from patchyard.storage.readers.trials.choices import read_trials
from patchyard.storage.readers.trials.counts import read_counts
from patchyard.storage.readers.trials.opaque import opaque_names
from patchyard.storage.readers.trials.ratings import read_ratings
from patchyard.storage.readers.trials.reading import TrialTable

__all__ = ["TrialTable", "opaque_names", "read_counts", "read_ratings", "read_trials"]
