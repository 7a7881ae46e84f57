"""Where people's answers come from: choices, trial by trial, or graded ratings."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from patchyard.studies.fields import Label, Several, Source
from patchyard.studies.tables import TableFormat

Columns = Several[Label]
Doubt = Literal[
    "subjects",
    "repeats",
    "spellings",
    "stimuli",
    "paths",
    "events",
    "clicks",
    "values",
    "order",
    "keys",
]


class Answers(TableFormat):
    """Tables of answers to stimuli. A list of columns means the first that is not empty."""

    files: Several[Source]
    """One or several tables, folders, zips or globs, or `builtin:<name>`."""
    subject: Literal[False] | Columns | None = None
    """The column of subjects. Default: `subject` if present; else, or with `false`, the file.
    "(part)" makes a subject of each of the files or JSON lists that were joined into one."""
    subject_pattern: str | None = None
    """A regular expression whose first group is the subject, in its last match in a file's path:
    'sub-([^_/]+)' for BIDS, or '([^/]+)/[^/]+$' for a folder for each person."""
    stimulus: Columns = Field(["stimulus"])
    """The column of stimuli: file names, or row numbers of an array."""
    stimulus_base: Literal[0, 1] | None = None
    """Stimuli are numbers that count the images from this. Default for an array: 0, if one is 0."""
    stimulus_name: str = Field("{}", pattern=r"\{\}")
    """The image's name, with `{}` for the table's stimulus, as in "face_{}_front"."""
    stimulus_pattern: str | None = None
    """A regular expression whose first group is the stimulus, as '_([^_]+)$' drops a prefix."""
    keep: dict[str, Several[Label]] = Field(default_factory=dict)
    """Keep only the rows with one of these values in each of these columns."""
    scale_labels: Several[Label] | None = None
    """The words of a scale of confidence or ratings, from the lowest. They count from 1."""
    partial: bool = False
    """Leave out, and count, the answers to stimuli that the dataset lacks."""
    levels: dict[str, Label] = Field(default_factory=dict)
    """For a derived dataset, the column with the level of each step, as in { noise = "level" }."""
    confirm: Several[Doubt] | None = None
    """What looks like a mistake in these files, but is as you mean it. A refusal names each."""

    @field_validator("stimulus_pattern", "subject_pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError("it captures nothing; put brackets around the name")
        except re.error as error:
            raise ValueError(f"it is no regular expression ({error})") from None
        return pattern

    @model_validator(mode="after")
    def _one_source_of_subjects(self) -> Self:
        if self.subject_pattern and self.subject:
            raise ValueError('"subject" and "subject_pattern" are both given; keep one')
        return self


class Trials(Answers):
    """Choices, one row a trial. A list of columns means the first that is not empty."""

    response: Columns = Field(["response"])
    """The column of answers. A trial with none is counted as missed."""
    responses: dict[str, Label] = Field(default_factory=dict)
    """The class that each answer stands for. Trials whose answer maps to "" are left out."""
    keys: dict[str, dict[str, dict[str, Label]]] = Field(default_factory=dict, max_length=1)
    """Where keys are counterbalanced: for each value of one column, the class of each key, as in
    keys.version.1 = { f = "cat", j = "dog" }."""
    buttons: Label | dict[str, Label] | None = None
    """Where buttons are shuffled: the column that lists their classes, among which an answer counts
    from 0; or the column with each answer's class, as in { f = "left", j = "right" }."""
    truth: Label | None = None
    """The column of true classes, or "majority". Default: the dataset's labels."""
    correct: Columns | None = None
    """A column that says whether each answer is right, as 1 and 0 or true and false."""
    trial: Label | None = None
    """A column whose value the consecutive rows of one trial share, where it has several."""
    rt: Literal[False] | Columns | None = None
    """The column of reaction times, or `false`. Default: `rt` if present."""
    rt_unit: Literal["s", "ms"] = "s"
    """The unit of that column."""
    rt_limits: tuple[float, float] | None = None
    """Keep trials whose reaction time lies within [shortest, longest], always in seconds."""
    confidence: Literal[False] | Columns | None = None
    """The column of confidence ratings, or `false`. Default: `confidence` if present."""

    @model_validator(mode="after")
    def _one_way_to_map_keys(self) -> Self:
        if self.keys and self.buttons:
            raise ValueError('"keys" and "buttons" are both given; keep one')
        return self

    @model_validator(mode="after")
    def _limits_are_seconds(self) -> Self:
        if self.rt_limits is not None:
            shortest, longest = self.rt_limits
            if not 0 <= shortest < longest or shortest >= 30:
                raise ValueError(
                    f"rt_limits = [{shortest:g}, {longest:g}] must be the shortest and the longest "
                    "time in seconds, whatever rt_unit is, as in [0.2, 5]"
                )
        return self


class Ratings(Answers):
    """Graded ratings of stimuli, in a long or a wide table."""

    layout: Literal["long", "rater-rows", "stimulus-rows"] = "long"
    """A row is one rating; one rater, with a column a stimulus; or one stimulus, with raters."""
    rating: Columns = Field(["rating"])
    """The column of ratings, in a long table."""
    prefix: str = ""
    """In a wide table, the ratings are in the columns that start with this, such as "X"."""
    ignore: Columns | None = None
    """Columns of a wide table that hold no ratings, such as the rater's age."""


class Counts(Answers):
    """How many people gave each answer: a row a stimulus, and a column for each answer."""

    responses: dict[str, Label] = Field(default_factory=dict)
    """The class that each column stands for. A column that maps to "" is left out."""
    truth: Label | None = None
    """The column of true classes. Default: the dataset's labels."""
    ignore: Columns | None = None
    """Columns that hold no counts of an answer, such as a total."""
