"""The group that holds the scenes' patches and codes."""

from patchyard.storage.results.variables import Schema, Variable

CODES = Schema(
    "codes/<features>",
    "With `codes = true`: every patch of every whitened scene, by scene, row and column.",
    {
        "patch": Variable("patch component", "float32", "the patch x, after projection"),
        "code": Variable("patch atom", "float32", "its sparse code s"),
    },
)
