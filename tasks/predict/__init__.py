"""Labelling new images with a classifier fitted to all of a dataset."""
