"""The groups that describe prepared faces."""

from patchyard.storage.results.variables import Schema, Variable

FACES = Schema(
    "faces/<name>",
    'A dataset with `prepare = "face"`. The variables from `average_face` on are there if the '
    "study uses its texture and shape. Attributes: `aligned_to`, the dataset whose average face it "
    "is aligned to, and `landmarks`, their number.",
    {
        "image": Variable("image", "str", "file name, or row from 0 in an array"),
        "alignment": Variable("image", "float32", "likeness to the average face, from -1 to 1"),
        "poorly_aligned": Variable("image", "bool", "the alignment is low; the face is still used"),
        "worst_index": Variable("worst", "int32", "images with the lowest alignment, from 0"),
        "worst_pixels": Variable("worst y x", "float32", "those, as prepared", "grey level"),
        "average_face": Variable("y x", "float32", "the reference face", "grey level"),
        "shape_weight": Variable("", "float64", "features per pixel of flow"),
        "example_image": Variable("example", "str", "faces spread through the dataset"),
        "prepared": Variable("example y x", "float32", "those, as prepared", "grey level"),
        "texture": Variable("example y x", "float32", "their standardised texture"),
        "flow_x": Variable("example y x", "float32", "rightward flow from the average", "pixel"),
        "flow_y": Variable("example y x", "float32", "downward flow from the average", "pixel"),
        "rebuilt": Variable("example y x", "float32", "from texture and flow", "grey level"),
        "round_trip": Variable("example", "float64", "correlation of prepared and rebuilt face"),
    },
)

NORMALS = Schema(
    "normals/<name>/<features>",
    "Faces along the normals of `observers/<name>`, for its first ten pairs and for texture-shape "
    "features. Attributes: `features`, and `simulated` if the subjects are.",
    {
        "learner": Variable("learner", "str", "hyperplane learner"),
        "labels": Variable("labels", "str", "truth, or subject for the mean of their normals"),
        "pair": Variable("pair", "str", "negative class vs positive class"),
        "negative": Variable("pair", "str", "class at negative steps", coordinate=True),
        "positive": Variable("pair", "str", "class at positive steps", coordinate=True),
        "step": Variable("step", "float64", "standard deviations of the stimuli along the normal"),
        "moved_face": Variable(
            "learner labels pair step y x",
            "float32",
            "the pair's mean face, moved; NaN for a learner with no hyperplane",
            "grey level",
        ),
    },
)
