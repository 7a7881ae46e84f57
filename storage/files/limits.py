"""The stated limits on input, set well above real use and checked before memory is taken."""

from patchyard.studies.errors import InputError

MIB, GIB = 1 << 20, 1 << 30

IMAGE_PIXELS = 64_000_000
"""Pixels in one image, and values in one row of embeddings."""
IMAGES = 5_000_000
"""Images in one collection."""
UNPACKED_BYTES = 32 * GIB
"""What a zip, or a compressed array that is read as a stream, may unpack to."""
PACKING_RATIO = 200
"""How many times smaller than its content a file may be, once that is above `WHOLE_BYTES`."""
WHOLE_BYTES = GIB
"""What must be held in memory at once: a MAT 5 variable, or the chunks that hold one image."""
LABEL_BYTES = 256 * MIB
"""An array of labels."""
TABLE_BYTES = 256 * MIB
"""One table, unpacked."""
JSON_BYTES = 64 * MIB
"""One JSON table, which takes many times its size once parsed."""
LINE_BYTES = 4 * MIB
"""One line of a table."""
TABLE_ROWS = 2_000_000
"""Rows of one table, and trials or ratings of one analysis."""
TABLE_COLUMNS = 100_000
"""Columns of one table."""
TABLE_CELLS = 20_000_000
"""Cells that are kept from one table."""
LANDMARK_BYTES = MIB
"""One .tem or .pts file."""
EXPERIMENT_PIXELS = 200_000_000
"""All the stimuli of an exported experiment, which are held in memory."""


def check_count(where: object, count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,} {what} exceed the limit of {limit:,}. {remedy}")


def check_bytes(where: object, size: int, limit: int, remedy: str) -> None:
    check_count(where, (size + MIB - 1) // MIB, limit // MIB, "MiB of content", remedy)


def check_pixels(where: object, height: int, width: int) -> None:
    what = f"pixels in one image ({height}×{width})"
    check_count(where, height * width, IMAGE_PIXELS, what, "Scale the image down.")


def check_unpacked(
    where: object, unpacked: int, packed: int, remedy: str = "Save it uncompressed as .npy."
) -> None:
    """Refuse a compressed array or a zip that unpacks to far more than images do."""
    limit = min(UNPACKED_BYTES, max(WHOLE_BYTES, PACKING_RATIO * packed))
    check_bytes(where, unpacked, limit, remedy)
