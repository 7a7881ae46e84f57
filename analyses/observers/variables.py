"""What the variables of an observers group mean."""

from patchyard.storage.results.variables import Meanings, Schema
from patchyard.tasks.trials.variables import TRIALS

LABELS = ("truth", "subject")
SIDES = ("negative", "positive")
OUTCOMES = ("correct", "wrong")

DETECTION = ["criterion", "meta_d_prime", "m_ratio", "type2_roc_area"]
AVERAGED = ["d_prime", "bias", "subject_mean", "disagreement", "subject_consistency"]
AVERAGED += ["rt_by_outcome", "error_by_confidence", "rt_by_confidence", "error_consistency"]
AVERAGED += ["condition_d_prime", "condition_bias", "condition_mean"]
AVERAGED += [*DETECTION, *(f"condition_{name}" for name in DETECTION)]
"""Over subjects, as `group_*`."""
OVERALL = ["group_d_prime", "group_subject_mean", "truth_error", "spearman", "ceiling"]
OVERALL += ["group_m_ratio", "agreement_low", "agreement_difference"]
OVERALL += ["agreement_difference_low", "agreement_difference_high"]
"""Over pairs, as `overall_*`."""

_DESIGN: Meanings = {
    "features": "representation",
    "learner": "learner",
    "labels": "what a learner was taught: truth or subject",
    "pair": "two classes, as `negative vs positive`",
    "negative": "the class at negative distances",
    "positive": "the class at positive distances",
    "side": "a class of the pair: negative or positive",
    "subject": "observer",
    "stimulus": "file name, or row from 0 in an array",
    "measure": "error, rt, confidence or rating",
    "condition": "a value of a column of `by`, as `column=value`",
    "outcome": "an answer is correct or wrong",
    "other_features": "representation that is subtracted",
    "other_learner": "learner that is subtracted",
    "other_measure": "second measure of a correlation",
    "stimulus_row": "index of the stimulus in its dataset",
    "stimulus_class": "true class; without one, the majority's answer, or empty for a tie",
    "in_pair": "the stimulus belongs to the pair",
    "n_outside": "trials of its stimuli answered with another class",
    "task_classes": "classes of the whole task, if it has more than two",
    "task_accuracy": ("its answers that are right", "fraction"),
    "errors_left_out": (
        "errors on a pair's stimuli that name another class, over pairs",
        "fraction",
    ),
    "errors_in_no_pair": ("errors that no pair holds", "fraction"),
}

_FITS: Meanings = {
    "eigenvalue": (
        "variance of the pair's stimuli along each principal component, descending, before they "
        "are scaled to unit length; n stimuli give n - 1 values"
    ),
    "n_identical": "stimuli with the features of an earlier one, and so its fold",
    "truth_error": ("held-out error on all stimuli, with true labels", "fraction"),
    "truth_distance": "signed held-out distance there",
    "truth_weight": (
        "one fit to all stimuli with true labels: its unit normal, towards the positive class, is "
        "the sum of weight × (features - mean features) over the stimuli `in_pair`, and others "
        "are NaN; for kmeans, the mean normal"
    ),
    "truth_test_fold": "the fold that held it out",
    "truth_hyperparameter": "C or K that inner folds chose",
    "truth_status": "pending, done, or undefined with no hyperplane",
    "error": ("trials whose label was mispredicted, held out", "fraction"),
    "distance": "signed held-out distance (w·x + b)/‖w‖",
    "prediction": "held-out class: 0 negative, 1 positive",
    "weight": "the mean of the folds' unit normals, as in `truth_weight`",
    "test_fold": "the fold that held it out",
    "hyperparameter": "C or K that the inner folds chose",
    "n_vectors": "support or relevance vectors, or centres",
    "n_undefined": "stimuli whose fold has no hyperplane, so no distance",
    "status": (
        "pending; done; undefined if no fold has a hyperplane; excluded if the subject's trials "
        "have one label, or cannot be split in two folds"
    ),
}

_ANSWERS: Meanings = {
    "n_trials": "trials or ratings that were analysed",
    "subject_mean": "mean over the subject's trials",
    "subject_status": "pending, done, or excluded: no trials",
    "stimulus_freedom": "degrees of freedom of `*_stimulus_error`",
    "stimulus_mean": "mean over subjects, less their levels and `control`",
    "reliability": "split-half reliability of `stimulus_mean`",
    "ceiling": "its square root, which bounds a model's |r|",
    "d_prime": "d′; NaN unless both classes were shown",
    "bias": "η; with d′ > 0, positive favours that class",
    "criterion": "c; above 0 it favours the negative class",
    "extreme": "a rate of 0 or 1 was corrected for d′, η and c",
    "n_ties": "trials with no true class and no majority",
    "disagreement": ("the other subjects' answers that differ", "fraction"),
    "subject_consistency": (
        "mean κ with the other subjects, within the conditions that the study names"
    ),
    "consistency_status": (
        "pending, done, or undefined: no images and one stimulus for each class, or no true class"
    ),
    "rt_by_outcome": ("mean reaction time", "s"),
    "level_confidence": "a level of confidence, or its mean",
    "error_by_confidence": ("mean error", "fraction"),
    "rt_by_confidence": ("mean reaction time", "s"),
    "measure_spearman": "r between two measures",
    "meta_d_prime": "meta-d′, by maximum likelihood",
    "m_ratio": "meta-d′/d′, on the trials with a confidence",
    "meta_status": (
        "pending, done, or why both are NaN: no ratings, one class shown, one answer, one rating, "
        "too few errors, near chance or unconverged"
    ),
    "type2_roc_area": "chance that a right answer is rated above a wrong one",
    "condition_mean": "`subject_mean` within one condition",
}

_MODELS: Meanings = {
    "mean_distance": (
        "mean |distance| over subjects, with their labels and less their levels; for ratings, "
        "`truth_distance`"
    ),
    "spearman": "r between `mean_distance` and `stimulus_mean`",
    "spearman_n": "N, the stimuli that have both; a group counts once",
    "spearman_z": "r√(N - 1)",
    "spearman_p": "two-sided P of z",
    "spearman_status": "pending, done, or undefined: a constant, or N below 3",
    "class_spearman": "r within one class",
    "spearman_difference": "r less that of the other model; intervals hold for all pairs at once",
    "spearman_difference_p": "its two-sided P, corrected alike",
    "agreement_difference": "`agreement` less the other's; intervals hold for all pairs at once",
    "agreement": (
        "mean `spearman`, signed so that more is better; intervals hold for all models at once"
    ),
    "mean_error": ("`error` over subjects", "fraction"),
    "error_difference": (
        "less the other's, with subjects' labels; its interval holds for all pairs of models "
        "together",
        "fraction",
    ),
    "error_consistency": "κ between the model's errors and the subject's, within conditions",
    "bin_distance": "mean of a quantile of |distance|",
    "bin_mean": "mean over subjects, less their levels",
    "bin_sem": "its standard error over subjects",
    "recovery": "cosine of the mean fitted normal with the simulated one",
    "agreement_ceiling": "mean `ceiling` over pairs and measures",
    "overall_agreement_low": "mean `agreement_low` over pairs",
    "overall_agreement_difference_low": "mean `agreement_difference_low` over pairs",
    "overall_agreement_difference_high": "mean `agreement_difference_high` over pairs",
}

_PICTURES: Meanings = {
    "example_pixels": ("stimuli", "grey level"),
    "channel": "red, green and blue, if some features see colour",
    "example_colour": ("stimuli", "level"),
    "decision_image": (
        "unit normal on pixels: that of `truth_weight`, and the mean of the subjects'"
    ),
    "decision_colour": "the same, on pixels in colour",
    "plane_point": "first pair's stimuli on two components of the first features",
    "plane_decision": "w·x + b of a fit in that plane, from -1 to 1",
    "plane_vector": "its vectors or centres",
}

_ORDER = ["features", "learner", "other_features", "other_learner", "labels", "pair", "condition"]

OBSERVERS = Schema(
    "observers/<name>",
    "Observers and the learners fitted to them. A group holds the variables that its inputs allow. "
    "Each column of `by` and `control` is `trial_<column>`. Attributes: `simulated`, `answers` "
    "(choices, ratings or none), `dataset`, `subjects`, `rows_read`, `majority`, `control`, "
    "`kappa_within` and `generator`.",
    {**_DESIGN, **TRIALS, **_FITS, **_ANSWERS, **_MODELS, **_PICTURES},
    {
        "group_{}": "mean `{}` over subjects",
        "overall_{}": "mean `{}` over pairs",
        "{}_stimulus_error": "how `group_{}` would vary with other stimuli, as a standard error",
    },
    _ORDER,
)

NORMALS = Schema(
    "normals/<name>/<features>",
    "Faces along the normals of `observers/<name>`, for its first ten pairs and for texture-shape "
    "features. Attributes: `features`, and `simulated` if the subjects are.",
    {
        "learner": "hyperplane learner",
        "labels": "truth, or subject for the mean of their normals",
        "pair": "negative class vs positive class",
        "negative": "class at negative steps",
        "positive": "class at positive steps",
        "step": "standard deviations of the stimuli along the normal",
        "moved_face": (
            "the pair's mean face, moved; NaN for a learner with no hyperplane",
            "grey level",
        ),
    },
    order=_ORDER,
)
