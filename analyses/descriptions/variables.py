"""What the variables of the groups about a study's inputs mean."""

from patchyard.storage.results.variables import Schema

DATASET = Schema(
    "datasets/<name>",
    "A dataset as it was read. Attributes: `credit`, `n_skipped`, and the first `skipped`.",
    {
        "image": "file name, or row from 0 in an array",
        "label": "true label",
        "file_hash": "the start of the SHA-256 of the image's own file",
        "rival": "the class that the image's other cue points to, or empty",
        "source": "in a derived dataset, the image that it is a copy of",
        "condition": "the levels of that copy",
        "example_image": "images spread through the dataset, or one at every level",
        "example_pixels": ("those, as analysed", "grey level"),
        "channel": "red, green and blue, if some features see colour",
        "example_colour": ("those, in colour", "level"),
        "features": "sparse features that encode the dataset",
        "mismatch": "fine detail as a multiple of the scenes'",
        "unconverged": ("patches of a sample whose inference did not converge", "fraction"),
    },
)

FACES = Schema(
    "faces/<name>",
    'A dataset with `prepare = "face"`. The variables from `average_face` on are there if the '
    "study uses its texture and shape. Attributes: `aligned_to`, the dataset whose average face "
    "it is aligned to, and `landmarks`, their number.",
    {
        "image": "file name, or row from 0 in an array",
        "alignment": "likeness to the average face, from -1 to 1",
        "poorly_aligned": "the alignment is low; the face is still used",
        "worst_index": "images with the lowest alignment, from 0",
        "worst_pixels": ("those, as prepared", "grey level"),
        "average_face": ("the reference face", "grey level"),
        "shape_weight": "features per pixel of flow",
        "example_image": "faces spread through the dataset",
        "prepared": ("those, as prepared", "grey level"),
        "texture": "their standardised texture",
        "flow_x": ("rightward flow from the average", "pixel"),
        "flow_y": ("downward flow from the average", "pixel"),
        "rebuilt": ("from texture and flow", "grey level"),
        "round_trip": "correlation of prepared and rebuilt face",
    },
)

FEATURES = Schema(
    "features/<name>",
    "What was learned from scenes. Attributes: `settings`, `credit`, `scenes`, `patches`.",
    {
        "basis": "the dictionary A",
        "projection": "from a patch to unit components",
        "theta": "shape of the fitted distribution of |code|",
        "tau": "scale of the fitted distribution of |code|",
        "magnitude": "|code|",
        "cdf": ("scene codes below the magnitude", "fraction"),
        "unconverged": ("scene patches whose inference did not converge", "fraction"),
        "scene": "two of the scenes",
        "scene_picture": ("the scene, shrunk", "grey level"),
        "scene_covariance": "covariance of its patches before whitening",
    },
)

CODES = Schema(
    "codes/<features>",
    "With `codes = true`: every patch of every whitened scene, by scene, row and column.",
    {
        "patch": "the patch x, after projection",
        "code": "its sparse code s",
    },
)

NETWORK = Schema(
    "networks/<name>",
    "The network that gave some features. Attributes: `model`, `revision`, `sha256`, each file's "
    "own hash in `files`, `preprocessing`, `libraries`, `mended`, `untrained`, `layer`, "
    "`layer_shape`, `grid`.",
    {
        "width": "the number of features",
        "depth": "the layer's place in its network, from 0 at the first block to 1 at the last",
        "dataset": "datasets that it encodes",
        "black": ("the value that it was shown as black", "level"),
        "white": ("the value that it was shown as white", "level"),
    },
)
