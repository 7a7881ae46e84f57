"""What `psychometric = COLUMN` adds to a choices group."""

from patchyard.storage.results.variables import Variable
from patchyard.storage.schema.answers import estimated

CURVE_PARAMETERS = "threshold", "width", "lapse"


def _curve(form: str, dims: str, whose: str) -> dict[str, Variable]:
    levels = f"{dims} level".strip()
    return {
        **estimated(f"{form}threshold", dims, f"the level half way up the curve of {whose}"),
        **estimated(f"{form}width", dims, "from 5% to 95% of the way up, on the curve's axis"),
        **estimated(f"{form}lapse", dims, "how far the curve ends below 1"),
        f"{form}curve_status": Variable(
            dims, "status", "done, unconverged, or undefined for under three levels"
        ),
        f"{form}curve_deviance": Variable(dims, "float64", "of the counts from the curve"),
        f"{form}curve_p": Variable(dims, "float64", "how often the curve's own trials fit worse"),
        f"{form}level_trials": Variable(levels, "int64", "answered trials"),
        f"{form}level_correct": Variable(levels, "int64", "correct answers"),
    }


CURVE_INDEX = {
    "level": Variable("level", "float64", "the strength of the stimulus, in its column's units"),
    "curve_column": Variable("", "str", "the column that holds it"),
    "curve_logarithmic": Variable(
        "", "bool", "whether curves lie on the level's natural logarithm"
    ),
    "curve_rising": Variable("", "bool", "whether accuracy rises with the level"),
    "guess_rate": Variable("", "float64", "where curves start"),
    "curve_centre": Variable("", "float64", "levels are distances from this one, unless it is NaN"),
}
CURVES = _curve("", "subject", "a subject") | _curve("pooled_", "", "all subjects' trials")
CONDITION_CURVES = _curve("condition_", "condition subject", "a subject in one condition") | _curve(
    "condition_pooled_", "condition", "all trials of one condition"
)
MODEL_CURVES = _curve("model_", "features readout", "a model's answers at levels that it saw") | {
    "model_level_predicted": Variable(
        "features readout level", "float64", "people's proportion correct, as predicted"
    )
}

ALL_CURVES = CURVE_INDEX | CURVES | CONDITION_CURVES | MODEL_CURVES
