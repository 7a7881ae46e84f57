from .classifiers.rating import StoredRatings as StoredRatings
from .classifiers.stored import StoredClassifier as StoredClassifier
from .extraction import extract_features as extract_features
