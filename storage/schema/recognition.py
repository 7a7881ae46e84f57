"""The groups that hold few-shot errors, predicted labels and kept features."""

from patchyard.storage.schema.variables import Schema, Variable

_SPLIT = "features classifier shots split"
_MEANS = {
    "mean_error": ("features classifier shots", "error, averaged over splits"),
    "overall_error": ("features classifier", "error, averaged over splits and shots"),
    "lead": ("features classifier", "the best model's lead over this one, averaged over shots"),
    "difference": ("features baseline classifier shots", "error less the baseline's"),
    "overall_difference": ("features baseline classifier", "that, averaged over shots"),
}
_ENDS = {"": "{}", "_low": "low end of its 95% interval", "_high": "high end of its 95% interval"}
SUMMARIES = {
    name + end: Variable(dims, "float64", text.format(meaning), "fraction")
    for name, (dims, meaning) in _MEANS.items()
    for end, text in _ENDS.items()
}

RECOGNITION = Schema(
    "recognition/<name>",
    "Few-shot error over splits. Each swept setting is a coordinate along `features`.",
    {
        "features": Variable("features", "str", "representation"),
        "classifier": Variable("classifier", "str", "classifier"),
        "shots": Variable("shots", "int64", "training images of each class"),
        "split": Variable("split", "int64", "split, from 0"),
        "class": Variable("class", "str", "label"),
        "image": Variable("image", "str", "image of the dataset that splits draw from"),
        "test_image": Variable("test_image", "str", "image of the test set, or of the dataset"),
        "error": Variable(_SPLIT, "float64", "test images that were misclassified", "fraction"),
        "n_components": Variable(_SPLIT, "int32", "principal components kept; -1 for ridge"),
        "status": Variable(_SPLIT, "status", "pending or done"),
        "train": Variable("shots split example", "int32", "training images, as indices of `image`"),
        "prediction": Variable(
            f"{_SPLIT} test_image", "int32", "index of the predicted `class`; -1 if trained on"
        ),
        "truth": Variable("test_image", "int32", "index of the true `class`"),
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
    "Labels for new images. Attributes: `train`, `dataset`, `features` and `classifier`.",
    {
        "image": Variable("image", "str", "file name, or row from 0 in an array"),
        "class": Variable("class", "str", "label"),
        "label": Variable("image", "str", "the class with the highest score"),
        "score": Variable(
            "image class", "float32", "probability (softmax) or fitted one-hot target (ridge)"
        ),
        "status": Variable("image", "status", "pending or done"),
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
