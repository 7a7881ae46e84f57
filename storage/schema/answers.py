"""What the groups about people's answers share."""

from dataclasses import replace

from patchyard.storage.results.variables import Variable

TRIALS = {
    "trial_subject": Variable("trial", "str", "who answered"),
    "trial_stimulus": Variable("trial", "str", "what was shown"),
    "trial_response": Variable("trial", "str", "the class that was answered"),
    "trial_truth": Variable(
        "trial", "str", "true class; without one, the other subjects' majority, or empty for a tie"
    ),
    "trial_rt": Variable("trial", "float64", "reaction time", "s"),
    "trial_confidence": Variable("trial", "float64", "confidence"),
    "trial_rating": Variable("trial", "float64", "graded rating"),
    "trial_pair": Variable("trial", "str", "the pair that a simulated trial belongs to"),
}


ALL_MODELS, ALL_PAIRS = "models", "pairs of models"


def estimated(
    name: str, dims: str, meaning: str, unit: str = "", together: str = ""
) -> dict[str, Variable]:
    """A figure, and the ends of its interval, which may hold `together` for many comparisons."""
    value = Variable(dims, "float64", meaning, unit)
    interval = f"the 95% interval of `{name}`"
    if together:
        interval += f", corrected for the number of {together}"
    return {
        name: value,
        f"{name}_low": replace(value, meaning=f"lower end of {interval}"),
        f"{name}_high": replace(value, meaning=f"upper end of {interval}"),
    }


def why_dropped(reason: str) -> str:
    """A label of `reason`, as it reads after "left out"."""
    reason = reason.replace("left out by keep.", "not listed in keep.")
    return reason.replace("response left out", 'response mapped to ""')
