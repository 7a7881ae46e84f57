"""What every kind of analysis in a study has."""

from typing import TYPE_CHECKING, Any, ClassVar

from patchyard.studies.fields import Section


class AnalysisSection(Section):
    """A section that asks for results."""

    dataset_keys: ClassVar[tuple[str, ...]] = ("dataset",)
    """Its keys that name datasets. Fits are made on the first, and the others are made like it."""

    if TYPE_CHECKING:
        features: Any

    @property
    def datasets(self) -> dict[str, str]:
        """The dataset of each of those keys that is given."""
        return {key: name for key in self.dataset_keys if (name := getattr(self, key)) is not None}
