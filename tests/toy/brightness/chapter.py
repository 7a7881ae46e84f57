from patchyard.pages.parts import Estimates, Ranking, view_of

VIEWS = {"brightness": view_of("Brightness", [Ranking("brightness"), Estimates("brightness")])}
