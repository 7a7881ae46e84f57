"""How a recognition analysis is shown."""

from patchyard.pages.content import View
from patchyard.pages.recognition.chapter import chapter, warnings
from patchyard.pages.recognition.tables import tables

VIEW = View(chapter, tables, warnings)
