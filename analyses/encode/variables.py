"""What the variables of a group of kept features mean."""

from patchyard.storage.results.variables import Schema

ENCODED = Schema(
    "encoded/<name>/<features>",
    "The features of a dataset's images.",
    {
        "image": "file name, or row from 0 in an array",
        "label": "true label",
        "encoding": "feature vector",
        "unconverged": "patches whose inference did not converge",
        "status": "pending or done",
    },
)
