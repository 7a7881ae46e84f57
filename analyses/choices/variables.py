"""What the variables of a choices group mean."""

from patchyard.storage.results.variables import Meanings, Schema
from patchyard.tasks.trials.variables import TRIALS

BASELINES = "guess", "class", "image-statistics", "people"
_NATS = "nats a trial"
CURVE_PARAMETERS = "threshold", "width", "lapse"
PARAMETERS = "gain", "bound", "non_decision", "urgency"  # of a race
CLASS_ALONE = "class alone"  # no representation's name has a space

_INDEX: Meanings = {
    "subject": "who answered; counts have one, for all together",
    "stimulus": "what was shown",
    "answer": "every class that was answered or is true",
    "truth": "true class; without one, the other subjects' majority",
    "measure": "error, rt or confidence",
    "condition": "column=value for `by` and a derived dataset's steps, with commas if crossed",
    "features": "a representation, or a model with saved answers",
    "readout": "truth, native, people or informed",
    "baseline": "guess, class, image-statistics, people",
    "other_features": "of the model that is compared with",
    "other_readout": "of the model that is compared with",
    "stimulus_class": "its true class, or empty",
    "stimulus_row": "its row in the dataset, from 0",
    "fold": "the fold that held it out",
    "condition_by": "the columns that it is a condition of",
    "saved": "whether these are another model's saved answers",
}

_BEHAVIOUR: Meanings = {
    "counts": "the answers that were given",
    "observed": "mean response, less subjects' levels and `control`",
    "n_trials": "trials, answered or not",
    "n_missed": "trials with no answer",
    "accuracy": "proportion correct, of answered trials",
    "rt": ("mean reaction time of answered trials", "s"),
    "confidence": "mean confidence of answered trials",
    "confusion": "the number of trials",
    "kappa_people": (
        "error consistency of two people, as the mean within the conditions that the study names; "
        "a miss is an error, and a majority is no truth"
    ),
}

_MODELS: Meanings = {
    "ceiling": "the highest r that the noise in `observed` allows",
    "ceiling_log_loss": ("that of `people`, if they were without number", _NATS),
    "ceiling_status": "pending, done, or why `ceiling_log_loss` is NaN",
    "baseline_log_loss": ("held-out log loss", _NATS),
    "baseline_spearman": "as `spearman`; people's is `ceiling`",
    "log_loss": ("mean -ln P(answer), held out", _NATS),
    "floor_log_loss": ("that of the same readout without features", _NATS),
    "floor_gain": (
        "the floor's loss less a model's; intervals hold for all models at once",
        _NATS,
    ),
    "explained": (
        "that gain's share of the way to the ceiling; intervals hold for all models at once"
    ),
    "explained_status": "pending, done, or why `explained` is NaN",
    "spearman": "r of `predicted` with `observed`",
    "model_accuracy": "how often the likeliest answer is right; NaN for `informed`",
    "kappa": "as `kappa_people`, of the likeliest answer with a person; NaN for `informed`",
    "probability": "held out, averaged over the stimulus's trials",
    "predicted": "`observed` less its mean, held out",
    "model_confusion": "`confusion`, as predicted; NaN for `informed`",
    "mismatch": "total variation between `probability` and the answers",
    "log_loss_difference": (
        "a model's log loss less the other's; intervals hold for all pairs at once",
        _NATS,
    ),
    "spearman_difference": "a model's r less the other's; intervals hold for all pairs at once",
    "log_loss_gain": (
        "a baseline's loss less a model's; intervals hold for all models at once",
        _NATS,
    ),
    "spearman_gain": "a model's r less a baseline's; intervals hold for all models at once",
    "personal_log_loss": ("of `informed`, with each subject's bias", _NATS),
    "personal_baseline_log_loss": ("of `class`, with each subject's bias", _NATS),
}

_DISPUTES: Meanings = {
    "disputed_image": "where two representations disagree most; empty for `informed`",
    "disputed_distance": "total variation between the two",
    "disputed_answer": "the first model's likeliest answer",
    "disputed_probability": "how likely it finds that",
    "disputed_shown": "whether it is one of the stimuli",
    "pictured_model": (
        "the best model but `informed`, and a rival with other features, as features/readout"
    ),
    "mismatched_stimulus": "where the best model fits people least",
    "mismatched_pixels": "those stimuli",
    "disputed_pixels": "where those two disagree most",
}

_RACE: Meanings = {
    "drifts": 'what drives a race: "class alone", or features',
    "race_parameter": "gain, bound, non_decision, urgency",
    "race_condition": '"all", or one of `control` or `by`',
    "outcome": "correct or wrong",
    "quantile": "of a subject's reaction times",
    "race_baseline_log_loss": ("`race_log_loss` with drifts from the class", _NATS),
    "race_trials": "held-out trials that the races scored",
    "race_status": "of the fit to all trials: done, unconverged, or undefined for too few",
    "race_fits": "fits that were made: for each fold, and to all trials",
    "race_unconverged": "those of `race_fits` that did not converge",
    "race_gain": "drive for each nat of evidence above the mean",
    "race_bound": "how far an accumulator with unit noise must climb",
    "race_non_decision": ("non-decision time", "s"),
    "race_urgency": "the drive that all answers share",
    "race_mean": "mean over the subjects who converged",
    "race_observed_rt": ("mean of subjects' quantiles", "s"),
    "race_predicted_rt": ("the same, held out", "s"),
    "race_rt_miss": (
        "predicted less observed, over subjects; intervals hold for all misses at once",
        "s",
    ),
    "race_accuracy_miss": (
        "the same for the proportion correct; intervals hold for all misses at once"
    ),
    "race_log_loss": ("-ln density of answer and time, held out", _NATS),
    "race_log_loss_gain": (
        "the baseline's loss less this one; intervals hold for all models at once",
        _NATS,
    ),
    "race_log_loss_difference": (
        "a loss less the other's; intervals hold for all pairs at once",
        _NATS,
    ),
    "control_level": "column=value for `control`",
    "control_reference": "the first level of the same column",
    "race_level_gain": "`race_gain` at one level",
    "race_level_bound": "`race_bound` at one level",
    "race_level_drive": "that gain times the spread of the level's evidence",
    "race_drive_ratio": (
        "drive over that at `control_reference`; intervals hold for all ratios at once"
    ),
    "race_bound_ratio": (
        "bound over that at `control_reference`; intervals hold for all ratios at once"
    ),
    "race_confidence_r": "subjects' mean r of confidence with the balance",
    "race_confidence_r_gain": (
        "the same, less that of the class alone; intervals hold for all models at once"
    ),
    "race_confidence": "confidence less the subject's mean, in fifths of their balance of evidence",
}

_CURVES: Meanings = {
    "level": "the strength of the stimulus, in its column's units",
    "curve_column": "the column that holds it",
    "curve_logarithmic": "whether curves lie on the level's natural logarithm",
    "curve_rising": "whether accuracy rises with the level",
    "guess_rate": "where curves start",
    "curve_centre": "levels are distances from this one, unless it is NaN",
    "threshold": "the level half way up the curve",
    "width": "from 5% to 95% of the way up, on the curve's axis",
    "lapse": "how far the curve ends below 1",
    "curve_status": "done, unconverged, or undefined for under three levels",
    "curve_deviance": "of the counts from the curve",
    "curve_p": "how often the curve's own trials fit worse",
    "level_trials": "answered trials",
    "level_correct": "correct answers",
    "model_level_predicted": "people's proportion correct, as predicted",
}

_CUES: Meanings = {
    "stimulus_rival": "the class that its other cue points to, or empty",
    "cue_bias": "answers that name the label, over those that name it or a different rival",
    "class_cue_bias": "the same, of all subjects' answers to the images of one label",
    "model_cue_bias": "`cue_bias` of a model's likeliest answers; NaN for `informed`",
    "model_class_cue_bias": "the same, for the images of one label",
    "condition_saved_accuracy": "of saved answers, on the images that the model saw at that level",
}

CHOICES = Schema(
    "choices/<name>",
    "People's choices among any number of classes, and held-out predictions of them.",
    {**_INDEX, **TRIALS, **_BEHAVIOUR, **_MODELS, **_DISPUTES, **_RACE, **_CURVES, **_CUES},
    {
        "pooled_{}": "`{}`, of all subjects' trials together",
        "model_{}": "`{}`, of a model's answers at the levels that it saw",
    },
    ["condition", "features", "readout"],
)
