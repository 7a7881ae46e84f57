"""The group that relates observers' answers to distance from each learner's hyperplane."""

from patchyard.storage.results.variables import Schema, Variable
from patchyard.storage.schema.answers import ALL_MODELS, ALL_PAIRS, TRIALS, estimated

LABELS = ("truth", "subject")
SIDES = ("negative", "positive")
OUTCOMES = ("correct", "wrong")

_MODEL = "features learner pair"
_FIT = "features learner labels pair subject"
_RIVALS = "features learner other_features other_learner pair"
_AGREEMENT = estimated(
    "agreement", _MODEL, "mean `spearman`, signed so that more is better", "", ALL_MODELS
)

COORDINATES = {
    "features": Variable("features", "str", "representation"),
    "learner": Variable("learner", "str", "learner"),
    "labels": Variable("labels", "str", "what a learner was taught: truth or subject"),
    "pair": Variable("pair", "str", "two classes, as `negative vs positive`"),
    "negative": Variable("pair", "str", "the class at negative distances", coordinate=True),
    "positive": Variable("pair", "str", "the class at positive distances", coordinate=True),
    "side": Variable("side", "str", "a class of the pair: negative or positive"),
    "subject": Variable("subject", "str", "observer"),
    "stimulus": Variable("stimulus", "str", "file name, or row from 0 in an array"),
    "measure": Variable("measure", "str", "error, rt, confidence or rating"),
    "condition": Variable("condition", "str", "a value of a column of `by`, as `column=value`"),
    "outcome": Variable("outcome", "str", "an answer is correct or wrong"),
    "other_features": Variable("other_features", "str", "representation that is subtracted"),
    "other_learner": Variable("other_learner", "str", "learner that is subtracted"),
    "other_measure": Variable("other_measure", "str", "second measure of a correlation"),
    "reason": Variable("reason", "str", "why rows of the tables were left out"),
}

DESIGN = {
    "stimulus_row": Variable("stimulus", "int64", "index of the stimulus in its dataset"),
    "stimulus_class": Variable(
        "stimulus", "str", "true class; without one, the majority's answer, or empty for a tie"
    ),
    "in_pair": Variable("pair stimulus", "bool", "the stimulus belongs to the pair"),
    "n_dropped": Variable("reason", "int64", "rows that are in no analysis"),
    "n_outside": Variable("pair", "int64", "trials of its stimuli answered with another class"),
}

WHOLE_TASK = {
    "task_classes": Variable("", "int64", "classes of the whole task, if it has more than two"),
    "task_accuracy": Variable("", "float64", "its answers that are right", "fraction"),
    "errors_left_out": Variable(
        "", "float64", "errors on a pair's stimuli that name another class, over pairs", "fraction"
    ),
    "errors_in_no_pair": Variable("", "float64", "errors that no pair holds", "fraction"),
}

SPACE = {
    "eigenvalue": Variable(
        "features pair component",
        "float64",
        "variance of the pair's stimuli along each principal component, descending, before they "
        "are scaled to unit length; n stimuli give n - 1 values",
    ),
    "n_identical": Variable(
        "features pair", "int64", "stimuli with the features of an earlier one, and so its fold"
    ),
}

TRUTH = {
    "truth_error": Variable(
        _MODEL, "float64", "held-out error on all stimuli, with true labels", "fraction"
    ),
    "truth_distance": Variable(f"{_MODEL} stimulus", "float64", "signed held-out distance there"),
    "truth_weight": Variable(
        f"{_MODEL} stimulus",
        "float64",
        "one fit to all stimuli with true labels: its unit normal, towards the positive class, is "
        "the sum of weight × (features - mean features) over the stimuli `in_pair`, and others "
        "are NaN; for kmeans, the mean normal",
    ),
    "truth_test_fold": Variable("features pair stimulus", "int32", "the fold that held it out"),
    "truth_hyperparameter": Variable(f"{_MODEL} fold", "float64", "C or K that inner folds chose"),
    "truth_status": Variable(_MODEL, "status", "pending, done, or undefined with no hyperplane"),
}

FITS = {
    "error": Variable(_FIT, "float64", "trials whose label was mispredicted, held out", "fraction"),
    "distance": Variable(f"{_FIT} stimulus", "float64", "signed held-out distance (w·x + b)/‖w‖"),
    "prediction": Variable(f"{_FIT} stimulus", "int8", "held-out class: 0 negative, 1 positive"),
    "weight": Variable(
        f"{_FIT} stimulus", "float32", "the mean of the folds' unit normals, as in `truth_weight`"
    ),
    "test_fold": Variable("features pair subject stimulus", "int32", "the fold that held it out"),
    "hyperparameter": Variable(f"{_FIT} fold", "float64", "C or K that the inner folds chose"),
    "n_vectors": Variable(f"{_FIT} fold", "int32", "support or relevance vectors, or centres"),
    "n_undefined": Variable(_FIT, "int32", "stimuli whose fold has no hyperplane, so no distance"),
    "status": Variable(
        _FIT,
        "status",
        "pending; done; undefined if no fold has a hyperplane; excluded if the subject's trials "
        "have one label, or cannot be split in two folds",
    ),
}

ANSWERS = {
    "n_trials": Variable("pair subject", "int64", "trials or ratings that were analysed"),
    "subject_mean": Variable("pair subject measure", "float64", "mean over the subject's trials"),
    "subject_status": Variable("pair subject", "status", "pending, done, or excluded: no trials"),
    "stimulus_freedom": Variable("pair", "float64", "degrees of freedom of `*_stimulus_error`"),
    "stimulus_mean": Variable(
        "pair measure stimulus", "float64", "mean over subjects, less their levels and `control`"
    ),
    "reliability": Variable("pair measure", "float64", "split-half reliability of `stimulus_mean`"),
    **estimated("ceiling", "pair measure", "its square root, which bounds a model's |r|"),
}

CHOICES = {
    "d_prime": Variable("pair subject", "float64", "d′; NaN unless both classes were shown"),
    "bias": Variable("pair subject", "float64", "η; with d′ > 0, positive favours that class"),
    "criterion": Variable("pair subject", "float64", "c; above 0 it favours the negative class"),
    "extreme": Variable("pair subject", "bool", "a rate of 0 or 1 was corrected for d′, η and c"),
    "n_ties": Variable("pair subject", "int64", "trials with no true class and no majority"),
    "disagreement": Variable(
        "pair subject", "float64", "the other subjects' answers that differ", "fraction"
    ),
    "subject_consistency": Variable(
        "pair subject",
        "float64",
        "mean κ with the other subjects, within the conditions that the study names",
    ),
    "consistency_status": Variable(
        "pair",
        "status",
        "pending, done, or undefined: no images and one stimulus for each class, or no true class",
    ),
    "rt_by_outcome": Variable("pair subject outcome", "float64", "mean reaction time", "s"),
    "level_confidence": Variable("pair level", "float64", "a level of confidence, or its mean"),
    "error_by_confidence": Variable("pair subject level", "float64", "mean error", "fraction"),
    "rt_by_confidence": Variable("pair subject level", "float64", "mean reaction time", "s"),
    **estimated("measure_spearman", "pair measure other_measure", "r between two measures"),
}

METACOGNITION = {
    "meta_d_prime": Variable("pair subject", "float64", "meta-d′, by maximum likelihood"),
    "m_ratio": Variable("pair subject", "float64", "meta-d′/d′, on the trials with a confidence"),
    "meta_status": Variable(
        "pair subject",
        "status",
        "pending, done, or why both are NaN: no ratings, one class shown, one answer, one rating, "
        "too few errors, near chance or unconverged",
    ),
    "type2_roc_area": Variable(
        "pair subject", "float64", "chance that a right answer is rated above a wrong one"
    ),
}

CORRELATIONS = {
    "mean_distance": Variable(
        f"{_MODEL} stimulus",
        "float64",
        "mean |distance| over subjects, with their labels and less their levels; for ratings, "
        "`truth_distance`",
    ),
    **estimated("spearman", f"{_MODEL} measure", "r between `mean_distance` and `stimulus_mean`"),
    "spearman_n": Variable(
        f"{_MODEL} measure", "int64", "N, the stimuli that have both; a group counts once"
    ),
    "spearman_z": Variable(f"{_MODEL} measure", "float64", "r√(N - 1)"),
    "spearman_p": Variable(f"{_MODEL} measure", "float64", "two-sided P of z"),
    "spearman_status": Variable(
        f"{_MODEL} measure", "status", "pending, done, or undefined: a constant, or N below 3"
    ),
    **estimated("class_spearman", f"{_MODEL} measure side", "r within one class"),
    **estimated(
        "spearman_difference", f"{_RIVALS} measure", "r less that of the other model", "", ALL_PAIRS
    ),
    "spearman_difference_p": Variable(
        f"{_RIVALS} measure", "float64", "its two-sided P, corrected alike"
    ),
    **estimated("agreement_difference", _RIVALS, "`agreement` less the other's", "", ALL_PAIRS),
    **{name: each for name, each in _AGREEMENT.items() if name != "agreement"},
}

COMPARISONS = {
    **estimated("mean_error", "features learner labels pair", "`error` over subjects", "fraction"),
    **estimated(
        "error_difference",
        _RIVALS,
        "less the other's, with subjects' labels",
        "fraction",
        ALL_PAIRS,
    ),
    "error_consistency": Variable(
        _FIT, "float64", "κ between the model's errors and the subject's, within conditions"
    ),
    "bin_distance": Variable(f"{_MODEL} bin", "float64", "mean of a quantile of |distance|"),
    "bin_mean": Variable(
        f"{_MODEL} measure bin", "float64", "mean over subjects, less their levels"
    ),
    "bin_sem": Variable(f"{_MODEL} measure bin", "float64", "its standard error over subjects"),
}

RECOVERY = {
    "recovery": Variable(
        "learner pair", "float64", "cosine of the mean fitted normal with the simulated one"
    ),
}

CONDITIONS = {
    "condition_n_trials": Variable("pair condition subject", "int64", "trials in the condition"),
    "condition_stimulus_freedom": Variable("pair condition", "float64", "`stimulus_freedom` there"),
    "condition_d_prime": Variable("pair condition subject", "float64", "d′ in the condition"),
    "condition_bias": Variable("pair condition subject", "float64", "η in the condition"),
    "condition_criterion": Variable("pair condition subject", "float64", "c in the condition"),
    "condition_mean": Variable("pair condition subject measure", "float64", "mean there"),
}
CONDITION_METACOGNITION = {
    f"condition_{name}": Variable(
        "pair condition subject", each.dtype, f"`{name}` in the condition"
    )
    for name, each in METACOGNITION.items()
}
CONDITION_CORRELATIONS = estimated(
    "condition_spearman", f"{_MODEL} condition measure", "`spearman` in the condition's trials"
)

EXAMPLES = {
    "example_pixels": Variable("pair side example y x", "float32", "stimuli", "grey level"),
    "channel": Variable("channel", "str", "red, green and blue, if some features see colour"),
    "example_colour": Variable("pair side example y x channel", "float32", "stimuli", "level"),
}
DECISION_IMAGES = {
    "decision_image": Variable(
        "learner labels pair y x",
        "float32",
        "unit normal on pixels: that of `truth_weight`, and the mean of the subjects'",
    ),
    "decision_colour": Variable(
        "learner labels pair y x channel", "float32", "the same, on pixels in colour"
    ),
}
PLANE = {
    "plane_point": Variable(
        "side point axis", "float64", "first pair's stimuli on two components of the first features"
    ),
    "plane_decision": Variable(
        "learner plane_y plane_x", "float32", "w·x + b of a fit in that plane, from -1 to 1"
    ),
    "plane_vector": Variable("learner vector axis", "float64", "its vectors or centres"),
}

_SOURCES = TRUTH | FITS | ANSWERS | CHOICES | CORRELATIONS | COMPARISONS | CONDITIONS
_SOURCES |= METACOGNITION | CONDITION_METACOGNITION
DETECTION = ["criterion", "meta_d_prime", "m_ratio", "type2_roc_area"]
AVERAGED = ["d_prime", "bias", "subject_mean", "disagreement", "subject_consistency"]
AVERAGED += ["rt_by_outcome", "error_by_confidence", "rt_by_confidence", "error_consistency"]
AVERAGED += ["condition_d_prime", "condition_bias", "condition_mean"]
AVERAGED += [*DETECTION, *(f"condition_{name}" for name in DETECTION)]
OVERALL = ["group_d_prime", "group_subject_mean", "truth_error", "spearman", "ceiling"]
OVERALL += ["group_m_ratio", "agreement_low", "agreement_difference"]
OVERALL += ["agreement_difference_low", "agreement_difference_high"]

STIMULUS_ERRORS = {
    f"{name}_stimulus_error": Variable(
        _SOURCES[name].dims.replace(" subject", ""),
        "float64",
        f"how `group_{name}` would vary with other stimuli, as a standard error",
        _SOURCES[name].unit,
    )
    for name in AVERAGED
}


def _summaries() -> tuple[dict[str, Variable], dict[str, str]]:
    """The means over subjects and over pairs, and for each the variable that it is made from."""
    made = {
        "group_n_vectors": Variable("features learner labels pair", "float64", "mean `n_vectors`"),
        "agreement": _AGREEMENT["agreement"],
        "overall_agreement": Variable("features learner", "float64", "its mean over pairs"),
        "agreement_ceiling": Variable("", "float64", "mean `ceiling` over pairs and measures"),
    }
    sources = dict.fromkeys(made, "spearman") | {"group_n_vectors": "n_vectors"}
    for name in AVERAGED:
        dims, unit = _SOURCES[name].dims.replace(" subject", ""), _SOURCES[name].unit
        ends = estimated(f"group_{name}", dims, f"mean `{name}` over subjects", unit)
        made |= ends
        sources |= dict.fromkeys(ends, name)
    for name in OVERALL:
        each = (_SOURCES | made)[name]
        dims = " ".join(axis for axis in each.axes if axis != "pair")
        made[f"overall_{name}"] = Variable(dims, "float64", f"mean `{name}` over pairs", each.unit)
        sources[f"overall_{name}"] = sources.get(name, name)
    return made, sources


SUMMARIES, SUMMARISED = _summaries()

OBSERVERS = Schema(
    "observers/<name>",
    "Observers and the learners fitted to them. A group holds the variables that its inputs allow. "
    "Each column of `by` and `control` is `trial_<column>`. Attributes: `simulated`, `answers` "
    "(choices, ratings or none), `dataset`, `subjects`, `rows_read`, `majority`, `control`, "
    "`kappa_within` and `generator`.",
    COORDINATES
    | DESIGN
    | WHOLE_TASK
    | TRIALS
    | SPACE
    | TRUTH
    | FITS
    | ANSWERS
    | CHOICES
    | METACOGNITION
    | CORRELATIONS
    | COMPARISONS
    | RECOVERY
    | CONDITIONS
    | CONDITION_METACOGNITION
    | CONDITION_CORRELATIONS
    | EXAMPLES
    | DECISION_IMAGES
    | PLANE
    | STIMULUS_ERRORS
    | SUMMARIES,
)
