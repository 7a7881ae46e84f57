"""Predicting the mean ratings of images, on any number of scales."""
