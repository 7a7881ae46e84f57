"""What a page of ratings, pairs or triplets asks."""

import math
from typing import Any

from patchyard.studies.errors import InputError
from patchyard.studies.experiment import Experiment

PICTURES = {"ratings": 1, "pairs": 2, "triplets": 3}
_QUESTIONS = {"pairs": "How alike are these two?", "triplets": "Which is least like the other two?"}
_OF_CLASSES = "training", "responses", "exposure", "mask", "rise", "plateau", "fall", "grace"
_USED_BY = {
    **dict.fromkeys((*_OF_CLASSES, "confidence"), ("classes",)),
    "scales": ("ratings",),
    "ends": ("ratings",),
    "steps": ("ratings", "pairs"),
}


def check_task(settings: Experiment) -> None:
    """A key that the task would ignore must not seem to have been applied."""
    task = settings.task or "classes"
    for key, tasks in _USED_BY.items():
        value = getattr(settings, key)
        if task not in tasks and value and value != Experiment.model_fields[key].default:
            raise InputError(f'experiment.{key} does not apply to the task "{task}". Remove it.')
    if task == "ratings" and not settings.scales:
        raise InputError(
            'experiment.scales: say what to ask, as in scales = { warm = "How warm is it?" }.'
        )


def count_judgments(settings: Experiment, images: int) -> int:
    """The answers that each subject gives."""
    task = settings.task or ""
    if images < PICTURES[task]:
        raise InputError(f"experiment: {task} need {PICTURES[task]} images or more, not {images}.")
    return min(settings.trials, math.comb(images, PICTURES[task])) * len(settings.scales or [task])


def judgments(settings: Experiment) -> dict[str, Any]:
    task = settings.task or ""
    return {
        "task": task,
        "scales": list((settings.scales or {task: _QUESTIONS[task]}).items()),
        "steps": settings.steps,
        "ends": settings.ends if task == "ratings" else ("not at all alike", "very alike"),
    }
