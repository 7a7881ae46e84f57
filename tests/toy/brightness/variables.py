from patchyard.storage.results.variables import Schema

BRIGHTNESS = Schema(
    "brightness/<name>",
    "How bright each class is.",
    {"class": "label", "brightness": ("mean level of a class's images", "grey level")},
)
