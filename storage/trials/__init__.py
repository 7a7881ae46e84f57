"""People's answers, from the files that experiment software writes."""

from patchyard.storage.trials.choices import read_trials
from patchyard.storage.trials.counts import read_counts
from patchyard.storage.trials.opaque import opaque_names
from patchyard.storage.trials.ratings import read_ratings
from patchyard.storage.trials.reading import TrialTable

__all__ = ["TrialTable", "opaque_names", "read_counts", "read_ratings", "read_trials"]
