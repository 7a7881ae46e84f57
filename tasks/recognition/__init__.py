"""Few-shot recognition over many splits."""
