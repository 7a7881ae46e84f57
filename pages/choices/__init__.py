"""How a choices analysis is shown."""

from patchyard.pages.choices.additions import with_additions
from patchyard.pages.choices.chapter import chapter, warnings
from patchyard.pages.choices.tables import tables
from patchyard.pages.content import View

VIEW = with_additions(View(chapter, tables, warnings))
