"""Features that the store keeps."""
