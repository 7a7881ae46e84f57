"""Predicting people's answers among any number of classes, on stimuli that no fit has seen."""
