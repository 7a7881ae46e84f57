"""Labels for new images, from a classifier that the store keeps."""
