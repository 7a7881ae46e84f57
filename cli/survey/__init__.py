"""A first study for the files in a folder, from their names and a sample of their contents."""

from patchyard.cli.survey.study import propose_study

__all__ = ["propose_study"]
