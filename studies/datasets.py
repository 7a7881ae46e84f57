"""Where images and their labels come from."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator

from patchyard.methods.distortions import settings
from patchyard.methods.scales import GivenLevels
from patchyard.studies.fields import Count, Section, Source
from patchyard.studies.tables import TableFormat

Side = Annotated[int, Field(ge=1, le=4096, strict=True)]


class LabelTable(TableFormat):
    """Labels from named columns of a table."""

    path: Source
    """The table."""
    file: str = "file"
    """The column of file names."""
    label: str = "label"
    """The column of labels."""
    group: str | None = None
    """A column of groups, such as the person shown, that `observers` keeps in one fold."""
    rival: str | None = None
    """A column with the class that an image's other cue points to. Default: `rival` if present."""
    partial: bool = False
    """Use the files that have a label, and leave out other files and rows."""


class LabelPattern(Section):
    """Labels from file names."""

    pattern: str
    """A regular expression. Its group `label`, or its first, is the label. The groups `group`
    and `rival` are optional."""


class ImageSource(Section):
    """Images, and how to read them."""

    images: Source
    """A folder, a glob, a .mat, .npy, .npz, IDX or Zarr array, or `builtin:<name>`."""
    variable: str | None = None
    """The array that holds the images, in a file with several."""
    image_axis: Literal["first", "last"] | None = None
    """The axis of an array that counts the images."""
    shape: tuple[Count, Count] | None = None
    """Height and width of images that an array holds flattened."""
    order: Literal["row-major", "column-major"] | None = None
    """The pixel order of flattened images. "column-major" also transposes stacked ones."""
    blank_chunks: bool = False
    """The chunks that a Zarr or HDF5 array lacks were not lost, and hold its fill value."""


class Scenes(ImageSource):
    """Natural images to learn features from. Their sizes may differ."""

    whitened: bool = False
    """The scenes are already whitened, and are only standardised."""


class Dataset(ImageSource):
    """Images to classify."""

    labels: Source | LabelTable | LabelPattern | Literal[False] | None = None
    """A table, IDX labels, or `false`. Default: folder names, or the labels in the array file."""
    label_variable: str | None = None
    """The array that holds the labels, if it is not called labels, label, gnd, y or targets."""
    size: Side | tuple[Side, Side] | None = None
    """Resize to this square, or to [height, width]. Needed when sizes differ."""
    fit: Literal["stretch", "crop", "pad"] = "stretch"
    """How an image of other proportions is brought to `size`."""
    blur: float = Field(0, ge=0, le=32)
    """Standard deviation of a Gaussian blur after resizing, in pixels."""
    levels: GivenLevels | None = None
    """The values of black and white, which are brought to 0 and 255. Default: values are kept."""
    grey: bool = False
    """Let no representation see colour, as when people saw these images in grey."""
    recentre: bool = False
    """For drawings: move each image's ink to the middle, before resizing."""
    prepare: Literal["face"] | None = None
    """Mask, centre and equalise faces. `size` then defaults to 256."""
    landmarks: Source | None = None
    """A folder of .tem or .pts files named like the images, or a table."""
    odd_landmarks: bool = False
    """Use landmarks that lie far from where the other faces have them, in place of refusing."""
    reference: str | None = None
    """Another dataset, which gives the average face and all else that is learned without labels,
    so that no image of this one shapes another's features."""


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class Derived(Section):
    """With `of`: every image of another dataset, as analysed, at every level of some steps."""

    of: str
    """The dataset whose images are copied."""
    distort: Annotated[list[settings.Step], Field(min_length=1), BeforeValidator(_listed)]
    """The steps in their order, each a table with one key. Lists of levels are crossed."""

    @field_validator("distort")
    @classmethod
    def _can_be_crossed(cls, steps: list[settings.Step]) -> list[settings.Step]:
        settings.check_crossing(steps)
        return steps

    @property
    def conditions(self) -> dict[str, settings.Distortion]:
        return settings.crossed(self.distort)

    @property
    def columns(self) -> dict[str, list[str]]:
        """For each step that tells copies apart, its level in each condition."""
        levels = [dict(each) for each in self.conditions.values()]
        names = [step.name for step in settings.varied(self.distort)]
        return {name: [settings.level_text(each[name]) for each in levels] for name in names}


def _kind(value: Any) -> str:
    keys = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    return "Derived" if "of" in keys or "distort" in keys else "Dataset"


AnyDataset = Annotated[
    Annotated[Dataset, Tag("Dataset")] | Annotated[Derived, Tag("Derived")], Discriminator(_kind)
]
