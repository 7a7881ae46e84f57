"""The groups that describe a study's datasets and learned features."""

from patchyard.storage.results.variables import Schema, Variable

CHANNELS = ("red", "green", "blue")
DEPTH = "the layer's place in its network, from 0 at the first block to 1 at the last"

DATASET = Schema(
    "datasets/<name>",
    "A dataset as it was read. Attributes: `credit`, `n_skipped`, and the first `skipped`.",
    {
        "image": Variable("image", "str", "file name, or row from 0 in an array"),
        "label": Variable("image", "str", "true label"),
        "example_image": Variable("example", "str", "images spread through the dataset"),
        "example_pixels": Variable("example y x", "float32", "those, as analysed", "grey level"),
        "channel": Variable("channel", "str", "red, green and blue, if some features see colour"),
        "example_colour": Variable("example y x channel", "float32", "those, in colour", "level"),
        "features": Variable("features", "str", "sparse features that encode the dataset"),
        "mismatch": Variable("features", "float64", "fine detail as a multiple of the scenes'"),
        "unconverged": Variable(
            "features",
            "float64",
            "patches of a sample whose inference did not converge",
            "fraction",
        ),
    },
)

FEATURES = Schema(
    "features/<name>",
    "What was learned from scenes. Attributes: `settings`, `credit`, `scenes`, `patches`.",
    {
        "basis": Variable("component atom", "float32", "the dictionary A"),
        "projection": Variable("pixel component", "float32", "from a patch to unit components"),
        "theta": Variable("atom", "float64", "shape of the fitted distribution of |code|"),
        "tau": Variable("atom", "float64", "scale of the fitted distribution of |code|"),
        "magnitude": Variable("magnitude", "float64", "|code|"),
        "cdf": Variable("magnitude atom", "float32", "scene codes below the magnitude", "fraction"),
        "unconverged": Variable(
            "", "float64", "scene patches whose inference did not converge", "fraction"
        ),
        "scene": Variable("scene", "str", "two of the scenes"),
        "scene_picture": Variable("scene y x", "float32", "the scene, shrunk", "grey level"),
        "scene_covariance": Variable(
            "scene pixel other_pixel", "float64", "covariance of its patches before whitening"
        ),
    },
)

NETWORK = Schema(
    "networks/<name>",
    "The network that gave some features. Attributes: `model`, `revision`, `sha256`, each file's "
    "own hash in `files`, `preprocessing`, `untrained`, `layer`, `layer_shape`, `grid`.",
    {
        "width": Variable("", "int64", "the number of features"),
        "depth": Variable("", "float64", DEPTH),
        "dataset": Variable("dataset", "str", "datasets that it encodes"),
        "black": Variable("dataset", "float64", "the value that it was shown as black", "level"),
        "white": Variable("dataset", "float64", "the value that it was shown as white", "level"),
    },
)
