"""Where the page gets jsPsych: a pinned release online, or a lab's own copy."""

from dataclasses import dataclass, field

from patchyard.storage.files.locations import locate
from patchyard.studies.errors import InputError

VERSION = "8.3.0"
_RELEASE = f"https://unpkg.com/jspsych@{VERSION}"
_SCRIPT_HASH = "sha384-PPMNzYQfqrWFhrOxhpwxXmKK+LDH//fBCLsvA/JIRHOfiuOcZ2j8wJhqo87V4R4B"
_STYLE_HASH = "sha384-+gGUkbtw2BJWSroKW2jzIEXGe7KxdycJ0Bo+CqzpIOSBHOYEHHRWETaV+v2mpdWX"
# The layouts of the npm package, of the release archive, and of that archive's dist folder.
_PLACES = {
    "jspsych.js": ("dist/index.browser.min.js", "dist/jspsych.js", "jspsych.js"),
    "jspsych.css": ("css/jspsych.css", "dist/jspsych.css", "jspsych.css"),
}


@dataclass(frozen=True)
class Library:
    """The attributes of the page's two tags for jsPsych, and the files that go beside the page."""

    script: dict[str, str]
    style: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)


def find_library(folder: str | None) -> Library:
    """The copy in `folder`. Without one, the pinned release, which the browser checks by hash."""
    if folder is None:
        script = {"src": f"{_RELEASE}/dist/index.browser.min.js", "integrity": _SCRIPT_HASH}
        style = {"href": f"{_RELEASE}/css/jspsych.css", "integrity": _STYLE_HASH}
        return Library(script | {"crossorigin": ""}, style | {"crossorigin": ""})
    files = {}
    for name, places in _PLACES.items():
        found = [file for place in places if (file := locate(folder) / place).is_file()]
        if not found:
            raise InputError(
                f"experiment.jspsych: {folder} holds none of {', '.join(places)}. "
                f"Run `npm install jspsych@{VERSION}` and give the folder node_modules/jspsych."
            )
        files[name] = found[0].read()
    return Library({"src": "jspsych.js"}, {"href": "jspsych.css"}, files)
