"""A classifier that a store keeps, and labelling new images with it."""
