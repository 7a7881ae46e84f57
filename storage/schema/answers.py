"""What the groups about people's answers share."""

from dataclasses import replace

from patchyard.storage.schema.variables import Variable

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


def estimated(name: str, dims: str, meaning: str, unit: str = "") -> dict[str, Variable]:
    """A figure, and the ends of its interval."""
    value = Variable(dims, "float64", meaning, unit)
    return {
        name: value,
        f"{name}_low": replace(value, meaning=f"lower end of the 95% interval of `{name}`"),
        f"{name}_high": replace(value, meaning=f"upper end of the 95% interval of `{name}`"),
    }


def why_dropped(reason: str) -> str:
    """A label of `reason`, as it reads after "left out"."""
    reason = reason.replace("left out by keep.", "not listed in keep.")
    return reason.replace("response left out", 'response mapped to ""')
