"""The group of a choices analysis."""

from dataclasses import replace

from patchyard.storage.results.variables import Schema, Variable
from patchyard.storage.schema.answers import ALL_MODELS, ALL_PAIRS, TRIALS, estimated
from patchyard.storage.schema.psychometric import ALL_CURVES
from patchyard.storage.schema.race import ALL_RACE

BASELINES = "guess", "class", "image-statistics", "people"
_MODEL, _PAIR = "features readout", "features readout other_features other_readout"
_NATS = "nats a trial"

INDEX = {
    "subject": Variable("subject", "str", "who answered; counts have one, for all together"),
    "stimulus": Variable("stimulus", "str", "what was shown"),
    "answer": Variable("answer", "str", "every class that was answered or is true"),
    "truth": Variable("truth", "str", "true class; without one, the other subjects' majority"),
    "measure": Variable("measure", "str", "error, rt or confidence"),
    "condition": Variable("condition", "str", "column=value for `by`, joined by commas if crossed"),
    "features": Variable("features", "str", "a representation, or a model with saved answers"),
    "readout": Variable("readout", "str", "truth, native, people or informed"),
    "baseline": Variable("baseline", "str", ", ".join(BASELINES)),
    "other_features": Variable("other_features", "str", "of the model that is compared with"),
    "other_readout": Variable("other_readout", "str", "of the model that is compared with"),
    "reason": Variable("reason", "str", "why rows were left out"),
    "n_dropped": Variable("reason", "int64", "rows that were left out"),
    "stimulus_class": Variable("stimulus", "str", "its true class, or empty"),
    "stimulus_row": Variable("stimulus", "int64", "its row in the dataset, from 0"),
    "fold": Variable("stimulus", "int32", "the fold that held it out"),
    "condition_by": Variable("condition", "str", "the columns that it is a condition of"),
    "saved": Variable("features", "bool", "whether these are another model's saved answers"),
}

STIMULI = {
    "counts": Variable("stimulus answer", "int64", "the answers that were given"),
    "observed": Variable(
        "stimulus measure", "float64", "mean response, less subjects' levels and `control`"
    ),
}

# The next three also have a `condition_` form.
BEHAVIOUR = {
    "n_trials": Variable("subject", "int64", "trials, answered or not"),
    "n_missed": Variable("subject", "int64", "trials with no answer"),
    **estimated("accuracy", "subject", "proportion correct, of answered trials"),
    **estimated("rt", "subject", "mean reaction time of answered trials", "s"),
    **estimated("confidence", "subject", "mean confidence of answered trials"),
    **estimated("pooled_accuracy", "", "proportion correct, of all subjects' answered trials"),
    **estimated("pooled_rt", "", "mean reaction time, over all subjects' answered trials", "s"),
    **estimated("pooled_confidence", "", "mean confidence, over all subjects' answered trials"),
    **estimated("confusion", "truth answer", "the number of trials"),
    **estimated(
        "kappa_people",
        "",
        "error consistency of two people, as the mean within the conditions that the study names; "
        "a miss is an error, and a majority is no truth",
    ),
}

FLOORS = {
    **estimated("ceiling", "measure", "the highest r that the noise in `observed` allows"),
    **estimated("ceiling_log_loss", "", "that of `people`, if they were without number", _NATS),
    "ceiling_status": Variable("", "status", "pending, done, or why `ceiling_log_loss` is NaN"),
    **estimated("baseline_log_loss", "baseline", "held-out log loss", _NATS),
    **estimated("baseline_spearman", "baseline measure", "as `spearman`; people's is `ceiling`"),
}

MODELS = {
    **estimated("log_loss", _MODEL, "mean -ln P(answer), held out", _NATS),
    **estimated("floor_log_loss", "readout", "that of the same readout without features", _NATS),
    **estimated("floor_gain", _MODEL, "the floor's loss less a model's", _NATS, ALL_MODELS),
    **estimated("explained", _MODEL, "that gain's share of the way to the ceiling", "", ALL_MODELS),
    "explained_status": Variable(_MODEL, "status", "pending, done, or why `explained` is NaN"),
    **estimated("spearman", f"{_MODEL} measure", "r of `predicted` with `observed`"),
    **estimated(
        "model_accuracy", _MODEL, "how often the likeliest answer is right; NaN for `informed`"
    ),
    **estimated(
        "kappa",
        _MODEL,
        "as `kappa_people`, of the likeliest answer with a person; NaN for `informed`",
    ),
}

PREDICTIONS = {
    "probability": Variable(
        f"{_MODEL} stimulus answer", "float64", "held out, averaged over the stimulus's trials"
    ),
    "predicted": Variable(
        f"{_MODEL} stimulus measure", "float64", "`observed` less its mean, held out"
    ),
    "model_confusion": Variable(
        f"{_MODEL} truth answer", "float64", "`confusion`, as predicted; NaN for `informed`"
    ),
    "mismatch": Variable(
        f"{_MODEL} stimulus", "float64", "total variation between `probability` and the answers"
    ),
}

COMPARISONS = {
    **estimated(
        "log_loss_difference", _PAIR, "a model's log loss less the other's", _NATS, ALL_PAIRS
    ),
    **estimated(
        "spearman_difference", f"{_PAIR} measure", "a model's r less the other's", "", ALL_PAIRS
    ),
    **estimated(
        "log_loss_gain", f"{_MODEL} baseline", "a baseline's loss less a model's", _NATS, ALL_MODELS
    ),
    **estimated(
        "spearman_gain",
        f"{_MODEL} baseline measure",
        "a model's r less a baseline's",
        "",
        ALL_MODELS,
    ),
}

PERSONAL = {
    **estimated("personal_log_loss", "features", "of `informed`, with each subject's bias", _NATS),
    **estimated("personal_baseline_log_loss", "", "of `class`, with each subject's bias", _NATS),
}

DISPUTES = {
    "disputed_image": Variable(
        f"{_PAIR} rank", "str", "where two representations disagree most; empty for `informed`"
    ),
    "disputed_distance": Variable(f"{_PAIR} rank", "float64", "total variation between the two"),
    "disputed_answer": Variable(f"{_PAIR} rank", "str", "the first model's likeliest answer"),
    "disputed_probability": Variable(f"{_PAIR} rank", "float64", "how likely it finds that"),
    "disputed_shown": Variable(f"{_PAIR} rank", "bool", "whether it is one of the stimuli"),
}

PICTURES = {
    "pictured_model": Variable(
        "side",
        "str",
        "the best model but `informed`, and a rival with other features, as features/readout",
    ),
    "mismatched_stimulus": Variable("example", "str", "where the best model fits people least"),
    "mismatched_pixels": Variable("example y x channel", "float32", "those stimuli"),
    "disputed_pixels": Variable("example y x channel", "float32", "where those two disagree most"),
}

BY_CONDITION = {
    f"condition_{name}": replace(
        each, dims=f"condition {each.dims}".strip(), meaning=f"`{name}` within one condition"
    )
    for name, each in (BEHAVIOUR | FLOORS | MODELS).items()
}

CHOICES = Schema(
    "choices/<name>",
    "People's choices among any number of classes, and held-out predictions of them.",
    INDEX
    | {name: each for name, each in TRIALS.items() if name not in ("trial_rating", "trial_pair")}
    | STIMULI
    | BEHAVIOUR
    | FLOORS
    | MODELS
    | PREDICTIONS
    | COMPARISONS
    | PERSONAL
    | DISPUTES
    | PICTURES
    | BY_CONDITION
    | ALL_RACE
    | ALL_CURVES,
)
