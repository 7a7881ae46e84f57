from .classifiers.stored import StoredClassifier as StoredClassifier
