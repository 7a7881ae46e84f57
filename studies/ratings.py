"""The ratings analysis: whose ratings to predict, from which representations."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from patchyard.studies.analysis import AnalysisSection
from patchyard.studies.fields import Label, Several
from patchyard.studies.trials import Columns, Ratings

FILE = "(file)"
_LONDON = {"layout": "rater-rows", "prefix": "X", "stimulus_name": "{}_03"}


class ScaledRatings(Ratings):
    """Ratings on one scale or on several, in long or wide tables."""

    scale: Literal[False] | Label | None = None
    """The column that says what was rated, "(file)" if each file has one scale, or `false` if all
    ratings are of one thing. Default: `scale` if present."""
    scales: Columns | None = None
    """In a long table, a column of ratings for each scale, in place of `rating` and `scale`."""

    @model_validator(mode="before")
    @classmethod
    def _built_in(cls, keys: Any) -> Any:
        london = "builtin:london-ratings"
        known = isinstance(keys, dict) and keys.get("files") in (london, [london])
        return _LONDON | keys if known else keys

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.scales and (self.scale or self.layout != "long" or self.rating != ["rating"]):
            raise ValueError('"scales" takes the place of "scale", "rating" and "layout"; keep one')
        return self


class RatingsAnalysis(AnalysisSection):
    """Predictions of the mean ratings of images that no fit has seen."""

    dataset: str
    """The images that were judged. They need no labels."""
    features: Several[str] | None = None
    """The representations to compare. Default: all."""
    trials: ScaledRatings
    """People's ratings."""
    folds: int = Field(10, ge=2, le=1000, strict=True)
    """Folds over the stimuli. A group, and the copies of an image, stay in one."""
    resamples: int = Field(1000, ge=100, le=100_000, strict=True)
    """Bootstrap resamples of subjects and stimuli behind each 95% interval."""
