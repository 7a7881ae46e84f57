"""The analyses after Shan & Cottrell: few-shot error, labelling new images, keeping features."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.fields import Count, Section, Several

Classifier = Literal["softmax", "ridge"]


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


class Recognition(AnalysisSection):
    """Error against the number of training images of each class, over many splits."""

    dataset_keys = "dataset", "test"

    dataset: str
    """The labelled images to draw from."""
    features: Several[str] | None = None
    """The representations to compare; a sweep's name means all of it. Default: all."""
    classifiers: Several[Classifier] = ["softmax", "ridge"]
    """The paper's PCA and softmax, ridge regression, or both."""
    shots: Annotated[Several[Count], AfterValidator(sorted)]
    """The numbers of training images of each class."""
    splits: Annotated[Count, Field(le=100_000)] | Literal["published"] = 50
    """The number of random splits, or the published splits of built-in Yale and ORL."""
    test: str | None = None
    """A dataset to test on, in place of the images that a split leaves."""
    reference: Several[Reference] | None = None
    """Published errors."""


def ignored_groups(study: Mapping[str, Any]) -> Iterator[str]:
    """Warnings for a study as plain tables, which is how the stores of every release hold it."""
    for name, section in study["recognition"].items():
        labels = study["datasets"][section["dataset"]]["labels"]
        if not isinstance(labels, dict) or section.get("split_by"):
            continue
        if labels.get("group") or "group" in re.compile(labels.get("pattern", "")).groupindex:
            yield (
                f'recognition/{name}: the splits ignore the "group" of {section["dataset"]}, so a '
                "group can be in both training and test, and errors can be far too low. Set "
                'split_by = "group", or "image" if that is meant.'
            )


class Predict(AnalysisSection):
    """Fit on all of one dataset and label another, keeping none of its features."""

    dataset_keys = "train", "dataset"

    train: str
    """The labelled dataset."""
    dataset: str
    """The dataset to label."""
    features: str | None = None
    """One representation. Default: the study's only one."""
    classifier: Classifier = "ridge"
    """Softmax scores are probabilities; ridge scores are near 1 for the class and 0 for others."""


class Encode(AnalysisSection):
    """Keep the features of a dataset in the results store."""

    dataset: str
    """The images."""
    features: Several[str] | None = None
    """The representations. Default: all."""
