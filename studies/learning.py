"""The learning analysis: who learned what in which order, and the rules to compare with them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from patchyard.methods.learning.rules import RULES
from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.fields import Count, Label, Section, Several
from patchyard.studies.trials import Columns, Trials


def _known(name: str) -> str:
    if name not in RULES:
        raise ValueError(f'"{name}" is not a rule; choose from {", ".join(RULES)}')
    return name


RuleName = Annotated[str, AfterValidator(_known)]


class LearningTrials(Trials):
    """Choices in the order shown. A row with no answer still teaches, and is not scored."""

    truth: Label | None = None
    """The column of true classes, which may differ between subjects. Default: `truth` if present;
    else the dataset's labels."""
    feedback: Literal[True] | dict[str, Several[Label]] | None = None
    """The rows after which the truth was shown, in the form of `keep`, or `true` for all.
    Default: the 1s of a column `feedback`, if there is one; else all."""
    task: Literal[False] | Label | None = None
    """A column whose values are separate tasks, in each of which a subject starts afresh."""
    order: Columns | None = None
    """Columns of numbers or ISO times that put a subject's rows in order. Default: as they are."""

    @model_validator(mode="after")
    def _nothing_seen_is_lost(self) -> Self:
        if self.partial:
            raise ValueError(
                '"partial" would hide from the rules what people learned from; give the dataset '
                "every stimulus"
            )
        if self.feedback == {}:
            raise ValueError('"feedback" names no column; give one, as in { phase = "training" }')
        return self


class Learners(Section):
    """Simulated learners who follow one rule, and differ in its settings and in their biases."""

    rule: RuleName = "delta"
    """The rule that they follow."""
    features: str | None = None
    """The representation that they see. Default: the first of the analysis."""
    subjects: int = Field(40, ge=1, le=10_000, strict=True)
    """The number of learners."""
    trials: Count = 200
    """Each learner's trials with feedback, which go through the stimuli in random orders."""
    test_trials: int = Field(0, ge=0, strict=True)
    """Trials without feedback after those, on images that are kept out of training."""
    classes: int | None = Field(None, ge=2, strict=True)
    """Draw this many of the dataset's classes for each learner. Default: all."""
    stimuli_per_class: Count | None = None
    """Train each learner on this many images of a class. Default: as many as the trials take."""
    consistency: float = Field(1.2, ge=0, le=100)
    """The spread of a typical learner's log odds between classes. Higher is more accurate."""
    variability: float = Field(0.5, ge=0, le=2)
    """Standard deviation between learners of the logarithm of that."""
    guessers: float = Field(0.1, ge=0, le=1)
    """The share of learners who never learn."""
    own_answers: float = Field(0.6, ge=0, le=1)
    """Each takes their own answer for a share of the truth, drawn from 0 to this."""


class Learning(AnalysisSection):
    """Rules that are shown what each person saw, and predict that person's next answer."""

    dataset: str
    """The stimuli."""
    features: Several[str] | None = None
    """The representations to compare. Default: all."""
    rules: Several[RuleName] = Field(["prototype", "exemplar", "delta"])
    """The learning rules to compare. Also svm."""
    bias: bool = True
    """Let the rules follow each subject's liking for some answers."""
    own_answers: bool = True
    """Let the rules learn from each subject's earlier answers, as well as from the feedback."""
    by: Several[str | Several[str]] | None = None
    """Columns whose conditions are also reported apart. A list inside the list crosses them."""
    kinds: Label | None = None
    """A column with the kind of each stimulus that had no feedback. Default: old and new."""
    resamples: int = Field(1000, ge=100, le=100_000, strict=True)
    """Bootstrap resamples of subjects and stimuli behind each 95% interval."""
    trials: LearningTrials | None = None
    """People's choices, one row a trial."""
    simulate: Learners | None = None
    """Simulated learners, in place of people."""

    @property
    def crossings(self) -> list[list[str]]:
        """Each entry of `by`, as the columns that it crosses."""
        return [[each] if isinstance(each, str) else each for each in self.by or ()]

    @property
    def columns(self) -> list[str]:
        """The columns of conditions that are read."""
        crossed = [column for each in self.crossings for column in each]
        return list(dict.fromkeys([*crossed, self.kinds] if self.kinds else crossed))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.trials is None) == (self.simulate is None):
            raise ValueError('give either "trials" or "simulate"')
        for key in ("by", "kinds"):
            if getattr(self, key) and self.simulate:
                raise ValueError(f'"{key}" names columns, which a simulation lacks; remove it')
        return self
