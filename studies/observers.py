"""The observers analysis: whose answers to model, with which learners, and how."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from patchyard.methods.learners import LEARNERS
from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.fields import Count, Label, Section, Several
from patchyard.studies.trials import Ratings, Trials


def _known(name: str) -> str:
    if name not in LEARNERS:
        raise ValueError(f'"{name}" is not a learner; choose from {", ".join(LEARNERS)}')
    return name


def _all_is_default(value: Any) -> Any:
    return None if value == "all" else value


_Listed = Several[tuple[Label, Label]] | None
Pairs = Annotated[
    _Listed, BeforeValidator(_all_is_default, json_schema_input_type=Literal["all"] | _Listed)
]
LearnerName = Annotated[str, AfterValidator(_known)]
Folds = Annotated[int, Field(ge=2, le=1000, strict=True)]
Grid = Annotated[Several[Annotated[float, Field(ge=1e-6, le=1e6)]], AfterValidator(sorted)]


class Simulation(Section):
    """Simulated observers, whose evidence drifts at a rate set by distance from a hyperplane."""

    learner: LearnerName = "svm"
    """The learner whose hyperplane, fitted to the true labels, the observers use."""
    features: str | None = None
    """The representation that holds that hyperplane. Default: the first of the analysis."""
    subjects: int = Field(27, ge=1, le=10_000, strict=True)
    """The number of observers."""
    stimuli_per_class: Count | None = None
    """Draw this many images of each class as the stimuli. Default: all."""
    coverage: float = Field(0.74, gt=0, le=1)
    """The fraction of the stimuli that each observer sees."""
    repeats: int = Field(1, ge=1, le=100, strict=True)
    """How many times an observer sees each of those stimuli."""
    drift: float = Field(1.5, ge=0, le=20)
    """Drift at the mean distance, for unit noise and bounds at ±1. Higher is more accurate."""
    variability: float = Field(0.2, ge=0, le=2)
    """Standard deviation between observers of the logarithm of drift, and of the criterion."""
    non_decision: float = Field(0.3, ge=0, le=60)
    """Seconds added to every decision time."""


class Observers(AnalysisSection):
    """Hyperplane learners fitted to people's answers, after Graf & Wichmann."""

    dataset: str | None = None
    """The stimuli. Without a dataset, behaviour alone is analysed."""
    features: Several[str] | None = None
    """The representations to compare. Default: all."""
    learners: Several[LearnerName] = Field(["svm", "rvm", "prototype", "kmeans"])
    """Any of svm, rvm, prototype, kmeans and logistic."""
    folds: Folds = 10
    """Folds of the cross-validation that gives errors and distances."""
    inner_folds: Folds = 10
    """Folds of the cross-validation, inside each training set, that chooses C and K."""
    grids: dict[LearnerName, Grid] = Field({})
    """Values to choose from, by learner. Default: C from 0.01 to 100 in half decades, K 1 to 8."""
    pairs: Pairs = None
    """Pairs of classes, each as [negative, positive], or "all", the default."""
    by: Several[str] | None = None
    """Columns of the trials. Each of their conditions is also reported apart."""
    control: Several[str] | None = None
    """Columns of the trials whose conditions' means are removed before correlating."""
    resamples: int = Field(1000, ge=100, le=100_000, strict=True)
    """Bootstrap resamples of subjects and stimuli behind each 95% interval."""
    trials: Trials | None = None
    """People's choices."""
    ratings: Ratings | None = None
    """Graded ratings of the stimuli, in place of choices."""
    simulate: Simulation | None = None
    """Simulated observers, in place of people."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [key for key in ("trials", "ratings", "simulate") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both given; keep one")
        if self.dataset is None and not self.trials:
            raise ValueError(
                'no "dataset" is named; name one, or give "trials" for behaviour alone'
            )
        if self.dataset is None and self.features:
            raise ValueError('"features" need images; name a "dataset", or remove "features"')
        for key in ("by", "control"):
            if getattr(self, key) and not self.trials:
                raise ValueError(f'"{key}" names columns of trials; give "trials", or remove it')
        for negative, positive in self.pairs or []:
            if negative == positive:
                raise ValueError(f'"pairs" pairs "{negative}" with itself; name two classes')
        for k in self.grids.get("kmeans", []):
            if not k.is_integer() or k > 100:
                raise ValueError(f"K = {k:g} in grids.kmeans is not a whole number from 1 to 100")
        for name in ("rvm", "prototype"):
            if name in self.grids:
                raise ValueError(f"{name} has no hyperparameter; remove it from grids")
        return self
