"""Draw the README's picture from the store of `few-shot`: `python docs/picture.py STORE`."""

import sys
from pathlib import Path

from patchyard.pages.style import COLOURS, drawing_style, panels, saved
from patchyard.storage import open_results

TITLES = {"yale": "Yale faces", "orl": "ORL faces", "mnist": "MNIST digits"}


def draw(results):
    figure, axes = panels(1, len(TITLES), 2.7)
    for ax, (name, title) in zip(axes[0], TITLES.items(), strict=True):
        node = results[f"recognition/{name}"]
        shots, error = node["shots"], 100 * node["error"].sel(classifier="ridge-cv").mean("split")
        ax.plot(shots, error.sel(features="pixels"), "s--", color=COLOURS[-1], label="pixels")
        augmented = error.sel(features="pixels-augmented")
        ax.plot(shots, augmented, "s-", color=COLOURS[-1], label="pixels, six views")
        ax.plot(shots, 100 * node["comparison_error"][0], "kx:", label="lowest in Shan & Cottrell")
        ax.plot(shots, error.sel(features="few-shot"), "o-", label="few-shot preset, six views")
        ax.set(title=title, xlabel="training images per class", ylim=(0, None))
    axes[0, 0].set(ylabel="mean error (%)")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return saved(figure, "png")


if __name__ == "__main__":
    with drawing_style():
        Path(__file__).with_name("few-shot.png").write_bytes(draw(open_results(sys.argv[1])))
