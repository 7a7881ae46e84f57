"""The groups that hold few-shot errors, predicted labels and kept features."""

from patchyard.storage.results.variables import Schema, Variable

_SPLIT = "features classifier shots split"


def _with_intervals(figures: dict[str, tuple[str, str]]) -> dict[str, Variable]:
    ends = {"": "{}", "_low": "low end of its 95% interval", "_high": "high end of that interval"}
    return {
        name + end: Variable(dims, "float64", text.format(meaning), "fraction")
        for name, (dims, meaning) in figures.items()
        for end, text in ends.items()
    }


NO_CLASS = "none of these"
METRICS = ["error", "balanced_error", "top5_error"]
OF_A_MODEL = {
    "error": Variable(_SPLIT, "float64", "test images that were misclassified", "fraction"),
    "balanced_error": Variable(_SPLIT, "float64", "mean of the classes' errors", "fraction"),
    "top5_error": Variable(
        _SPLIT, "float64", "test images whose class is not among the five best", "fraction"
    ),
    "n_components": Variable(_SPLIT, "int32", "principal components that softmax kept, or -1"),
    "penalty": Variable(_SPLIT, "float64", "a ridge's penalty, over the mean eigenvalue"),
    "status": Variable(_SPLIT, "status", "pending or done"),
    **_with_intervals(
        {
            "class_error": (
                "features classifier shots class",
                "a class's error, averaged over splits",
            )
        }
    ),
}
SUMMARIES = _with_intervals(
    {
        "mean_error": ("metric features classifier shots", "averaged over splits"),
        "overall_error": (
            "metric features classifier",
            "that, over shots too; the intervals hold together",
        ),
        "lead": (
            "metric features classifier",
            "that, less the best model's; they hold for all pairs",
        ),
        "difference": ("metric features baseline classifier shots", "less the baseline's"),
        "overall_difference": ("metric features baseline classifier", "that, averaged over shots"),
    }
)

RECOGNITION = Schema(
    "recognition/<name>",
    "Few-shot error over splits. Each swept setting is a coordinate along `features`. An episode "
    "is a split, with `episode_test` and `episode_prediction` in place of `prediction`. "
    "Attributes: `split_by`; `uneven`; `ways` and `queries`, which are 0 without episodes; "
    "`repeats`, the images left out as copies; and `crossing`, the test images whose cluster a "
    "published split or given episode trains on.",
    {
        "features": Variable("features", "str", "representation"),
        "classifier": Variable("classifier", "str", "classifier"),
        "shots": Variable("shots", "int64", "training images of each class"),
        "split": Variable("split", "int64", "split, from 0"),
        "class": Variable("class", "str", "label"),
        "image": Variable("image", "str", "image of the dataset that splits draw from"),
        "test_image": Variable("test_image", "str", "image of the test set, or of the dataset"),
        "group": Variable("image", "str", "its group, if splits keep groups together"),
        "cluster": Variable("image", "int32", "a number that its copies share, and its group"),
        "test_cluster": Variable("test_image", "int32", "the same, in the same numbers"),
        **OF_A_MODEL,
        "train": Variable("shots split example", "int32", "training images, as indices of `image`"),
        "prediction": Variable(
            f"{_SPLIT} test_image", "int32", "index of the predicted `class`; -1 if not tested"
        ),
        "truth": Variable("test_image", "int32", "index of the true `class`"),
        "episode": Variable("split", "str", "name of a given episode", coordinate=True),
        "episode_test": Variable("shots split query", "int32", "indices of `test_image`, or -1"),
        "episode_prediction": Variable(
            f"{_SPLIT} query", "int32", "index of the predicted `class`"
        ),
        "metric": Variable("metric", "str", "error, balanced_error or top5_error"),
        "baseline": Variable("baseline", "str", "representation that another is compared with"),
        **SUMMARIES,
        "predicted": Variable("predicted", "str", "label that was given"),
        "confusion": Variable(
            "features classifier shots class predicted", "int32", "test images, over all splits"
        ),
        "reference_error": Variable(
            "features classifier shots", "float64", "published error of this method", "fraction"
        ),
        "reference_citation": Variable("features classifier", "str", "source of that error"),
        "comparison": Variable("comparison", "str", "another published method"),
        "comparison_error": Variable("comparison shots", "float64", "its error", "fraction"),
        "comparison_citation": Variable("comparison", "str", "source of that error"),
    },
)

PREDICTIONS = Schema(
    "predictions/<name>",
    "Labels for new images, and the classifier that gave them. Attributes: `train`, `dataset`, "
    "`features`, `classifier`, `reject`, and `recipe`: how images become features, as JSON.",
    {
        "image": Variable("image", "str", "file name, or row from 0 in an array"),
        "class": Variable("class", "str", "label"),
        "label": Variable("image", "str", 'the class with the highest score, or "none of these"'),
        "score": Variable(
            "image class",
            "float32",
            "probability (softmax), cosine (prototype) or fitted one-hot target",
        ),
        "status": Variable("image", "status", "pending or done"),
        "weight": Variable("class feature", "float32", "the classifier's weights"),
        "bias": Variable("class", "float32", "its score for features of 0"),
        "centre": Variable("feature", "float32", "the mean features that it was fitted to"),
        "penalty": Variable("", "float64", "a ridge's penalty, over the mean eigenvalue"),
        "state": Variable("", "str", "what the recipe's steps learned: an .npz file in base 64"),
        "train_image": Variable("train_image", "str", "image that it was fitted to"),
        "held_out_score": Variable("train_image", "float64", "its highest score when held out"),
        **_with_intervals({"held_out_error": ("", "those images that were misclassified")}),
        "threshold": Variable("", "float64", "the least score that gets a class, with `reject`"),
    },
)

ENCODED = Schema(
    "encoded/<name>/<features>",
    "The features of a dataset's images.",
    {
        "image": Variable("image", "str", "file name, or row from 0 in an array"),
        "label": Variable("image", "str", "true label", coordinate=True),
        "encoding": Variable("image feature", "float32", "feature vector"),
        "unconverged": Variable("image", "int32", "patches whose inference did not converge"),
        "status": Variable("image", "status", "pending or done"),
    },
)
