"""What the variables of a predictions group mean."""

from patchyard.storage.results.variables import Schema

PREDICTIONS = Schema(
    "predictions/<name>",
    "Labels for new images, and the classifier that gave them. Attributes: `train`, `dataset`, "
    "`features`, `classifier`, `reject`, and `recipe`: how images become features, as JSON.",
    {
        "image": "file name, or row from 0 in an array",
        "class": "label",
        "label": 'the class with the highest score, or "none of these"',
        "score": "probability (softmax), cosine (prototype) or fitted one-hot target",
        "status": "pending or done",
        "weight": "the classifier's weights",
        "bias": "its score for features of 0",
        "centre": "the mean features that it was fitted to",
        "penalty": "a ridge's penalty, over the mean eigenvalue",
        "state": "what the recipe's steps learned: an .npz file in base 64",
        "train_image": "image that it was fitted to",
        "held_out_score": "its highest score when held out",
        "held_out_error": ("those images that were misclassified", "fraction"),
        "threshold": "the least score that gets a class, with `reject`",
    },
)
