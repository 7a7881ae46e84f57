"""Predicting which images people find alike, from rated pairs, triplets or matrices."""
