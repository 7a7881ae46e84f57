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

JUDGED: dict[str, str | tuple[str, str]] = {
    "stimulus": "an image that was judged",
    "stimulus_row": "its row in the dataset",
    "features": "representation",
    "baseline": "image-statistics (mean colour and contrast), class or guess",
    "reason": TRIALS["reason"],
    "n_dropped": "answers that were left out",
    "picture_stimulus": "place in `stimulus` of an image that the report shows",
    "thumbnail": "that image, small, from 0 to 1",
}
"""Those that ratings and similarity share."""

STANDINGS = {
    "baseline_{}": "`{}` of a baseline",
    "{}_gain": "how much better `{}` is than the best baseline's, or than an r of 0; intervals "
    "hold for all models at once",
}
