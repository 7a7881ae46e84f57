"""What the variables `trial_*` mean."""

from patchyard.storage.results.variables import Meanings

TRIALS: Meanings = {
    "trial_subject": "who answered",
    "trial_stimulus": "what was shown",
    "trial_response": "the class that was answered",
    "trial_truth": "true class; without one, the other subjects' majority, or empty for a tie",
    "trial_rt": ("reaction time", "s"),
    "trial_confidence": "confidence",
    "trial_rating": "graded rating",
    "trial_pair": "the pair that a simulated trial belongs to",
    "reason": "why rows of the tables were left out",
    "n_dropped": "rows that were left out",
}
