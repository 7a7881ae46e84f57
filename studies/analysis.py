"""What every kind of analysis in a study has."""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar

from patchyard.studies.fields import Section

INPUTS = "descriptions"  # the package for datasets and features, which no section asks for
_HOME = "patchyard.analyses"


def module_of(kind: str, name: str) -> Any:
    """A module of the package in `analyses/` that is named as a kind of section.

    Each package has three: `output` has `plan`, `variables` its schemas, and `chapter` has `VIEWS`.
    """
    return import_module(f"{_HOME}.{kind}.{name}")


def modules(name: str) -> list[Any]:
    """That of every package."""
    packages = pkgutil.iter_modules(import_module(_HOME).__path__)
    return [module_of(each.name, name) for each in packages]


class AnalysisSection(Section):
    """A section that asks for results."""

    dataset_keys: ClassVar[tuple[str, ...]] = ("dataset",)
    """Its keys that name datasets. Fits are made on the first, and the others are made like it."""

    @property
    def named_features(self) -> list[str] | str | None:
        """Its key `features`, as `Study.select` takes it. A section without that key uses none."""
        return getattr(self, "features", [])

    @property
    def datasets(self) -> dict[str, str]:
        """The dataset of each of those keys that is given."""
        return {key: name for key in self.dataset_keys if (name := getattr(self, key)) is not None}
