"""What the variables of a similarity group mean."""

from patchyard.storage.results.variables import Schema
from patchyard.tasks.trials.variables import JUDGED, STANDINGS

SIMILARITY = Schema(
    "similarity/<name>",
    "Predictions of judged similarity. Pairs and matrices have correlations, and triplets accuracy "
    "and log loss. Attributes: `dataset`, `kind` (pairs, reference or odd), `subjects`, `answers` "
    "and `folds`.",
    JUDGED
    | {
        "readout": "raw or fitted",
        "deal_fold": "the stimulus's fold in each deal; folds are numbered on over deals",
        "item_stimulus": "places in `stimulus` of a distinct pair or triplet; a reference is first",
        "item_fold": "the fold that held out all of its images, and predicts it",
        "n_answers": "subjects who rated the pair, or answers to the triplet",
        "observed": "a pair's mean standardised similarity, or each option's share of the answers; "
        "the options are a triplet's last two images, or any of its three as the odd one",
        "predicted": "the same, by a readout; for pairs, `raw` has minus the distance",
        "pearson": "Pearson's r with single subjects' ratings, within subjects",
        "spearman": "the same for ranks",
        "accuracy": ("triplets whose majority is predicted, of those that have one", "fraction"),
        "log_loss": ("mean of minus the log probability of an answer", "nats"),
        "ceiling": "`pearson` or `accuracy` of the true similarities; NaN if no two people met one",
        "spearman_ceiling": "the same for `spearman`",
        "log_loss_ceiling": ("the same for `log_loss`", "nats"),
        "bound": "lower or upper",
        "ceiling_bound": "if all rated every pair, a subject's mean Pearson's r with the mean of "
        "the others (lower) and of all (upper)",
        "spearman_ceiling_bound": "the same for Spearman's r",
        "position": "the stimulus on the two longest axes of an embedding of all judgments",
        "matrix_bin": "its row and column in `matrix`",
        "source": "people, or the best model",
        "matrix": "mean standardised similarity, or share of answers that chose the pair",
        "disputed": "places in `stimulus` of the pairs that people find most surely less alike, "
        "and more alike, than the best model does; or -1",
        "mapped": "places in `stimulus` of the images that the map shows",
    },
    STANDINGS,
    order=["features", "readout", "other_features", "other_readout", "baseline"],
)
