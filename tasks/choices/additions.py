"""How an optional part of the analysis joins its group."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from patchyard.tasks.planning.units import Output, Stage, Unit


@dataclass(frozen=True)
class Addition:
    step: str
    writer: Unit
    needs: Sequence[Stage]
    known: Mapping[str, Any]
    pending: Iterable[str]
    """The variables that the writer fills, each whole."""
    description: Sequence[str]
    sizes: Mapping[str, int] = field(default_factory=dict)

    def onto(self, output: Output) -> Output:
        old = output.layout
        layout = replace(
            old,
            known={**old.known, **self.known},
            pending={**old.pending, **{name: {} for name in self.pending}},
            sizes={**old.sizes, **self.sizes},
        )
        return Output(
            layout,
            {**output.writers, self.step: [self.writer]},
            [*output.needs, *self.needs],
            [*output.description, *self.description],
        )
