"""A fitted classifier as weights on features, which labels images or answers "none of these"."""

from dataclasses import dataclass

import numpy as np

from patchyard.methods.arrays import Floats, Integers
from patchyard.methods.recognition.classifiers import calibrate
from patchyard.methods.recognition.folding import score
from patchyard.methods.recognition.rejection import threshold

NO_CLASS = "none of these"  # the label of an image that is rejected


@dataclass(frozen=True)
class LinearModel:
    classifier: str
    weights: Floats
    """(class, feature + 1), with the bias last."""
    centre: Floats
    """(feature,): the mean of the training vectors."""
    held_out: Floats
    """The highest scores of training images that were held out."""

    def classify(self, features: Floats, reject: float | None) -> tuple[Integers, Floats]:
        """Each image's class, or -1 for none, and its scores (image, class).

        At most the share `reject` of images like the training images get no class.
        """
        raw, lengths = score(features, self.weights), None
        if self.classifier == "prototype":
            lengths = np.linalg.norm(features - self.centre, axis=1)
        # In double precision, as the held-out scores are: a softmax's are crowded just below 1.
        scores = calibrate(self.classifier, raw.astype(np.float64), lengths)
        known = scores.max(axis=1) >= threshold(self.held_out, reject or 0)
        return np.where(known, raw.argmax(axis=1), -1), scores
