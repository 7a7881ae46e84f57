"""What `race = true` adds to a choices group."""

from patchyard.storage.results.variables import Variable
from patchyard.storage.schema.answers import ALL_MODELS, ALL_PAIRS, estimated

CLASS_ALONE = "class alone"  # no representation's name has a space
PARAMETERS = "gain", "bound", "non_decision", "urgency"
_NATS = "nats a trial"
_OWN, _LEVEL = "drifts subject", "drifts control_level"
_TIMES = "drifts race_condition outcome quantile"

RACE_INDEX = {
    "drifts": Variable("drifts", "str", f'what drives a race: "{CLASS_ALONE}", or features'),
    "race_parameter": Variable("race_parameter", "str", ", ".join(PARAMETERS)),
    "race_condition": Variable("race_condition", "str", '"all", or one of `control` or `by`'),
    "outcome": Variable("outcome", "str", "correct or wrong"),
    "quantile": Variable("quantile", "float64", "of a subject's reaction times"),
}

RACE = {
    **estimated("race_baseline_log_loss", "", "`race_log_loss` with drifts from the class", _NATS),
    "race_trials": Variable("subject", "int64", "held-out trials that the races scored"),
    "race_status": Variable(
        _OWN, "status", "of the fit to all trials: done, unconverged, or undefined for too few"
    ),
    "race_fits": Variable(_OWN, "int64", "fits that were made: for each fold, and to all trials"),
    "race_unconverged": Variable(_OWN, "int64", "those of `race_fits` that did not converge"),
    "race_gain": Variable(_OWN, "float64", "drive for each nat of evidence above the mean"),
    "race_bound": Variable(_OWN, "float64", "how far an accumulator with unit noise must climb"),
    "race_non_decision": Variable(_OWN, "float64", "non-decision time", "s"),
    "race_urgency": Variable(_OWN, "float64", "the drive that all answers share"),
    **estimated("race_mean", "drifts race_parameter", "mean over the subjects who converged"),
    "race_observed_rt": Variable(_TIMES, "float64", "mean of subjects' quantiles", "s"),
    "race_predicted_rt": Variable(_TIMES, "float64", "the same, held out", "s"),
    **estimated("race_rt_miss", _TIMES, "predicted less observed, over subjects", "s", "misses"),
    **estimated(
        "race_accuracy_miss",
        "drifts race_condition",
        "the same for the proportion correct",
        "",
        "misses",
    ),
}

RACE_FEATURES = {
    **estimated("race_log_loss", "features", "-ln density of answer and time, held out", _NATS),
    **estimated(
        "race_log_loss_gain", "features", "the baseline's loss less this one", _NATS, ALL_MODELS
    ),
    **estimated(
        "race_log_loss_difference",
        "features other_features",
        "a loss less the other's",
        _NATS,
        ALL_PAIRS,
    ),
}

RACE_CONTROL = {
    "control_level": Variable("control_level", "str", "column=value for `control`"),
    "control_reference": Variable("control_level", "str", "the first level of the same column"),
    "race_level_gain": Variable(f"{_LEVEL} subject", "float64", "`race_gain` at one level"),
    "race_level_bound": Variable(f"{_LEVEL} subject", "float64", "`race_bound` at one level"),
    "race_level_drive": Variable(
        f"{_LEVEL} subject", "float64", "that gain times the spread of the level's evidence"
    ),
    **estimated("race_drive_ratio", _LEVEL, "drive over that at `control_reference`", "", "ratios"),
    **estimated("race_bound_ratio", _LEVEL, "bound over that at `control_reference`", "", "ratios"),
}

RACE_CONFIDENCE = {
    **estimated("race_confidence_r", "drifts", "subjects' mean r of confidence with the balance"),
    **estimated(
        "race_confidence_r_gain", "drifts", "the same, less that of the class alone", "", ALL_MODELS
    ),
    **estimated(
        "race_confidence",
        "drifts outcome balance_bin",
        "confidence less the subject's mean, in fifths of their balance of evidence",
    ),
}

ALL_RACE = RACE_INDEX | RACE | RACE_FEATURES | RACE_CONTROL | RACE_CONFIDENCE
