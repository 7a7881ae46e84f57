"""The analyses after Shan & Cottrell: few-shot error, labelling new images, keeping features."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.fields import Count, Section, Several, Source
from patchyard.studies.tables import TableFormat

Classifier = Literal["softmax", "ridge", "ridge-cv", "prototype"]


class Reference(Section):
    """A row of published errors, stored and shown beside ours."""

    citation: str
    """Where the errors were published."""
    shots: Several[Count]
    """The numbers of shots that have an error."""
    error: list[Annotated[float, Field(ge=0, le=1)]]
    """The errors, as fractions."""
    features: str | None = None
    """Our features that the row stands beside. Without it, the row is another method's."""
    classifier: Classifier = "softmax"
    """Our classifier that the row stands beside."""
    label: str | None = None
    """The name of another method. Default: the citation."""

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if len(self.shots) != len(self.error):
            raise ValueError("give one error for each number of shots")
        return self


class EpisodeTable(TableFormat):
    """Given episodes, with a row for each image of each."""

    path: Source
    """The table."""
    episode: str = "episode"
    """The column that names the episode."""
    file: str = "file"
    """The column of file names, or of an array's row numbers from 0."""
    role: str = "role"
    """The column that says train or test; support and query mean the same."""


_Episodes = Annotated[
    EpisodeTable,
    BeforeValidator(
        lambda value: {"path": value} if isinstance(value, str) else value,
        json_schema_input_type=str | EpisodeTable,
    ),
]


class Recognition(AnalysisSection):
    """Error against the number of training images of each class, over many splits."""

    dataset_keys = "dataset", "test"

    dataset: str
    """The labelled images to draw from."""
    features: Several[str] | None = None
    """The representations to compare; a sweep's name means all of it. Default: all."""
    classifiers: Several[Classifier] = ["ridge-cv"]
    """`ridge-cv` chooses its penalty on the training images, so it is fair to any representation.
    `softmax` is the paper's, `ridge` has a fixed penalty, and `prototype` is the nearest mean."""
    shots: Annotated[Several[Count], AfterValidator(sorted)] | None
    """The numbers of training images of each class. Leave it out with `episodes`."""
    splits: Annotated[Count, Field(le=100_000)] | Literal["published"] = 50
    """The number of random splits, or the published splits of built-in Yale and ORL."""
    test: str | None = None
    """A dataset to test on, in place of the images that a split leaves."""
    reference: Several[Reference] | None = None
    """Published errors."""
    ways: Annotated[int, Field(ge=2, strict=True)] | None = None
    """Make each split an episode of this many random classes. Default: all classes."""
    queries: Count | None = None
    """Make each split an episode with this many test images of each class. Default with `ways`:
    15, or as many as the smallest class can spare."""
    episodes: _Episodes | None = None
    """A table of given episodes, with the columns episode, file and role."""
    split_by: Literal["image", "group"] | None = None
    """With "group", each of the dataset's groups is wholly in training or in test. Default:
    "group" if it has groups, though published splits and given episodes stay as they are."""

    @model_validator(mode="before")
    @classmethod
    def _episodes_give_shots(cls, keys: Any) -> Any:
        return {"shots": None} | keys if isinstance(keys, dict) and "episodes" in keys else keys

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if not (self.shots or self.episodes):
            raise ValueError('give "shots", or a table of "episodes"')
        drawn = self.ways or self.queries or self.episodes or self.split_by == "group"
        if self.splits == "published" and drawn:
            raise ValueError(
                'published splits are as they are: give "splits" a number, or remove "ways", '
                '"queries", "episodes" and "split_by"'
            )
        return self


class Predict(AnalysisSection):
    """Fit on all of one dataset and label another, keeping none of its features."""

    dataset_keys = "train", "dataset"

    train: str
    """The labelled dataset."""
    dataset: str
    """The dataset to label."""
    features: str | None = None
    """One representation. Default: the study's only one."""
    classifier: Classifier = "ridge-cv"
    """Softmax scores are probabilities, and a prototype's are cosines. Those of `ridge` and
    `ridge-cv` are near 1 for the class and 0 for others."""
    reject: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Answer "none of these" to weak matches, and to at most this fraction of true members."""


class Encode(AnalysisSection):
    """Keep the features of a dataset in the results store."""

    dataset: str
    """The images."""
    features: Several[str] | None = None
    """The representations. Default: all."""
