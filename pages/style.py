"""The look that all figures share.

Matplotlib is imported when something is drawn, so that tables do not wait for it.
"""

import io
import warnings
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "osD^vPX*<>"
WIDTH, PHONE_WIDTH = 8.0, 4.0  # inches, which the report scales to its column

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "axes.titley": 1,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
    "image.cmap": "gray",
    "image.interpolation": "nearest",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "patchyard",
    "text.parse_math": False,  # a label such as $x_1$ is text
    "text.usetex": False,
}


def drawing_style() -> AbstractContextManager[None]:
    """Draw and save figures inside this."""
    import matplotlib as mpl

    return mpl.rc_context(_STYLE)


def panels(
    rows: int = 1, columns: int = 1, height: float = 3.0, **sharing: Any
) -> tuple["Figure", NDArray[Any]]:
    """A figure as wide as the page, and its (rows, columns) axes; `height` is a row's inches."""
    from patchyard.pages.layout import Panels

    figure = Panels(figsize=(WIDTH, height * rows), dpi=72)
    figure.set_layout_engine("none")
    figure.row_height = height
    return figure, np.asarray(figure.subplots(rows, columns, squeeze=False, **sharing))


def mosaic(tiles: NDArray[Any], columns: int) -> NDArray[Any]:
    """One picture of (n, height, width) tiles, with NaN in the gaps between them."""
    count, height, width = tiles.shape
    padded = np.pad(
        tiles.astype(float), ((0, -count % columns), (0, 1), (0, 1)), constant_values=np.nan
    )
    rows = padded.reshape(-1, columns, height + 1, width + 1).swapaxes(1, 2)
    return rows.reshape(-1, columns * (width + 1))[:-1, :-1]


def saved(figure: "Figure", kind: str, *, phone: bool = False) -> bytes:
    """The figure as png, pdf or svg."""
    from patchyard.pages.layout import Panels, arrange

    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a label in another script
        if isinstance(figure, Panels):
            arrange(figure, PHONE_WIDTH if phone else WIDTH, fold=phone)
        undated = {"Date": None} if kind == "svg" else None
        figure.savefig(content, format=kind, dpi=150, metadata=undated)
    return content.getvalue()
