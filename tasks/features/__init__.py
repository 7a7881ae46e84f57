"""From images to features: what each representation learns, and encoding with it."""
