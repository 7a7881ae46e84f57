"""People's choices among any number of classes, and the models that predict them."""
