"""How datasets are shown: their images as analysed, and how far they are from the scenes."""

import pandas as pd
import xarray as xr

from patchyard.methods.representations.sparse import HIGH_MISMATCH
from patchyard.pages.contact_sheet import ACROSS, Titled, draw_images
from patchyard.pages.content import Chapter, Figure, Table, View, group, study_of
from patchyard.pages.style import panels

_UNCONVERGED = 0.01


def examples(node: xr.Dataset, *, colour: bool) -> Titled:
    """A row of a dataset's images, with `colour` in whatever colour the store holds."""
    titles = [str(each) for each in node["example_image"].values]
    if "label" in node:
        titles = [f"class {each}" for each in node["label"].sel(image=titles).values]
    pixels = node["example_colour" if colour and "example_colour" in node else "example_pixels"]
    return list(zip(titles, pixels.values, strict=True))[:: -(-len(titles) // ACROSS)]


def _chapter(results: xr.DataTree, path: str) -> Chapter:
    node, name = group(results, path), path.partition("/")[2]
    colour = "example_colour" in node
    figure, axes = panels(1 + colour, ACROSS, min(2, node.sizes["y"] / node.sizes["x"]) + 0.25)
    for row, coloured in zip(axes, (colour, False), strict=False):
        draw_images(row, examples(node, colour=coloured))
    caption = (
        f"Images of {name} as they are analysed, at {node.sizes['y']}×{node.sizes['x']}. Look for "
        "images that are turned, squeezed or pixellated."
    )
    caption += " Features that see colour saw the first set, and the others the second." * colour
    exclusions = list(node.attrs["skipped"])
    if unlisted := node.attrs["n_skipped"] - len(exclusions):
        exclusions.append(f"{unlisted:,} more were skipped")
    settings, credit = study_of(results)["datasets"][name], node.attrs["credit"]
    steps = ["kept in colour for the features that see it, converted to grey for others"]
    steps = steps if colour else ["converted to grey"]
    if settings.get("recentre"):
        steps.append("shifted to put their ink's centre of mass in the middle")
    if settings["size"] and not settings["prepare"]:
        fitted = {"crop": "cropped and ", "pad": "padded and "}.get(settings["fit"], "")
        steps.append(f"{fitted}resized by bicubic interpolation")
    if levels := settings.get("levels"):
        steps.append(f"rescaled from {levels[0]:g} for black and {levels[1]:g} for white")
    if settings["blur"]:
        steps.append(f"blurred by a Gaussian of {settings['blur']:g} pixels")
    methods = (
        f"The {node.sizes['image']:,} images of {name} were {', '.join(steps)} and analysed at "
        f"{node.sizes['y']}×{node.sizes['x']} pixels."
    )
    return Chapter(
        f"Dataset: {name}",
        figures=[Figure("images", caption, figure), *_versions(results, path)],
        tables=[_match(node)] if "mismatch" in node else [],
        exclusions=exclusions,
        methods=methods,
        citations=[credit] if credit else [],
    )


def _versions(results: xr.DataTree, path: str) -> list[Figure]:
    """A dataset beside an earlier one with the same labels and size, which may be its copy."""
    node, paths = group(results, path), results.attrs["groups"]
    for earlier in (each for each in paths[: paths.index(path)] if each.startswith("datasets/")):
        other = group(results, earlier)
        if "label" in node and "label" in other and node["label"].equals(other["label"]):
            pictures = [each["example_pixels"].values for each in (other, node)]
            if pictures[0].shape != pictures[1].shape:
                continue
            names = [each.partition("/")[2] for each in (earlier, path)]
            figure, axes = panels(1, 4, 2.2)
            draw_images(axes, [(names[i], pictures[i][row]) for row in (0, -1) for i in (0, 1)])
            caption = (
                f"The first and last images of {' and '.join(names)}, enlarged (Shan & Cottrell's "
                "Figure 6). Pixellation shows as jagged edges. Compare the cropping too."
            )
            return [Figure("pixellation", caption, figure)]
    return []


def _match(node: xr.Dataset) -> Table:
    tidy = node[["mismatch", "unconverged"]].to_dataframe().reset_index()
    shown = pd.DataFrame(
        {
            "features": tidy["features"],
            "mismatch": tidy["mismatch"].map("{:.2f}".format),
            "unconverged patches": tidy["unconverged"].map("{:.2%}".format),
        }
    )
    caption = (
        "The fine detail in a sample of these images, as a multiple of the scenes'. "
        f"A mismatch above {HIGH_MISMATCH:g} is high."
    )
    return Table("mismatch", caption, shown, tidy)


def _warnings(node: xr.Dataset) -> list[str]:
    if "mismatch" not in node:
        return []
    warnings = []
    if (worst := node["mismatch"].fillna(0).values.max()) > HIGH_MISMATCH:
        warnings.append(
            f"the mismatch with the scenes is high ({worst:.2f}, above {HIGH_MISMATCH:g}). The "
            'images may be noisy or pixellated: try "blur = 0.7" or a smaller "size".'
        )
    if (share := node["unconverged"].fillna(0).values.max()) > _UNCONVERGED:
        warnings.append(f'inference did not converge on {share:.1%} of patches. Try "blur = 0.7".')
    return warnings


VIEW = View(_chapter, warnings=_warnings, place=82, answers=False)
