"""Keeping a dataset's features in the results store."""
