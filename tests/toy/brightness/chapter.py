from patchyard.pages.content import Figure
from patchyard.pages.parts import Estimates, view_of
from patchyard.pages.style import panels
from patchyard.pages.wording import ends, labels


def draw(node):
    figure, ((ax,),) = panels()
    mean, *interval = ends(node, "brightness")
    ax.errorbar(labels(node, "class"), mean, abs(interval - mean), fmt="o")
    return Figure("levels", "Each class's mean level, with its 95% interval.", figure)


VIEWS = {"brightness": view_of("Brightness", [Estimates("brightness"), draw])}
