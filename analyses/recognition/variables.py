"""What the variables of a recognition group mean."""

from patchyard.storage.results.variables import Schema

RECOGNITION = Schema(
    "recognition/<name>",
    "Few-shot error over splits. Each swept setting is a coordinate along `features`. An episode "
    "is a split, with `episode_test` and `episode_prediction` in place of `prediction`. "
    "Attributes: `split_by`; `uneven`; `ways` and `queries`, which are 0 without episodes; "
    "`repeats`, the images left out as copies; and `crossing`, the test images whose cluster a "
    "published split or given episode trains on. Where a derived dataset is tested, errors are "
    "means over its conditions, predictions start with `condition_`, and images are its sources. "
    "The attributes `train_copies` and `test_copies` name such datasets.",
    {
        "features": "representation",
        "classifier": "classifier",
        "shots": "training images of each class",
        "split": "split, from 0",
        "class": "label",
        "image": "image of the dataset that splits draw from",
        "test_image": "image of the test set, or of the dataset",
        "group": "its group, if splits keep groups together",
        "cluster": "a number that its copies share, and its group",
        "test_cluster": "the same, in the same numbers",
        "error": ("test images that were misclassified", "fraction"),
        "balanced_error": ("mean of the classes' errors", "fraction"),
        "top5_error": ("test images whose class is not among the five best", "fraction"),
        "n_components": "principal components that softmax kept, or -1",
        "penalty": "a ridge's penalty, over the mean eigenvalue",
        "status": "pending or done",
        "class_error": ("a class's error, averaged over splits", "fraction"),
        "train": "training images, as indices of `image`",
        "prediction": "index of the predicted `class`; -1 if not tested",
        "truth": "index of the true `class`",
        "episode": "name of a given episode",
        "episode_test": "indices of `test_image`, or -1",
        "episode_prediction": "index of the predicted `class`",
        "metric": "error, balanced_error or top5_error",
        "baseline": "representation that another is compared with",
        "mean_error": ("averaged over splits", "fraction"),
        "overall_error": ("that, over shots too; the intervals hold together", "fraction"),
        "lead": ("that, less the best model's; they hold for all pairs", "fraction"),
        "difference": ("less the baseline's", "fraction"),
        "overall_difference": ("that, averaged over shots", "fraction"),
        "predicted": "label that was given",
        "confusion": "test images, over all splits",
        "condition": "the levels of a derived dataset, in the study's order",
        "condition_error": ("at each level, averaged over splits", "fraction"),
        "condition_balanced_error": ("the same, as the mean of the classes' errors", "fraction"),
        "curve": "the last step with several levels, at each combination of the others",
        "threshold": "the level at which half of the balanced accuracy above chance is lost",
        "threshold_status": "done, or why `threshold` is NaN",
        "threshold_rank": "1 for the model that holds out longest",
        "kept_lead": (
            "the share of its accuracy above chance that the first keeps, less this model's, at "
            "this one's threshold or else the last level; intervals hold for all pairs",
            "fraction",
        ),
        "reference_error": ("published error of this method", "fraction"),
        "reference_citation": "source of that error",
        "comparison": "another published method",
        "comparison_error": ("its error", "fraction"),
        "comparison_citation": "source of that error",
    },
)
