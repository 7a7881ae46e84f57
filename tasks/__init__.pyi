from .predict.stored import StoredClassifier as StoredClassifier
