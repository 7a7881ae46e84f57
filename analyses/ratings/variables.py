"""What the variables of a ratings group mean."""

from patchyard.storage.results.variables import Schema
from patchyard.tasks.trials.variables import JUDGED, STANDINGS

DRAWN = 12  # scales whose images the report shows

RATINGS = Schema(
    "ratings/<name>",
    "Predictions of mean ratings, and the fits that `patchyard label` rates new images with. "
    "Attributes: `dataset`, `ratings` and `folds`.",
    JUDGED
    | {
        "scale": "what was rated",
        "n_raters": "people who used the scale; 1 if they are not told apart",
        "n_ratings": "ratings that the stimulus got",
        "fold": "the fold that held the stimulus out",
        "observed": "mean rating, without the raters' own levels and spreads",
        "predicted": "that rating, by a fit to the ratings of the other folds",
        "pearson": "Pearson's r of `observed` with `predicted`, less the mean of each fold's fit",
        "mean_pearson": "the mean of `pearson` over scales",
        "ceiling": "the r that the true means would have; NaN if no stimulus was rated twice",
        "end": "low or high",
        "extreme": "place in `stimulus` of the lowest and the highest rated, or -1",
        "missed": "the same for those rated furthest below and above the best features' prediction",
        "weight": "weight of each feature, in a fit to all stimuli; NaN past the last",
        "bias": "that fit's rating for features of 0",
        "recipe": "how images become features, as JSON",
        "state": "what the recipe's steps learned: an .npz file in base 64",
    },
    STANDINGS,
    order=["features", "other_features", "baseline", "scale"],
)
