"""A first study for the files in a folder, from their names and a sample of their contents."""

from patchyard.cli.survey.study import draft_study

__all__ = ["draft_study"]
