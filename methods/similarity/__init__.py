"""Predicting which images people find alike."""
